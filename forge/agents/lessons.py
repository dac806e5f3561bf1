"""What fallen attempts teach the agents that work in steps: which lines to leave alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from forge.brief import Brief
from forge.document import Document
from forge.lines import Key, Line, keys_of, logical_lines
from ouroboros.contest import Attempt
from ouroboros.records import Verdict

UNEXERCISED = re.compile(r"(incumbent|challenger) line (\d+): (.*)")


@dataclass(frozen=True)
class Lessons:
    frozen: frozenset[Key] = frozenset()
    """Lines that must stay."""
    banned: frozenset[Key] = frozenset()
    """Lines that must not be written."""

    def allow(self, before: str, after: str) -> bool:
        old, new = keys_of(before), keys_of(after)
        return not (self.frozen & (old - new).keys() or self.banned & (new - old).keys())


def lessons_from(brief: Brief) -> Lessons:
    frozen: set[Key] = set()
    banned: set[Key] = set()
    for attempt in brief.attempts:
        data = attempt.candidate.edits.get(brief.unit.path)
        if data is None:
            continue
        texts = {"incumbent": brief.document.text, "challenger": Document(data).text}
        old, new = keys_of(texts["incumbent"]), keys_of(texts["challenger"])
        blamed: dict[str, set[Key]] = {"incumbent": set(), "challenger": set()}
        for side, row, code in _blamed(attempt):
            blamed[side] |= {line.key for line in _find(texts[side], row, code)}
        if not (
            blamed["incumbent"] & (old - new).keys() or blamed["challenger"] & (new - old).keys()
        ):
            # Nothing says which part was at fault, so none of it is tried again.
            blamed = {"incumbent": {*(old - new)}, "challenger": {*(new - old)}}
        frozen |= blamed["incumbent"]
        banned |= blamed["challenger"]
    return Lessons(frozenset(frozen), frozenset(banned))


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
