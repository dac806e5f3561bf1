"""The text of a test that repeats a replay, and expects what one version gave."""

import ast
import textwrap
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from crucible.compare.trials import TERMINATION, Reply
from crucible.inputs.cases import Case
from crucible.inputs.scripts import Script, Test, Unwritable, Writer, script_of
from crucible.report.assertions import Assertions
from crucible.report.pytest_files import with_helpers
from crucible.values.comparison import ABSENT
from crucible.values.nodes import Kind, Node, bare, node_of, parsed
from ouroboros.syntax.names import mentions
from probe.observe import surroundings
from probe.values import standins

FIXTURES = ("tmp_path", "monkeypatch", "capsys", "caplog", "recwarn")
HELPERS = (Path(standins.__file__), Path(surroundings.__file__))
STANDARD = (
    *("asyncio", "atexit", "builtins", "contextlib", "copy", "decimal", "faulthandler"),
    *("functools", "gc", "inspect", "io", "itertools", "locale", "logging", "os", "pathlib"),
    *("pickle", "random", "signal", "socket", "sqlite3", "subprocess", "sys", "threading"),
    *("time", "unittest.mock", "warnings", "_signal", "pytest"),
)
EFFECTS = {
    "stdout": "capsys.readouterr().out",
    "stderr": "capsys.readouterr().err",
    "logs": "[(log.name, log.levelno, log.getMessage()) for log in caplog.records]",
    "warnings": "[\n"
    "    (each.category.__name__, str(each.message), each.filename == __file__)\n"
    "    for each in recwarn\n]",
    "process": "changed_since(before)",
    "files": 'files_at(tmp_path.rglob("*"), tmp_path)',
}
AFRESH = """\
def test_{name}():
    # In an interpreter that no conftest file, plugin or other test has imported anything into.
    command = [sys.executable, "-m", "pytest", "--noconftest", "-c", os.devnull, __file__]
    command += ["-p", "no:cacheprovider", "-o", "python_functions=afresh_{name}"]
    env = dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
"""


def write_test(name: str, case: Case, ours: Reply, theirs: Reply, aspect: str) -> Test | None:
    """A test that expects what `ours` saw in `aspect`. None if that cannot be written down."""
    writer = Writer()
    try:
        script = script_of(case, writer)
        seen, other = (
            {name: parsed(node) for name, node in reply.get("seen", {}).items()}
            for reply in (ours, theirs)
        )
        body = [*script.setup]
        if aspect == "process":
            body.append("before = process_state()")
        for result, call in script.steps:
            body += _step(script, result, call, seen[result], ours["lazy"], result == aspect)
            if result == aspect:
                break
        if aspect != TERMINATION:
            body += _checks(writer, script, seen, other, aspect)
        else:
            body = [_within_seconds(body)]
        for each in script.surroundings:
            body = [f"with {each}:", textwrap.indent("\n".join(body), "    ")]
        body[:0] = _arrangements(script, ours, theirs, aspect)
    except Unwritable:
        return None
    return Test(name, tuple(writer.imports), tuple(body), case.fresh)


def file_of(tests: Sequence[Test], about: str) -> str:
    functions = []
    for test in tests:
        body = "\n".join(test.body)
        used = mentions(ast.parse(body))
        fixtures = ", ".join(name for name in FIXTURES if name in used)
        name = f"afresh_{test.name}" if test.fresh else f"test_{test.name}"
        functions.append(f"def {name}({fixtures}):\n{textwrap.indent(body, '    ')}\n")
        if test.fresh:
            functions.append(AFRESH.format(name=test.name))
    code = "\n\n".join(functions)
    imports = sorted({line for test in tests for line in test.imports})
    taken = {line.rpartition(" ")[2] for line in imports if line.startswith("from")}
    wanted = mentions(ast.parse(code)) - taken
    standard = [f"import {name}" for name in STANDARD if name.split(".")[0] in wanted]
    return with_helpers(about, code, standard, imports, HELPERS)


def _arrangements(script: Script, ours: Reply, theirs: Reply, aspect: str) -> list[str]:
    aspects = {*ours["seen"], *theirs.get("seen", ())}
    wanted = {
        "monkeypatch.chdir(tmp_path)": ours["writes"] or theirs.get("writes"),
        'monkeypatch.setattr("sys.stdin", io.StringIO())': "reads_input" in {*ours, *theirs},
        "caplog.set_level(1)": aspect == "logs",
        f"random.seed({script.seed})": "process" in aspects,
        **{f"monkeypatch.setenv({name!r}, {value!r})": True for name, value in script.environ},
        "os.umask(0o022)": aspect == "files",
        "CALLS.clear()": aspect == "CALLS",
        "note_sleeps(monkeypatch)": aspect == "CALLS" and "seconds slept" in aspects,
        f"before = repr({_variable(aspect)})": ":" in aspect and aspect not in ours["seen"],
    }
    return [line for line, needed in wanted.items() if needed]


def _step(
    script: Script, result: str, call: str, node: Node, lazy: Collection[str], studied: bool
) -> list[str]:
    if result in lazy:
        return [f"{result} = drive({', '.join(filter(None, (call, script.drive)))})"]
    if node.kind != Kind.RAISE:
        return [f"{result} = {call}"]
    kind = bare(node.inner).data
    builtin = kind.removeprefix("builtins:") if kind.startswith("builtins:") else "Exception"
    named = " as caught" if studied else ""
    return [f"with pytest.raises({builtin}){named}:", f"    {call}"]


def _checks(writer: Writer, script: Script, seen: Any, other: Any, aspect: str) -> list[str]:
    if aspect.startswith(("can_pickle(", "can_copy(")):
        return [f"assert {aspect}"]
    ours, theirs = seen.get(aspect), other.get(aspect)
    results = dict(script.steps)
    variables = (*results, *script.watch, "later", "CALLS")
    tell = Assertions(
        writer, *({k: v for k, v in s.items() if k in variables} for s in (seen, other))
    )
    if aspect in results and ours.kind == Kind.RAISE:
        kind = (
            f"assert type(caught.value).__qualname__ == {bare(ours.inner).data.partition(':')[2]!r}"
        )
        if (
            not theirs
            or theirs.kind != Kind.RAISE
            or bare(theirs.inner).data != bare(ours.inner).data
        ):
            return [kind]
        return [f"assert {tell.telling('caught.value', ours.inner, theirs.inner)}"]
    lines, expression = [], aspect
    if aspect in EFFECTS:
        empty = {"stdout": "", "stderr": "", "files": {}, "process": {}}
        ours, theirs = (each or node_of(empty.get(aspect, [])) for each in (ours, theirs))
        expression = f"seen_{aspect}"
        lines = [f"{expression} = {EFFECTS[aspect]}"]
    elif aspect == "views":
        ours, theirs = (each or node_of([]) for each in (ours, theirs))
        held = (name for name in (*results, *script.watch) if seen[name].kind != Kind.RAISE)
        expression = f"shared_memory(dict({', '.join(f'{name}={name}' for name in held)}))"
    elif aspect == "CALLS":
        ours, theirs = (each or node_of([]) for each in (ours, theirs))
    elif ":" in aspect:
        expression = _variable(aspect)
        if ours is None:  # only the challenger changes it, so it is as it was at import
            return [f"assert repr({expression}) == before"]
    elif aspect == "later":
        lines = [_calling_later(script, seen)]
    elif aspect not in variables:
        raise Unwritable
    if "later" in seen and (aspect == "CALLS" or aspect in script.watch):
        lines.append(_calling_later(script, seen))
    return [*lines, f"assert {tell.telling(expression, ours or ABSENT, theirs or ABSENT)}"]


def _variable(aspect: str) -> str:
    module, _, name = aspect.partition(":")
    return f"sys.modules[{module!r}].{name}"


def _calling_later(script: Script, seen: Any) -> str:
    results = (result for result, _ in script.steps if seen[result].kind != Kind.RAISE)
    holders = ", ".join((*results, *script.watch, "CALLS"))
    return f"later = call_closures([{holders}], {script.later})"


def _within_seconds(body: list[str]) -> str:
    inner = textwrap.indent("\n".join(body), "    ")
    start = "faulthandler.dump_traceback_later(5, exit=True, file=2)  # ends pytest if it hangs"
    return f"{start}\ntry:\n{inner}\nfinally:\n    faulthandler.cancel_dump_traceback_later()"
