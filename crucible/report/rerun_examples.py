"""A difference at the boundary, in the terms of the application's author."""

import re

from crucible.change.code import Definition
from crucible.compare.pair import Pair
from crucible.compare.reruns import Experiment
from crucible.compare.trials import Outcome
from crucible.report.rerun_tests import written_test
from crucible.values.display import shown, shown_apart
from crucible.values.nodes import Kind, Node, Wire, bare
from crucible.values.parts import narrowed, unlabelled
from ouroboros.records import Counterexample
from ouroboros.redact import redact

MAX_CALL, STATEMENTS_SHOWN = 2500, 3  # about a screen
WORDS = {
    "result": "the outcome",
    "requests": "the HTTP requests that it sends",
    "processes": "the processes that it starts",
    "messages": "the mail that it sends",
    "tables": "the rows that it writes",
    "uncommitted": "whether it leaves its writes uncommitted",
    "awaited": "what it awaits",
    "time limits": "the seconds that it is willing to wait",
    "effects": "its log records, its output or its calls to the test's stand-ins",
    "context": "the context variables afterwards",
}


def described(pair: Pair, subject: Definition, found: Experiment) -> Counterexample:
    """With a test to paste, if the difference is certain and a public caller's."""
    calls = [reply["call"] for reply in found.replies if "call" in reply]
    arguments = ", ".join(f"{k}={shown(node, 120)}" for k, node in calls[0]["arguments"].items())
    lines = [f"# after: {statement}" for statement in found.variation.statements]
    lines += (f"# with: {change}" for change in found.variation.changes)
    lines.append(f"{subject.node.name}({arguments})  # in {found.site['test']}")
    for version, own, other in zip(
        ("incumbent", "challenger"), found.statements, found.statements[::-1], strict=True
    ):
        differing = [each for each in own if each not in other] or own * found.has_other_sql
        lines += (f"# {version} sends: {_short(each)}" for each in differing[:STATEMENTS_SHOWN])
    aspect, ours, theirs = _difference(found.aspect, *(calls[at]["seen"] for at in (0, -1)))
    before, after = shown_apart(ours, theirs)
    is_certain = found.outcome is Outcome.DIFFERENT and not subject.private
    return Counterexample(
        call=redact("\n".join(lines), MAX_CALL),
        aspect=aspect,
        incumbent=before,
        challenger=after,
        test=written_test(pair, subject, found) if is_certain else None,
    )


def _short(statement: str) -> str:
    """An ORM lists every column, which would bury the clause that differs."""
    return re.sub(
        r"^SELECT ([\w.\"]+( AS \w+)?, ){3,}[\w.\"]+( AS \w+)? FROM",
        "SELECT ... FROM",
        " ".join(statement.split()),
    )


def _difference(
    aspect: str, old: dict[str, Wire], new: dict[str, Wire]
) -> tuple[str, Wire | None, Wire | None]:
    ours, theirs = old.get(aspect), new.get(aspect)
    if ours and theirs and aspect in ("requests", "processes") and len(ours) == len(theirs):
        pairs = enumerate(zip(bare(ours).children, bare(theirs).children, strict=False), 1)
        number, (ours, theirs) = next(
            e for e in pairs if unlabelled(e[1][0]) != unlabelled(e[1][1])
        )
        words = f"{'request' if aspect == 'requests' else 'process'} {number}"
        while (part := _differing_part(ours, theirs)) is not None:
            name, mine, others = part
            words = f"the {name} of {words}" if " of " not in words else f"`{name}` in {words}"
            if not (mine and others):
                return words, mine, others
            ours, theirs = mine, others
        return words, ours, theirs
    if ours and theirs and aspect not in WORDS:
        path, ours, theirs = narrowed(aspect, ours, theirs)
        return path.replace(":", ".") + " afterwards" * (" " not in aspect), ours, theirs
    return WORDS.get(aspect, aspect or "how the call ends"), ours, theirs


def _differing_part(ours: Wire, theirs: Wire) -> tuple[str, Node | None, Node | None] | None:
    """Of two dictionaries, the first key that only one has, or that has another value."""
    if not bare(ours).kind == bare(theirs).kind == Kind.DICT:
        return None
    mine, others = (
        {str(p.key.data): p.inner for p in bare(each).children} for each in (ours, theirs)
    )
    for key in {**mine, **others}:
        if key not in mine or key not in others or unlabelled(mine[key]) != unlabelled(others[key]):
            return key, mine.get(key), others.get(key)
    return None
