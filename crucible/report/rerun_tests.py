"""A test to paste for a difference at the boundary: the project's own, with one call varied."""

import ast
import re
import textwrap
from pathlib import Path

from crucible.change.code import Definition
from crucible.compare.reruns import THREADS, Experiment
from crucible.report.pytest_files import SHOWS_A_DIFFERENCE, run, with_helpers
from crucible.values.literals import literal
from crucible.values.nodes import SCALARS, walk
from ouroboros.target import Copy
from probe import boundary
from probe.boundary.adapters import ADAPTERS
from probe.messages import Recipe
from probe.values import standins

MAX_EXPECTED = 3000  # nobody would paste a test that compares with a longer value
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
    "watch_mocks": ("'given to mocks'",),
    "watch_tables": ("'tables'", "'uncommitted'"),
    "watch_steps": (
        *("cancel(", "fail(", "returns(", "twice_at_once"),
        *("'await'", "'sleep'", "in flight", "tasks left", "time limits"),
    ),
}
LIBRARIES = {
    "request": ("urllib.request", "httpx", "httpx2", "requests"),
    "process": ("subprocess",),
    "message": ("django.db.models",),
    "sql": ("sqlite3", "psycopg"),
}


def write_test(found: Experiment, incumbent: Copy) -> str | None:
    """It is run once to learn what to expect. None if that cannot be written down."""
    recipe, seen = found.recipe, _expression(found)
    if not (recipe and seen):
        return None
    try:
        asking = _file(recipe, found, seen, f"print('<<%r>>' % (plain({seen}),))")
        printed = re.search(r"<<(.*)>>", run(asking, incumbent, "-s", like_the_suite=True).output)
        if not printed or len(printed[1]) > MAX_EXPECTED:
            return None
        expected = ast.literal_eval(printed[1])
        return _file(recipe, found, seen, f"assert plain({seen}) == {expected!r}")
    except (SyntaxError, ValueError):
        return None


def _expression(found: Experiment) -> str | None:
    aspect = found.aspect
    if aspect in found.replies[0]["call"]["arguments"]:
        return f"call.arguments[{aspect!r}]"
    if aspect == "effects":  # the other arguments of a mock may hold the time, or a new id
        old, new = ([*walk(each["seen"][aspect])] for each in found.observations)
        lone = (node for _, node in old if node.kind in SCALARS and all(node != n for _, n in new))
        return next((f"{literal(each)} in call.seen['given to mocks']" for each in lone), None)
    module, _, name = aspect.partition(":")
    return f"sys.modules[{module!r}].{name}" if name else SEEN.get(aspect)


def _file(recipe: Recipe, found: Experiment, seen: str, check: str) -> str:
    subject, changes = found.subject, found.variation.expressions
    said = " ".join((*changes, seen))
    kinds = {kind for traffic in found.traffic for kind, _ in traffic}
    libraries = [name for kind in kinds for name in LIBRARIES.get(kind, ())]
    if changes and kinds & {"request", "process"}:
        changes.append("offline")
    changes += (watch for watch, words in WATCHES.items() if any(word in said for word in words))
    if "rival(" in said:
        libraries.append("threading")
    if subject.mentions & THREADS:
        libraries.append("concurrent.futures")
        changes.append("wait_for_threads")
    libraries = [name for name in recipe["libraries"] if name in libraries]
    test = _test(recipe, subject, found.site["number"], changes, check)
    test = _fixtures([ADAPTERS[name].watch for name in libraries]) + test
    imports = [f"from {module} import {name}  # noqa: F401" for module, name in recipe["fixtures"]]
    imports += (f"import {recipe['module']} as original", f"import {recipe['subject']} as changed")
    files = sorted(Path(boundary.__file__).parent.glob("*.py"))
    helpers = (Path(standins.__file__), *(f for f in files if f.stem not in NOT_STANDALONE))
    return with_helpers(SHOWS_A_DIFFERENCE, test, [], imports, helpers)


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
        f"{start} {name}({', '.join(['self', *wanted] if owner else wanted)}):",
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
    if "watch_sqlite" in watches:
        lines.append("    remember_connections()")
    lines += ["    with pytest.MonkeyPatch.context() as patch:"]
    lines += [*(f"        {watch}(patch)" for watch in watches), "        yield"]
    if "watch_psycopg" in watches:
        lines += ["\n\n@pytest.fixture(autouse=True)", "def rolled_back():"]
        lines += ["    with postgres_restored():", "        yield"]
    return "\n".join(lines) + "\n\n\n"
