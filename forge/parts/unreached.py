"""A repair that needs no agent: the old statements are put back where nothing reached a line."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from forge.document import Document, functions_in
from forge.parts.names import NameUses
from forge.parts.split import Part, split
from forge.parts.unions import Read, edits_of
from ouroboros.records import Finding
from ouroboros.syntax import source
from ouroboros.syntax.assignments import reads_first
from ouroboros.syntax.trees import first_line

ROW = re.compile(r"(incumbent|challenger) line (\d+):")
BLOCKS = ("body", "orelse", "finalbody")


@dataclass(frozen=True)
class _Hunk:
    """Statements that only one version has in a block, by their lines counted from 1."""

    old: range
    new: range
    before: Sequence[ast.stmt]
    after: Sequence[ast.stmt]

    def takes_along(self, other: "_Hunk") -> bool:
        """Whether putting only this one back would leave a name undefined."""
        dropped = _defined(other.before) - _defined(other.after)
        added = _defined(self.after) - _defined(self.before)
        needs = (*((self.before, name) for name in dropped), *((other.after, n) for n in added))
        return any(reads_first(block, name) for block, name in needs)


def _defined(block: Sequence[ast.stmt]) -> set[str]:
    return {*NameUses.of(block).defined}


def trimmed(
    union: Sequence[Part], rejected: Collection[Part], findings: Collection[Finding], read: Read
) -> list[Part]:
    """The rejected parts, less their edits that hold unreached lines. `findings` are the union's.

    What is left may not fit together. It has to pass the gates and the Crucible like any part.
    """
    edits = dict(edits_of(union, read))
    before = {path: read(path) for path in edits}
    for path in {finding.path for finding in findings} & edits.keys():
        old, new = Document(before[path] or b""), Document(edits[path] or b"")
        lines = (line for each in findings if each.path == path for line in each.unexercised)
        rows = {(found[1], int(found[2])) for found in map(ROW.match, lines) if found}
        edits[path] = old.encode(_put_back(old.text, new.text, rows))
    agents = {part.name: part.agent for part in rejected}
    try:
        parts = split(before, edits, together=[part.name for part in union])
    except source.Unreadable:
        return []
    return [
        Part(part.changes, part.name, part.spare, agents[part.name])
        for part in parts
        if part.name in agents and part not in union
    ]


def _put_back(before: str, after: str, rows: Collection[tuple[str, int]]) -> str:
    old, new = functions_in(before), functions_in(after)
    physical = source.lines_of(before), source.lines_of(after)
    helpers = _unreached_helpers([new[name] for name in new if name not in old], rows)

    def is_unreached(hunk: _Hunk) -> bool:
        held = {*(("incumbent", n) for n in hunk.old), *(("challenger", n) for n in hunk.new)}
        return not held.isdisjoint(rows) or bool(NameUses.of(hunk.after).words & helpers)

    undone = []
    for name in old.keys() & new.keys():
        hunks = [*_hunks(old[name].node.body, new[name].node.body, physical)]
        found = [*filter(is_unreached, hunks)]
        for hunk in found:
            found += [each for each in hunks if each not in found and hunk.takes_along(each)]
        undone += found
    lines = list(physical[1])
    for hunk in sorted(undone, key=lambda each: (-each.new.start, -each.new.stop)):
        restored = physical[0][hunk.old.start - 1 : hunk.old.stop - 1]
        lines[hunk.new.start - 1 : hunk.new.stop - 1] = restored
    return "".join(lines)


def _unreached_helpers(
    added: Sequence[source.Function], rows: Collection[tuple[str, int]]
) -> set[str]:
    """The words for the new functions that hold such a line, or lead to one that does."""
    own = {row for version, row in rows if version == "challenger"}
    found = [f for f in added if any(f.first_line <= row <= f.last_line for row in own)]
    words: set[str] = set()
    for function in found:
        words |= {function.node.name, f".{function.node.name}"}
        found += [f for f in added if f not in found and NameUses.of([f.node]).words & words]
    return words


def _hunks(
    old: list[ast.stmt], new: list[ast.stmt], physical: tuple[list[str], list[str]]
) -> Iterator[_Hunk]:
    shapes = [[_shape(node) for node in block] for block in (old, new)]
    for tag, a, b, c, d in SequenceMatcher(None, shapes[0], shapes[1], False).get_opcodes():
        if tag != "equal":
            rows = _rows(old, a, b, physical[0]), _rows(new, c, d, physical[1])
            yield _Hunk(*rows, old[a:b], new[c:d])
            continue
        for was, now in zip(old[a:b], new[c:d], strict=True):
            for inner in zip(_blocks(was), _blocks(now), strict=True):
                yield from _hunks(*inner, physical)


def _shape(node: ast.stmt) -> object:
    """Statements of one shape differ only inside their blocks, which stand at the same depths."""
    depths = tuple(block[0].col_offset for block in _blocks(node))
    handlers = tuple(map(first_line, getattr(node, "handlers", ())))
    is_elif = isinstance(node, ast.If) and node.col_offset in depths
    whole = is_elif or isinstance(node, ast.Match)  # their clauses cannot be exchanged one by one
    return ast.dump(node) if whole else (first_line(node), depths, handlers)


def _blocks(node: ast.stmt) -> list[list[ast.stmt]]:
    handlers = (handler.body for handler in getattr(node, "handlers", ()))
    return [*filter(None, (getattr(node, field, None) for field in BLOCKS)), *handlers]


def _rows(block: list[ast.stmt], start: int, stop: int, lines: list[str]) -> range:
    """Those of a run of statements, with the comments above them. Empty where there are none."""
    first = (block[start - 1].end_lineno or 0) + 1 if start else block[0].lineno
    while not start and lines[first - 2].lstrip().startswith(("#", "@")):
        first -= 1
    return range(first, (block[stop - 1].end_lineno or 0) + 1 if stop > start else first)
