"""An assertion that holds for one observed value and not for another."""

import ast
from collections.abc import Mapping

from crucible.inputs.scripts import Unwritable, Writer
from crucible.values.display import short_name
from crucible.values.nodes import (
    ATOMS,
    WITH_ATTRIBUTES,
    Kind,
    Node,
    Wire,
    bare,
    fields,
    holds,
    parsed,
    text_of,
    walk,
)
from crucible.values.parts import MAX_LITERAL, parts_of, unlabelled, without_labels

# An error has these in its tree only where they are not as usual.
USUALLY = {"args": "(str({}),)", "__cause__": "None", "filename": "None"}
PLAIN = (*ATOMS, Kind.LIST, Kind.TUPLE, Kind.DICT, Kind.PAIR, Kind.SET)


class Assertions:
    def __init__(self, writer: Writer, seen: Mapping[str, Wire], other: Mapping[str, Wire]) -> None:
        """`seen` and `other` hold both observations, by the expression for each value."""
        self.writer = writer
        self.holders = [_holders(each) for each in (seen, other)]

    def telling(self, expression: str, old: Wire, new: Wire) -> str:
        """What is true of `old` alone. It is as close to the whole value as is readable."""
        ours, theirs = bare(old), bare(new)
        if ours.kind == Kind.REF:
            return f"{expression} is {self.holders[0].get(ours.data, expression)}"
        if theirs.kind == Kind.REF:
            return f"{expression} is not {self.holders[1].get(theirs.data, expression)}"
        if _is_plain(ours) and not holds(theirs, Kind.REF):
            return self._equality(expression, ours, theirs)
        if ours.kind != theirs.kind or (
            ours.kind in (Kind.OBJECT, Kind.ERROR) and ours.data != theirs.data
        ):
            return self._kind(expression, ours)
        if ours.kind in (Kind.VALUE, Kind.CALL, Kind.NAME, Kind.REDUCED):
            return f"repr({expression}) == repr({self.writer.expression(ours)})"
        mine, others = dict(parts_of(expression, ours)), dict(parts_of(expression, theirs))
        if ours.kind == Kind.ERROR:
            if (said := f"str({expression})") in mine.keys() & others and mine[said] != others[
                said
            ]:
                return self.telling(said, mine[said], others[said])
            for name in sorted((fields(ours).keys() ^ fields(theirs)) & USUALLY.keys()):
                comparison = "!=" if name in fields(ours) else "=="
                return f"{expression}.{name} {comparison} {USUALLY[name].format(expression)}"
        if ours.kind in WITH_ATTRIBUTES and (lone := sorted(fields(ours).keys() ^ fields(theirs))):
            return f"{'' if lone[0] in fields(ours) else 'not '}hasattr({expression}, {lone[0]!r})"
        if len(mine) != len(others):
            return f"len({expression}) == {len(ours.children)}"
        for (inner, part), counterpart in zip(mine.items(), others.values(), strict=True):
            if unlabelled(part) != unlabelled(counterpart):
                return self.telling(inner, part, counterpart)
        raise Unwritable

    def _equality(self, expression: str, ours: Node, theirs: Node) -> str:
        text = self.writer.expression(without_labels(ours))
        if ours.kind in (Kind.NONE, Kind.BOOL):
            return f"{expression} is {text}"
        try:
            # `==` takes True for 1 and any order of a dict, and never holds for NaN.
            other = self.writer.expression(without_labels(theirs)) if _is_plain(theirs) else None
            value = ast.literal_eval(text)
            if (other and value != ast.literal_eval(other)) or theirs.kind in (
                Kind.RAISE,
                Kind.ABSENT,
            ):
                return f"{expression} == {text}"
        except ValueError:
            pass
        return f"repr({expression}) == repr({text})"

    def _kind(self, expression: str, node: Node) -> str:
        if node.kind in (Kind.OBJECT, Kind.ERROR):
            return f"type({expression}).__qualname__ == {short_name(node.data)!r}"
        if node.kind == Kind.RAISE:
            return f"isinstance({expression}, Raises)"
        if node.kind in (Kind.LIST, Kind.TUPLE, Kind.DICT, Kind.SET, Kind.FROZENSET, *ATOMS):
            return f"type({expression}) is {node.kind}"
        return f"repr({expression}) == repr({self.writer.expression(node)})"


def _holders(seen: Mapping[str, Wire]) -> dict[int, str]:
    """An expression for each object that is referred to again."""
    found, pending = {}, [(name, parsed(node)) for name, node in seen.items()]
    for expression, node in pending:
        if node.kind == Kind.LET:
            found[node.data] = expression
        pending += parts_of(expression, bare(node))
    return found


def _is_plain(node: Node) -> bool:
    plain = all(inner.kind in (*PLAIN, Kind.LET) for _, inner in walk(node))
    return plain and (node.kind in ATOMS or len(text_of(node)) < 3 * MAX_LITERAL)
