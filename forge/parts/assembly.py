"""Making some of a patch's changes to a file, and leaving every other line as it is."""

import ast
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise

from forge.document import indent_of
from forge.parts.changes import NOTHING, PieceChange
from forge.parts.pieces import Piece, cut

IMPORT_WIDTH = 79
"""No style allows less, so an import that fits this needs no wrapping."""


class Outdated(Exception):
    """The code that a change was made to is no longer there."""


def applied(text: str, changes: Collection[PieceChange]) -> str:
    """A change that the text has already does nothing. Raises `Outdated`."""
    ordered = sorted(changes, key=lambda change: (_position(change), change.name, change.new.text))
    new = _merged(cut(text), (), ordered).text
    if not text.strip():
        return new
    return new.removesuffix("\n") + text[len(cut(text).text) - 1 :]


def _position(change: PieceChange) -> int:
    names = [member.name for member in change.parent.members]
    return names.index(change.name) if change.name in names else -1


def _merged(parent: Piece, scope: tuple[str, ...], changes: Sequence[PieceChange]) -> Piece:
    members, own, deeper = list(parent.members), defaultdict(list), defaultdict(list)
    for change in changes:
        if change.scope == scope:
            own[change.name].append(change)
        else:
            deeper[change.scope[len(scope)]].append(change)
    for name, inside in deeper.items():
        holder = parent.member(name)
        if not (holder and holder.members):
            raise Outdated(f"`{name}` is gone")
        members[members.index(holder)] = _merged(holder, (*scope, name), inside)
    for group in own.values():
        _change(members, group)
    versions = [*(change.parent for group in own.values() for change in group), parent]
    return replace(parent, members=_spaced(members, versions, top=not scope))


def _change(members: list[Piece], group: Sequence[PieceChange]) -> None:
    """`group` holds one change, or several of one import."""
    change, names = group[0], [member.name for member in members]
    at = names.index(change.name) if change.name in names else None
    current = NOTHING if at is None else members[at]
    new = _with_imports(current, group) if change.kind == "import" else _replaced(current, change)
    if new is current:
        return
    if at is not None:
        del members[at], names[at]
    if at is None or (change.follows is not None and change.kind != "import"):
        above = change.follows or ()
        at = next((names.index(name) + 1 for name in above if name in names), 0)
    if new is not NOTHING:
        members.insert(at, new)


def _replaced(current: Piece, change: PieceChange) -> Piece:
    text = current.head if change.kind == "head" else current.text
    if text == change.new.text:
        return current
    if text != change.old.text:
        raise Outdated(f"`{change.qualname}` has changed since")
    if change.kind == "head":
        return replace(current, head=change.new.text)
    return change.parent.member(change.name) or NOTHING


def _with_imports(current: Piece, group: Sequence[PieceChange]) -> Piece:
    """As one of the versions wrote it, if one has just the names that are wanted."""
    versions = [current, *filter(None, (each.parent.member(each.name) for each in group))]
    wanted = {*current.imports, *(each.new.text for each in group if each.new.text)}
    wanted -= {each.old.text for each in group}
    for piece in (*versions, NOTHING):
        if piece.imports.keys() == wanted:
            return piece
    model = next(piece for piece in versions if piece.imports)
    names = sorted(wanted, key=lambda name: (not name.isupper(), not name[0].isupper(), name))
    opening = ast.unparse(model.nodes[0]).partition("import ")[0] + "import"
    *comments, first = _up_to_code(model.head)
    indent = indent_of(first)
    line = f"{indent}{opening} {', '.join(names)}\n"
    if len(line) > IMPORT_WIDTH and opening != "import":
        rows = "".join(f"{indent}    {name},\n" for name in names)
        line = f"{indent}{opening} (\n{rows}{indent})\n"
    return replace(model, head="".join(comments) + line)


def _up_to_code(text: str) -> list[str]:
    lines = text.splitlines(keepends=True)
    return lines[: 1 + next(n for n, line in enumerate(lines) if not line.lstrip().startswith("#"))]


def _spaced(members: list[Piece], versions: Sequence[Piece], top: bool) -> tuple[Piece, ...]:
    """Neighbours keep the blank lines that a version has between them. The last version wins."""
    gaps = {
        (above.name, below.name): below.gap
        for version in versions
        for above, below in pairwise((NOTHING, *version.members))
    }
    opening = next((version.members[0].gap for version in versions[::-1] if version.members), "")

    def usual(above: Piece, below: Piece) -> str:
        if above is NOTHING:
            return opening
        if above.is_definition or below.is_definition:
            return "\n\n" if top else "\n"
        return "" if above.imports and below.imports and not below.gap else "\n"

    return tuple(
        replace(below, gap=gaps.get((above.name, below.name), usual(above, below)))
        for above, below in pairwise((NOTHING, *members))
    )
