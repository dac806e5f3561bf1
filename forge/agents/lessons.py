"""What fallen attempts teach the agents that work in steps: which lines to leave alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from forge.brief import Brief
from forge.document import Document, indent_of
from forge.lines import Key, Line, keys_of, logical_lines
from ouroboros.contest import Attempt
from ouroboros.records import Verdict

UNEXERCISED = re.compile(r"(incumbent|challenger) line (\d+): (.*)")


@dataclass(frozen=True)
class Lessons:
    frozen: frozenset[Key] = frozenset()
    """Lines that must stay, though they may move."""
    banned: frozenset[Key] = frozenset()
    """Lines that must not be written."""
    pinned: frozenset[Key] = frozenset()
    """Lines that must not even change their depth, or turn from `elif` to `if`."""

    def __or__(self, other: "Lessons") -> "Lessons":
        return Lessons(
            self.frozen | other.frozen, self.banned | other.banned, self.pinned | other.pinned
        )

    def allow(self, before: str, after: str) -> bool:
        old, new = keys_of(before), keys_of(after)
        if self.frozen & (old - new).keys() or self.banned & (new - old).keys():
            return False
        return self._pins(before) == self._pins(after)

    def _pins(self, text: str) -> list[tuple[str, str, Key]]:
        lines = (line for line in logical_lines(text) if line.key in self.pinned)
        return sorted((indent_of(line.text), line.tokens[0].string, line.key) for line in lines)


def lessons_from(brief: Brief) -> Lessons:
    lessons = Lessons()
    for attempt in brief.attempts:
        if data := attempt.candidate.edits.get(brief.unit.path):
            lessons |= _lesson(brief, attempt, Brief(brief.unit, Document(data)))
    return lessons


def _lesson(brief: Brief, attempt: Attempt, fallen: Brief) -> Lessons:
    """Only the unit's code is compared: the rest of the file may have changed since."""
    try:
        old, new = keys_of(brief.code), keys_of(fallen.code)
    except KeyError:  # it removed the function
        return Lessons()
    removed, added = frozenset(old - new), frozenset(new - old)
    texts = {"incumbent": brief.document.text, "challenger": fallen.document.text}
    blamed = {
        line.key for side, row, code in _blamed(attempt) for line in _find(texts[side], row, code)
    }
    moved = frozenset((blamed & old.keys()) - removed - added)
    lesson = Lessons(removed & blamed, added & blamed, moved)
    # If nothing says which part was at fault, none of it is tried again.
    return Lessons(removed, added) if lesson.allow(brief.code, fallen.code) else lesson


def _blamed(attempt: Attempt) -> Iterator[tuple[str, int, str]]:
    if attempt.judgement is None or attempt.judgement.verdict != Verdict.UNPROVEN:
        return
    for finding in attempt.judgement.functions:
        for found in filter(None, map(UNEXERCISED.match, finding.unexercised)):
            yield found[1], int(found[2]), found[3]
        if finding.verdict == Verdict.UNPROVEN and not finding.unexercised:
            diffs = "\n".join(finding.mutation.survivors)
            yield from (("challenger", 0, code) for code in re.findall(r"(?m)^-(?!--)(.+)", diffs))


def _find(text: str, row: int, code: str) -> list[Line]:
    """By number if the code is still there, as other rewrites may have moved it."""
    wanted = "".join(code.split())

    def shows(line: Line) -> bool:
        parts = ("".join(part.split()) for part in line.text.splitlines())
        whole = "".join(line.text.split())
        return wanted in whole or any(len(part) > 3 and wanted.startswith(part) for part in parts)

    lines = [line for line in logical_lines(text) if wanted and shows(line)]
    return [line for line in lines if line.first <= row <= line.last] or lines
