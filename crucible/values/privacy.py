"""Private state, which matters only through what later calls show."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from crucible.values.comparison import Seen
from crucible.values.nodes import Kind, Node, Wire, bare
from crucible.values.parts import parts_of, unlabelled
from ouroboros.syntax.source import is_private


class Privacy(NamedTuple):
    is_ours: Callable[[str], bool]
    """Whether a module is the target's. A library's private attributes are its value."""
    is_private: Callable[[str], bool]
    """For a variable, as `module:qualname`."""


def public_part(seen: Seen, privacy: Privacy) -> Seen:
    references: dict[object, int] = {}

    def strip(wire: Wire) -> Node:
        node = bare(wire)
        if node.kind == Kind.REF:  # numbered anew, as those in the private parts are gone
            return Node(Kind.REF, references.setdefault(node.data, len(references)))
        ours = _is_ours(node, privacy)
        kept = (
            each
            for each in node.children
            if not (ours and each.kind == Kind.FIELD and is_private(each.data))
        )
        return node.having(*map(strip, kept))

    hidden = {name for name in seen if ":" in name and privacy.is_private(name)}
    return {name: strip(node) for name, node in seen.items() if name not in hidden}


def holders(
    expression: str, ours: Wire, theirs: Wire, privacy: Privacy
) -> Iterator[tuple[str, str]]:
    """The target's objects that differ and are in a caller's reach: where, and their class."""
    old, new = bare(ours), bare(theirs)
    if unlabelled(old) == unlabelled(new):
        return
    if _is_ours(old, privacy):
        yield expression, old.data
    others = dict(parts_of(expression, new))
    for inner, part in parts_of(expression, old):
        if inner in others and inner != expression and "._" not in inner:
            yield from holders(inner, part, others[inner], privacy)


def _is_ours(node: Node, privacy: Privacy) -> bool:
    return node.kind in (Kind.OBJECT, Kind.ERROR) and privacy.is_ours(node.data.split(":")[0])
