"""What rejected attempts teach the agents that work in steps: which lines to leave alone."""

import ast
import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from forge.brief import Brief
from forge.document import Document, Excerpt, functions_in
from forge.lines import Key, Line, keys_of, logical_lines
from ouroboros.records import Verdict
from ouroboros.records.contest import Attempt
from ouroboros.syntax import source
from ouroboros.syntax.statements import Footing, footings, text_of

UNEXERCISED = re.compile(
    r"(incumbent|challenger) line (\d+): (.*?)(?: \.\.\.)?(?: \(never (?:true|false)\))?"
)
SURVIVOR = re.compile(r"@@ .*:(\d+) @@\n-(.*)")


@dataclass(frozen=True)
class Lessons:
    frozen: frozenset[Key] = frozenset()
    """Lines that must stay, though they may move."""
    banned: frozenset[Key] = frozenset()
    """Lines that must not be written."""
    pinned: frozenset[Footing] = frozenset()
    """Statements that must stay as they stand."""

    def __or__(self, other: "Lessons") -> "Lessons":
        return Lessons(
            self.frozen | other.frozen, self.banned | other.banned, self.pinned | other.pinned
        )

    def allow(self, before: str, after: str) -> bool:
        old, new = keys_of(before), keys_of(after)
        if self.frozen & (old - new).keys() or self.banned & (new - old).keys():
            return False
        return not (
            self.pinned and self.pinned & (_footings_in(before) - _footings_in(after)).keys()
        )


def lessons_from(brief: Brief) -> Lessons:
    lessons = Lessons()
    for attempt in brief.attempts:
        if data := attempt.candidate.edits.get(brief.unit.path):
            lessons |= _lesson(brief, attempt, Brief(brief.unit, Document(data)))
    return lessons


def _lesson(brief: Brief, attempt: Attempt, rejected: Brief) -> Lessons:
    """Only the unit's code is compared: the rest of the file may have changed since."""
    try:
        old, new = keys_of(brief.code), keys_of(rejected.code)
    except KeyError:  # it removed the function
        return Lessons()
    removed, added = frozenset(old - new), frozenset(new - old)
    texts = {"incumbent": brief.document.text, "challenger": rejected.document.text}
    found = [each for side, row, code in _blamed(attempt) for each in _find(texts[side], row, code)]
    keys, headers = {line.key for line, _ in found}, {header for _, header in found}
    unsettled = _footings(brief) - _footings(rejected)
    pinned = frozenset(each for each in unsettled if each.text in headers)
    lesson = Lessons(removed & keys, added & keys, pinned)
    # If nothing says which part was at fault, none of it is tried again.
    return Lessons(removed, added) if lesson == Lessons() else lesson


def _footings(brief: Brief) -> Counter[Footing]:
    """A function at a time, since that is what a step sees."""
    text, only = brief.document.text, brief.unit.qualname
    codes = (Excerpt.of(text, name).code for name in ([only] if only else functions_in(text)))
    return sum(map(_footings_in, codes), Counter())


@functools.lru_cache(maxsize=32)
def _footings_in(code: str) -> Counter[Footing]:
    return sum((footings(each.node) for each in functions_in(code).values()), Counter())


def _blamed(attempt: Attempt) -> Iterator[tuple[str, int, str]]:
    """The version, the line's number and the code of each part that lacked evidence."""
    if attempt.judgement is None or attempt.judgement.verdict != Verdict.UNPROVEN:
        return
    for finding in attempt.judgement.functions:
        if finding.path != attempt.candidate.unit.path:
            continue
        for found in filter(None, map(UNEXERCISED.fullmatch, finding.unexercised)):
            yield found[1], int(found[2]), found[3]
        if finding.verdict == Verdict.UNPROVEN and not finding.unexercised:
            yield from _weakest(finding.mutation.survivors)


def _weakest(survivors: Sequence[str]) -> Iterator[tuple[str, int, str]]:
    """The lines that hold half of the survivors. A few may stay, as not all need be killed."""
    found = filter(None, map(SURVIVOR.match, survivors))
    counts = Counter((int(each[1]), each[2]) for each in found)
    left = counts.total()
    for (row, code), count in counts.most_common():
        if 2 * left > counts.total():
            yield "challenger", row, code
        left -= count


def _find(text: str, row: int, code: str) -> list[tuple[Line, str]]:
    """Lines and their headers: by code, and by number unless other rewrites have moved them."""
    wanted = _squeezed(code.partition("[redacted]")[0])
    nodes = (
        node
        for node in ast.walk(source.shared_tree(text))
        if isinstance(node, ast.stmt | ast.ExceptHandler)
    )
    headers = {node.lineno: text_of(node) for node in nodes}
    lines = [(line, headers.get(line.first, "")) for line in logical_lines(text)]
    found = [(line, header) for line, header in lines if wanted and wanted in _squeezed(header)]
    return [(line, header) for line, header in found if line.first <= row <= line.last] or found


def _squeezed(code: str) -> str:
    """A part of a statement gets other brackets than it has in the whole."""
    return re.sub(r"[\s()]", "", code)
