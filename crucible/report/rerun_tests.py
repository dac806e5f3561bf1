"""A test to paste for a difference at the boundary: the project's own, with one call varied."""

import ast
import re
import textwrap
from functools import cache
from pathlib import Path

from crucible.change.code import Definition
from crucible.compare.pair import Pair
from crucible.compare.reruns import THREADS, Experiment
from ouroboros.redact import redact
from ouroboros.syntax.names import mentions
from ouroboros.target import Copy, sandbox
from probe import boundary
from probe.boundary.adapters import ADAPTERS
from probe.messages import Recipe
from probe.values import standins

TIMEOUT_S = 180
MAX_EXPECTED = 3000  # nobody would paste a test that compares with a longer value
FILE = "test_ouroboros_emitted.py"
NOT_STANDALONE = ("adapters", "record", "sites", "reruns")
SEEN = {
    "result": "call.outcome",
    "requests": "call.sent('request')",
    "processes": "call.sent('process')",
    "messages": "call.sent('message')",
    "awaited": "call.sent('await')",
    "seconds slept": "call.sent('sleep')",
    **{name: f"call.seen[{name!r}]" for name in ("tables", "uncommitted", "tasks left running")},
    **{name: f"call.seen[{name!r}]" for name in ("steps in flight together", "time limits")},
}
# For each watch of a call, the words in the test that need it.
WATCHES = {
    "watch_tables": ("'tables'", "'uncommitted'"),
    "watch_steps": (
        *("cancel(", "fail(", "returns(", "twice_at_once"),
        *("'await'", "'sleep'", "in flight", "tasks left", "time limits"),
    ),
}
LIBRARIES = {
    "request": ("urllib.request", "httpx", "requests"),
    "process": ("subprocess",),
    "message": ("django.db.models",),
    "sql": ("sqlite3", "psycopg"),
}


def written_test(pair: Pair, subject: Definition, found: Experiment) -> str | None:
    """Only if it was seen to pass on the incumbent and to fail on the challenger."""
    recipe, seen = found.recipe, _expression(found)
    if not (recipe and seen):
        return None
    try:
        asking = _file(recipe, subject, found, seen, f"print('<<%r>>' % (plain({seen}),))")
        printed = re.search(r"<<(.*)>>", _run(asking, pair.copies[0]).output)
        if not printed or len(printed[1]) > MAX_EXPECTED:
            return None
        expected = ast.literal_eval(printed[1])
        text = _file(recipe, subject, found, seen, f"assert plain({seen}) == {expected!r}")
    except (SyntaxError, ValueError):
        return None
    return text if [_run(text, copy).status for copy in pair.copies] == [0, 1] else None


def _run(text: str, copy: Copy) -> sandbox.Finished:
    file = copy.tree / FILE
    file.write_text(text, encoding="utf-8")
    command = [str(copy.target.environment.python), "-m", "pytest", *copy.target.runner.arguments]
    command += ["-o", "addopts=", "-qs", "--tb=no", "--color=no", "--disable-warnings", FILE]
    try:
        return sandbox.run(command, copy.tree, copy.test_profile(), TIMEOUT_S)
    finally:
        file.unlink(missing_ok=True)


def _expression(found: Experiment) -> str | None:
    aspect = found.aspect
    if aspect in found.replies[0]["call"]["arguments"]:
        return f"call.arguments[{aspect!r}]"
    module, _, name = aspect.partition(":")
    return f"sys.modules[{module!r}].{name}" if name else SEEN.get(aspect)


def _file(recipe: Recipe, subject: Definition, found: Experiment, seen: str, check: str) -> str:
    changes = found.variation.expressions
    said = " ".join((*changes, seen))
    kinds = {kind for traffic in found.traffic for kind, _ in traffic}
    libraries = [name for kind in kinds for name in LIBRARIES.get(kind, ())]
    if changes and kinds & {"request", "process"}:
        changes.append("offline")
    changes += (watch for watch, words in WATCHES.items() if any(word in said for word in words))
    libraries += ["threading"] * ("rival(" in said)
    if subject.mentions & THREADS:
        libraries.append("concurrent.futures")
        changes.append("wait_for_threads")
    libraries = [name for name in recipe["libraries"] if name in libraries]
    test = _test(recipe, subject, found.site["number"], changes, check)
    test = _fixtures([ADAPTERS[name].watch for name in libraries]) + test
    imports = [f"from {module} import {name}  # noqa: F401" for module, name in recipe["fixtures"]]
    imports += (f"import {recipe['module']} as original", f"import {recipe['subject']} as changed")
    helpers, needed = _helpers(test)
    about = '"""Passes before the change and fails after it."""'
    head = [about, "from __future__ import annotations", "\n".join(needed), "\n".join(imports)]
    parts = ["\n\n".join(head), "# How the call is caught. The test is at the end.", *helpers, test]
    return redact("\n\n\n".join(parts) + "\n", None)


def _test(recipe: Recipe, subject: Definition, number: int, changes: list[str], check: str) -> str:
    given, owner = recipe["given"], recipe["owner"]
    wanted = [name for name in recipe["parameters"] if name not in given]
    arguments = ", ".join(f"{name}={given.get(name, name)}" for name in recipe["parameters"])
    name = recipe["name"] if owner else "test_behaves_as_before"
    function = f"changed.{subject.function.qualname}"
    if "property" in subject.decorators:
        function += ".fget"
    elif "classmethod" in subject.decorators:
        function += ".__func__"
    target = f"inspect.unwrap({function})" if subject.decorators else function
    start, wait = ("async def", "await ") if recipe["awaited"] else ("def", "")
    lines = [
        *(f"@pytest.mark.{mark}".replace("(*(), **{})", "") for mark in recipe["marks"]),
        f"{start} {name}({', '.join(['self'] * bool(owner) + wanted)}):",
        "    changes = [",
        *(f"        {change}," for change in changes),
        "    ]",
        f"    with varied({target}, {number}, *changes) as call:",
        f"        {wait}{'super()' if owner else 'original'}.{recipe['name']}({arguments})",
        f"    {check}",
    ]
    text = "\n".join(lines)
    return (
        f"class TestAsBefore(original.{owner}):\n{textwrap.indent(text, '    ')}" if owner else text
    )


def _fixtures(watches: list[str]) -> str:
    """The watches begin before the project's fixtures open any connection."""
    if not watches:
        return ""
    lines = ["@pytest.fixture(scope='session', autouse=True)", "def watched():"]
    lines += ["    remember_connections()"] * ("watch_sqlite" in watches)
    lines += ["    with pytest.MonkeyPatch.context() as patch:"]
    lines += [*(f"        {watch}(patch)" for watch in watches), "        yield"]
    if "watch_psycopg" in watches:
        lines += ["\n\n@pytest.fixture(autouse=True)", "def rolled_back():"]
        lines += ["    with postgres_restored():", "        yield"]
    return "\n".join(lines) + "\n\n\n"


def _helpers(code: str) -> tuple[list[str], list[str]]:
    """The probe's definitions that this code needs, each after its own, and their imports."""
    definitions, imports = _available()
    needed: dict[str, None] = {}
    visited, used = set[str](), set[str]()

    def visit(text: str) -> None:
        tree = ast.parse(text)
        nodes = [node for top in tree.body if hasattr(top, "body") for node in ast.walk(top)]
        stored = (n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
        words = mentions(tree) - {*stored, *(n.arg for n in nodes if isinstance(n, ast.arg))}
        used.update(words)
        for name in sorted(words & definitions.keys() - visited):
            if name not in visited:
                visited.add(name)
                visit(definitions[name])
                needed[definitions[name]] = None

    visit(code)
    return [*needed], sorted({line for name, line in imports if name in used})


@cache
def _available() -> tuple[dict[str, str], list[tuple[str, str]]]:
    files = sorted(Path(boundary.__file__).parent.glob("*.py"))
    definitions, imports = {}, []
    for file in (Path(standins.__file__), *(f for f in files if f.stem not in NOT_STANDALONE)):
        source = file.read_text(encoding="utf-8")
        for node in ast.parse(source).body:
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            text = "\n".join(source.splitlines()[first - 1 : node.end_lineno])
            match node:
                case ast.Import(names=[alias]):
                    imports.append((alias.name.partition(".")[0], text))
                case ast.ImportFrom(module=module, level=0) if module != "__future__":
                    imports += ((a.name, f"from {module} import {a.name}") for a in node.names)
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    definitions[node.name] = text
                case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                    definitions |= dict.fromkeys(mentions(target), text)
    return definitions, imports
