"""The difference between two versions of a file, piece by piece."""

import ast
import copy
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from forge.document import WRAPPER, indent_of
from forge.parts.names import NameUses
from forge.parts.pieces import Piece, cut
from ouroboros import metrics
from ouroboros.records import Size

NOTHING = Piece("", "")


@dataclass(frozen=True)
class PieceSide:
    """What one version has in the place of a change."""

    text: str = ""
    nodes: tuple[ast.stmt, ...] = field(default=(), compare=False)

    @functools.cached_property
    def names(self) -> NameUses:
        return NameUses.of(self.nodes)


@dataclass(frozen=True)
class PieceChange:
    """A piece that was added, edited or removed, or one name of an import."""

    path: str
    scope: tuple[str, ...]
    """The classes around it."""
    name: str
    old: PieceSide
    new: PieceSide
    kind: str = "piece"
    """Or `import`, or `head` for the lines of a class before its members."""
    parent: Piece = field(default=NOTHING, compare=False, repr=False)
    """What holds it in the new version."""
    follows: tuple[str, ...] | None = field(default=None, compare=False)
    """If it takes a new place: the siblings that stay in theirs before it, nearest first."""

    @property
    def place(self) -> tuple[object, ...]:
        """Two changes of one place exclude each other."""
        alias = (self.old.text or self.new.text) if self.kind == "import" else ""
        return self.path, self.scope, self.name, alias

    @property
    def qualname(self) -> str:
        return ".".join((*self.scope, self.name))

    @functools.cached_property
    def provided(self) -> set[str]:
        """The names that are new, or that mean something new to their users."""
        return {name for name, _ in self.new.names.defined.items() - self.old.names.defined.items()}

    @functools.cached_property
    def withdrawn(self) -> set[str]:
        """The names that are gone, or that no longer mean what they did."""
        return {name for name, _ in self.old.names.defined.items() - self.new.names.defined.items()}

    @functools.cached_property
    def gain(self) -> int:
        if self.kind != "piece":
            return 0
        return metrics.cost(_size(self.old) - _size(self.new))

    def is_mentioned(self, names: set[str], user: "PieceChange", side: PieceSide) -> bool:
        """Whether that side of another change may mean one of these names of ours."""
        forms: tuple[str, ...]
        if self.kind == "import":
            forms = ("",) if user.path == self.path else ()
        elif self.scope:
            forms = ("", ".") if (user.path, user.scope) == (self.path, self.scope) else (".",)
        else:
            forms = ("",) if user.path == self.path else ("", ".")
        return any(f"{form}{name}" in side.names.words for name in names for form in forms)


def changes_between(path: str, before: str, after: str) -> list[PieceChange]:
    """In the order of the new file, then what was removed. Raises `source.Unreadable`."""
    return list(_changes(path, (), cut(before), cut(after)))


def _changes(path: str, scope: tuple[str, ...], old: Piece, new: Piece) -> Iterator[PieceChange]:
    names = [[member.name for member in side.members] for side in (old, new)]
    staying = _in_order(*names)
    for name in dict.fromkeys((*names[1], *names[0])):
        was, now = old.member(name) or NOTHING, new.member(name) or NOTHING
        above = names[1][: names[1].index(name)] if now is not NOTHING else []
        follows = tuple(each for each in reversed(above) if each in staying or each not in names[0])
        change = functools.partial(
            PieceChange, path, scope, name, parent=new, follows=None if name in staying else follows
        )
        if was.members and now.members:
            if was.head != now.head:
                yield change(_head(was), _head(now), "head", follows=None)
            yield from _changes(path, (*scope, name), was, now)
        elif all(piece.imports or piece is NOTHING for piece in (was, now)):
            for alias in sorted(was.imports.keys() ^ now.imports.keys()):
                yield change(_imported(was, alias), _imported(now, alias), "import")
        elif was.text != now.text:
            yield change(PieceSide(was.text, was.nodes), PieceSide(now.text, now.nodes))


def _in_order(old: Sequence[str], new: Sequence[str]) -> set[str]:
    blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    return {name for start, _, size in blocks for name in old[start : start + size]}


def _head(piece: Piece) -> PieceSide:
    node = copy.copy(piece.nodes[0])
    assert isinstance(node, ast.ClassDef)
    node.body = []
    return PieceSide(piece.head, (node,))


def _imported(piece: Piece, alias: str) -> PieceSide:
    if alias not in piece.imports:
        return PieceSide()
    node = copy.copy(piece.nodes[0])
    assert isinstance(node, ast.Import | ast.ImportFrom)
    node.names = [piece.imports[alias]]
    return PieceSide(alias, (node,))


def _size(side: PieceSide) -> Size:
    if not side.nodes:
        return Size()
    code = next(line for line in side.text.splitlines() if not line.lstrip().startswith("#"))
    if not indent_of(code):
        return metrics.measure(side.text)
    return metrics.measure(WRAPPER + side.text) - Size(sloc=1)
