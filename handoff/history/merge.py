"""A three-way merge of lines. It works on bytes, so encodings and line endings stay."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

IMPORT_OR_BLANK = re.compile(rb"(import [\w., ]+|from [\w.]+ import [\w, ]+)?\s*")


class Conflict(Exception):
    """Two changes cannot both be made. The message says why."""


class Hunk(NamedTuple):
    start: int
    end: int
    lines: tuple[bytes, ...]


def merge_lines(ancestor: bytes, ours: bytes, theirs: bytes) -> bytes:
    """Unlike git, this lets changes touch, and lets both sides add imports at one place."""
    old = ancestor.splitlines(keepends=True)
    hunks: list[Hunk] = []
    for hunk in sorted({*_hunks(old, ours), *_hunks(old, theirs)}):
        if hunks and (hunk.start < hunks[-1].end or hunk[:2] == hunks[-1][:2]):
            hunk = _both_imports(hunks.pop(), hunk)
        hunks.append(hunk)
    for hunk in reversed(hunks):
        old[hunk.start : hunk.end] = hunk.lines
    return b"".join(old)


def _hunks(old: list[bytes], content: bytes) -> list[Hunk]:
    new = content.splitlines(keepends=True)
    opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [Hunk(a, b, tuple(new[c:d])) for tag, a, b, c, d in opcodes if tag != "equal"]


def _both_imports(first: Hunk, second: Hunk) -> Hunk:
    insertions = first.start == first.end == second.end
    if not insertions or not all(map(IMPORT_OR_BLANK.fullmatch, first.lines + second.lines)):
        raise Conflict(f"both change line {second.start + 1}")
    new = [line for line in first.lines if line.strip() and line not in second.lines]
    at = next((i for i, line in enumerate(second.lines) if line.strip()), 0)
    return second._replace(lines=(*second.lines[:at], *new, *second.lines[at:]))
