"""Runs of statements that a project has more than once.

Each statement is reduced to two checksums: one of all that it says, and one of its shape, which
leaves out variables and literals. From every statement starts a shortest run that is long enough
to matter. Runs with equal checksums form a group, which grows for as long as its members agree.
The groups that would save most are taken first, and no line is in two of them. A checksum can
collide, so whoever rewrites a group compares its trees.
"""

import ast
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ouroboros.syntax.source import Function
from ouroboros.syntax.trees import BLOCKS, header_only, is_docstring, walk

LEAST_LINES, LEAST_STATEMENTS = 4, 3  # less is an idiom, and no job of its own
HELPER_LINES = 2  # its `def` and its `return`


class Row(NamedTuple):
    """One statement, with all that is nested in it."""

    exact: int
    shape: int
    first: int
    last: int
    lines: int
    """Those of code."""
    statements: int


Blocks = Sequence[tuple[str, Sequence[tuple[int, ...]]]]
"""A file's blocks as plain data: each function's qualname, with the `Row`s of a block in it."""


class Passage(NamedTuple):
    path: str
    qualname: str
    first: int
    last: int


@dataclass(frozen=True)
class Repeat:
    passages: tuple[Passage, ...]
    lines: int
    """Of code, in one of them."""
    is_exact: bool

    @property
    def saving(self) -> int:
        """In lines, if each became a call of one helper."""
        times = len(self.passages)
        return self.lines * (times - 1) - times - HELPER_LINES


def blocks_of(functions: Mapping[str, Function]) -> Blocks:
    found: list[tuple[str, list[tuple[int, ...]]]] = []
    for qualname, function in functions.items():
        blocks: list[list[Row]] = []
        _rows(function.node.body, blocks)
        found += ((qualname, [*map(tuple, rows)]) for rows in blocks)
    return found


def _rows(block: Sequence[ast.AST], blocks: list[list[Row]]) -> list[Row]:
    """Adds this block and those in it to `blocks`, if they are long enough."""
    rows = [_row(node, blocks) for node in block if not is_docstring(node)]
    if rows and isinstance(block[0], ast.stmt) and _shortest_run(rows, 0):
        blocks.append(rows)
    return rows


def _row(node: ast.AST, blocks: list[list[Row]]) -> Row:
    is_compound = "body" in node._fields or "cases" in node._fields
    exact, shape = _words(header_only(node) if is_compound else node)  # type: ignore[arg-type]
    first, last = getattr(node, "lineno", 0), getattr(node, "end_lineno", 0)
    lines, statements = 1 if is_compound else last - first + 1, 1
    for field in BLOCKS if is_compound else ():
        for row in _rows(getattr(node, field, ()), blocks):
            exact += (field, row.exact)
            shape += (field, row.shape)
            lines, statements = lines + row.lines, statements + row.statements
    return Row(_checksum(exact), _checksum(shape), first, last, lines, statements)


def _words(root: ast.AST) -> tuple[list[object], list[object]]:
    """What it says besides its shape, and its shape. The name of what it calls is part of both."""
    exact: list[object] = []
    shape: list[object] = []
    for node in walk(root):
        kind = type(node)
        shape.append(kind.__name__)
        if kind is ast.Name:
            exact.append(node.id)
        elif kind is ast.Constant:
            # Python refuses to write a huge integer in decimal.
            exact.append([hex(node.value)] if type(node.value) is int else node.value)
        elif kind is ast.Attribute:
            shape.append(node.attr)
        elif kind is ast.Call:
            shape += (getattr(node.func, "id", ""), *(each.arg for each in node.keywords))
        elif kind is ast.Compare:
            shape += (type(each).__name__ for each in node.ops)
        elif hasattr(node, "op"):
            shape.append(type(node.op).__name__)
    return [*shape, *exact], shape


def _checksum(words: list[object]) -> int:
    return zlib.crc32(ascii(words).encode())


def _shortest_run(rows: Sequence[Row], start: int) -> int:
    """How many statements from there on are enough to matter. 0 if all are too few."""
    lines = statements = 0
    for length, row in enumerate(rows[start : start + LEAST_LINES], 1):
        lines, statements = lines + row.lines, statements + row.statements
        if lines >= LEAST_LINES and statements >= LEAST_STATEMENTS:
            return length
    return 0


class _Start(NamedTuple):
    path: str
    qualname: str
    rows: Sequence[Row]
    at: int

    def passage(self, length: int) -> Passage:
        first, last = self.rows[self.at], self.rows[self.at + length - 1]
        return Passage(self.path, self.qualname, first.first, last.last)


def repeats(files: Mapping[str, Blocks]) -> list[Repeat]:
    """The exact ones, and then those that differ in variables or literals. Largest first."""
    blocks = [
        (path, qualname, [*map(Row._make, rows)])
        for path, its_blocks in files.items()
        for qualname, rows in its_blocks
    ]
    taken: set[tuple[str, int]] = set()
    found = []
    for is_exact in (True, False):
        for repeat in sorted(_groups(blocks, is_exact), key=lambda each: -each.saving):
            lines = [(p.path, n) for p in repeat.passages for n in range(p.first, p.last + 1)]
            if repeat.saving > 0 and taken.isdisjoint(lines):
                taken.update(lines)
                found.append(repeat)
    return found


def _groups(blocks: Sequence[tuple[str, str, list[Row]]], is_exact: bool) -> Iterator[Repeat]:
    runs: dict[tuple[int, ...], list[_Start]] = defaultdict(list)
    for path, qualname, rows in blocks:
        for at in range(len(rows)):
            if length := _shortest_run(rows, at):
                key = tuple(_key(row, is_exact) for row in rows[at : at + length])
                earlier = runs[key][-1] if runs[key] else None
                if not (earlier and earlier.rows is rows and at < earlier.at + length):
                    runs[key].append(_Start(path, qualname, rows, at))
    for key, starts in runs.items():
        if len(starts) > 1 and not _agree(starts, -1, is_exact):  # or it is a longer one's end
            length = len(key)
            while _agree(starts, length, is_exact) and not _would_meet(starts, length):
                length += 1
            lines = min(sum(row.lines for row in s.rows[s.at : s.at + length]) for s in starts)
            yield Repeat(tuple(start.passage(length) for start in starts), lines, is_exact)


def _key(row: Row, is_exact: bool) -> int:
    return row.exact if is_exact else row.shape


def _agree(starts: Sequence[_Start], offset: int, is_exact: bool) -> bool:
    if not all(0 <= start.at + offset < len(start.rows) for start in starts):
        return False
    return len({_key(start.rows[start.at + offset], is_exact) for start in starts}) == 1


def _would_meet(starts: Sequence[_Start], length: int) -> bool:
    pairs = pairwise(starts)
    return any(one.rows is other.rows and one.at + length >= other.at for one, other in pairs)
