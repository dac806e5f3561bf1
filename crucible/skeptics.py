"""Asking a skeptic: an agent that reads a change, and answers with calls that may break it.

Only its calls count, and both versions run them, so it can add evidence but never fake it.
"""

import ast
import difflib
import itertools
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from crucible.change.changed import Changed
from crucible.change.files import ChangedFile
from crucible.change.users import users_of
from crucible.checks import coverage
from crucible.compare.pair import INCUMBENT
from crucible.compare.trials import spread
from crucible.evidence import Evidence
from ouroboros.records import OfferResults, Unit
from ouroboros.redact import redact
from ouroboros.report.markdown import fenced
from ouroboros.syntax import source

log = logging.getLogger(__name__)

EXAMPLES = 3
TASK = """\
The Python code below was rewritten, and its behaviour is meant to be unchanged. Try to break it:
write calls on which the old and the new code may behave differently, and calls for the lines not
reached. Think of edge values, of a setting that changes between two calls, and of subclasses.

Answer with one fenced block of Python, and change no file. The block runs on both versions, and the
results, errors and effects of its calls are compared. Use public names only, with arguments that a
real caller could pass. Do not inspect or patch the code, and do not use the network or start
processes. Only the calls count, so give no opinion.
"""
AGAIN = "Some of your calls could not be used. Answer once more, with calls that can."
NO_CALLS = "no call in it reached the change"


class NotAsked(Exception):
    """A skeptic gave no answer. The message names it, and says why."""


@dataclass(frozen=True)
class Skeptic:
    name: str
    ask: Callable[[str], str]
    """Given a brief, it answers with calls. Raises `NotAsked`."""
    room: int
    """In characters. The diff is shown whole even if it takes more."""
    is_required: bool = False
    """Whether the verdict waits for it."""


def consult(
    skeptic: Skeptic, evidence: Evidence, changed: Sequence[Changed], tests: Sequence[str]
) -> bool:
    """Whether it looked at these functions. Raises `NotAsked` only if it is required."""
    brief = _brief(evidence, changed, tests, skeptic.room)
    compared = 0
    try:
        answer = skeptic.ask(brief)
        compared, complaints = _try(evidence, answer)
        if complaints and all(map(evidence.is_open, changed)):
            earlier = redact(answer, skeptic.room)
            second = skeptic.ask(
                f"{brief}\n\n## Your answer\n{earlier}\n\n{_listed(AGAIN, complaints)}"
            )
            if second != answer:
                _try(evidence, second)
    except NotAsked as error:
        if compared:  # its first answer counts
            return True
        if skeptic.is_required:
            raise
        log.warning("The verdict is reached without a skeptic: %s", error)
        return False
    return True


def _try(evidence: Evidence, answer: str) -> tuple[int, list[str]]:
    """How many of its calls were compared, and what was wrong with the others."""
    before = evidence.offered or OfferResults()
    evidence.pair.faults.step("trying a skeptic's calls", partial(evidence.try_offer, answer))
    after = evidence.offered or before
    compared = after.compared - before.compared
    complaints = [*map(str, after.unused[len(before.unused) :])]
    complaints = complaints or [*(Counter(after.unusable) - Counter(before.unusable))]
    return compared, complaints or ([] if compared else [NO_CALLS])


def _brief(evidence: Evidence, changed: Sequence[Changed], tests: Sequence[str], room: int) -> str:
    diff = "".join(_diff(file) for file in evidence.change.files if file.is_applied)
    text = f"{TASK}\n## The whole diff\n{fenced(diff, 'diff')}"
    # One of each kind in turn, so that little room still holds some of each.
    kinds = (
        (_about(evidence, each) for each in changed),
        _callers(evidence, changed),
        _tests(evidence, tests),
        _examples(evidence),
    )
    for part in filter(None, itertools.chain(*itertools.zip_longest(*kinds))):
        if len(text) + len(part) < room:
            text += f"\n\n{part}"
    return redact(text, None)


def _diff(file: ChangedFile) -> str:
    old, new = ((each or b"").decode(errors="replace").splitlines() for each in file.contents)
    lines = difflib.unified_diff(old, new, f"a/{file.path}", f"b/{file.path}", lineterm="")
    return "".join(f"{line}\n" for line in lines)


def _about(evidence: Evidence, changed: Changed) -> str:
    parts = [f"## {changed.definition.name}"]
    for title, side in (("Old", changed.old), ("New", changed.new)):
        if side:
            parts.append(f"{title}:\n{_code(side.definition.node)}")
    parts.append(_listed("Operations that only one version has:", [*map(str, changed.swaps)]))
    parts.append(_listed("Lines not reached:", coverage.unexercised(evidence, changed)))
    return "\n\n".join(filter(None, parts))


def _callers(evidence: Evidence, changed: Sequence[Changed]) -> Iterator[str]:
    """The public ways to the private functions come first."""
    code = evidence.change.old
    users = (user for each in changed if each.old for user in users_of(code, *each.definition.key))
    shown = {each.definition.key for each in changed}
    for caller in itertools.chain(evidence.reach.callers, users):
        if caller.key not in shown:
            shown.add(caller.key)
            yield f"## A caller: {caller.name}\n{_code(caller.node)}"


def _tests(evidence: Evidence, tests: Sequence[str]) -> Iterator[str]:
    tree = evidence.pair.copies[INCUMBENT].tree
    for name in dict.fromkeys(test.partition("[")[0] for test in tests):
        test = Unit.parse(name)
        with suppress(OSError, source.Unreadable, KeyError):  # a doctest, or an inherited test
            module = source.parse((tree / test.path).read_bytes())
            function = source.functions(module)[test.qualname.replace("::", ".")]
            yield f"## A test: {name}\n{_code(function.node)}"


def _examples(evidence: Evidence) -> Iterator[str]:
    recorded = (trial for trial in spread(evidence.shadow.corpus()) if not trial.case.varied)
    scripts = (trial.script for trial in recorded if not trial.subject.private)
    for script in itertools.islice(scripts, EXAMPLES):
        lines = "\n".join((*script.imports, str(script)))
        yield f"## A call that was tried\n{fenced(lines, 'python')}"


def _code(node: ast.AST) -> str:
    return fenced(ast.unparse(node), "python")


def _listed(title: str, items: Sequence[str]) -> str:
    return "\n- ".join((title, *items)) if items else ""
