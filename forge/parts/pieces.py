"""A file cut into pieces: its statements and class members, each with the comments on it."""

import ast
import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from forge.document import indent_of
from ouroboros.syntax import source

HEADER_COMMENT, DOCSTRING = "#", "__doc__"


@dataclass(frozen=True, eq=False)
class Piece:
    name: str
    """Unique among its siblings, and the same in another version of the file."""
    head: str
    """Its lines. For a class, only those before the members."""
    gap: str = ""
    """The blank lines above it."""
    nodes: tuple[ast.stmt, ...] = ()
    """Several if they share a line, and none for a comment that stands by itself."""
    members: tuple["Piece", ...] = ()

    @property
    def text(self) -> str:
        return self.head + "".join(member.gap + member.text for member in self.members)

    @property
    def is_definition(self) -> bool:
        return any(isinstance(node, source.FunctionNode | ast.ClassDef) for node in self.nodes)

    @property
    def imports(self) -> dict[str, ast.alias]:
        """If it is an import: each name, as it is spelt there."""
        match self.nodes:
            case (ast.Import(aliases) | ast.ImportFrom(names=aliases),):
                return {ast.unparse(alias): alias for alias in aliases}
        return {}

    def member(self, name: str) -> "Piece | None":
        return next((member for member in self.members if member.name == name), None)


@functools.lru_cache(maxsize=64)
def cut(text: str) -> Piece:
    """The file as a piece whose members hold all of it but the blank lines at its end."""
    lines = source.lines_of(text if text.endswith("\n") or not text else f"{text}\n")
    return Piece("", "", members=_members(source.shared_tree(text).body, lines, 0, len(lines)))


@dataclass
class _Span:
    start: int
    stop: int
    nodes: list[ast.stmt]


def _members(body: list[ast.stmt], lines: list[str], start: int, stop: int) -> tuple[Piece, ...]:
    seen, pieces = Counter[str](), list[Piece]()
    for span in _with_loose_comments(_spans(body, lines, start, stop), lines, start, stop):
        piece = _piece(span, lines)
        seen[piece.name] += 1
        name = piece.name if seen[piece.name] == 1 else f"{piece.name}#{seen[piece.name]}"
        pieces.append(replace(piece, name=name, gap="".join(lines[start : span.start])))
        start = span.stop
    return tuple(pieces)


def _spans(body: list[ast.stmt], lines: list[str], start: int, stop: int) -> list[_Span]:
    spans: list[_Span] = []
    for node in body:
        first, last = _first_row(node), node.end_lineno or node.lineno
        if spans and first < spans[-1].stop:
            spans[-1].stop = last
            spans[-1].nodes.append(node)
        else:
            spans.append(_Span(first, last, [node]))
    for span, limit in zip(spans, [*(each.start for each in spans[1:]), stop], strict=False):
        span.stop = _below_inner_comments(span, lines, limit)
    for span, limit in zip(spans, [start, *(each.stop for each in spans)], strict=False):
        above = _above_comments(span.start, lines, limit)
        span.start = above or span.start  # the comment that opens a file is the file's
    return spans


def _first_row(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1


def _above_comments(row: int, lines: list[str], limit: int) -> int:
    while row > limit and lines[row - 1].lstrip().startswith("#"):
        row -= 1
    return row


def _below_inner_comments(span: _Span, lines: list[str], limit: int) -> int:
    """Comments that follow a block at its depth are the end of that block."""
    depth, stop = len(indent_of(lines[span.start])), span.stop
    for row in (row for row in range(span.stop, limit) if lines[row].strip()):
        if len(indent_of(lines[row])) <= depth:
            break
        stop = row + 1
    return stop


def _with_loose_comments(
    spans: list[_Span], lines: list[str], start: int, stop: int
) -> list[_Span]:
    """A comment right below a statement is about it. One between blank lines is a piece."""
    owned = {row for span in spans for row in range(span.start, span.stop)}
    ending = {span.stop: span for span in spans}
    for row in (row for row in range(start, stop) if row not in owned and lines[row].strip()):
        span = ending.pop(row, None) or _Span(row, row, [])
        span.stop = row + 1
        ending[span.stop] = span
    return sorted(ending.values(), key=lambda span: span.start)


def _piece(span: _Span, lines: list[str]) -> Piece:
    text = "".join(lines[span.start : span.stop])
    if not span.nodes:
        return Piece(text.strip() if span.start else HEADER_COMMENT, text)
    node = span.nodes[0]
    piece = Piece(_name(node), text, nodes=tuple(span.nodes))
    if not isinstance(node, ast.ClassDef) or _shares_a_line(node.body[0], lines):
        return piece
    start = _above_comments(_first_row(node.body[0]), lines, node.lineno)
    while not lines[start - 1].strip():
        start -= 1
    members = _members(node.body, lines, start, span.stop)
    return replace(piece, head="".join(lines[span.start : start]), members=members)


def _shares_a_line(node: ast.stmt, lines: Sequence[str]) -> bool:
    return bool(lines[node.lineno - 1].encode()[: node.col_offset].strip())


def _name(node: ast.stmt) -> str:
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return name
        case ast.Assign([target, *_]) | ast.AnnAssign(target):
            return ast.unparse(target)
        case ast.ImportFrom(module, _, level):
            return f"from {'.' * level}{module or ''}"
        case ast.Import([alias, *_]):
            return f"import {alias.name}"
        case ast.Expr(ast.Constant(str())):
            return DOCSTRING
    return ast.unparse(node).partition("\n")[0]
