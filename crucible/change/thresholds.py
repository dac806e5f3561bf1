"""Comparisons of the same quantities, with the line between yes and no drawn in another place.

`size < limit - 1` and `size < limit` agree on every call but those at the very edge. So each needs
a compared call in which its two sides are equal. One that is only turned around needs none.
"""

import ast
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from crucible.change.swaps import Span, span_of
from ouroboros.syntax.names import last_name
from ouroboros.syntax.statements import Statement
from ouroboros.syntax.trees import header_only, running

ANY_NUMBER = "#"
Values = Mapping[str, ast.expr]
"""Of the constants that changed."""


class _Cut(NamedTuple):
    """The `a < b` that a comparison is, or is the opposite of."""

    a: str
    b: str
    quantities: frozenset[str]


def moved_thresholds(
    own: Sequence[Statement], theirs: Sequence[Statement], values: Values, their_values: Values
) -> set[Span]:
    ours, others = _orderings(own, values), _orderings(theirs, their_values)
    rivals = {cut.quantities for cut in others.values() if cut not in ours.values()}
    lone = (node for node, cut in ours.items() if cut not in others.values())
    return {span_of(node) for node in lone if ours[node].quantities in rivals}


def _orderings(listed: Sequence[Statement], values: Values) -> dict[ast.Compare, _Cut]:
    found = {}
    for node in (node for each in listed for node in running(header_only(each.node))):
        match node:
            case ast.Compare(a, [ast.Lt() | ast.GtE()], [b]) | ast.Compare(
                b, [ast.Gt() | ast.LtE()], [a]
            ):
                a, b = (values.get(last_name(each), each) for each in (a, b))
                found[node] = _Cut(
                    ast.unparse(a), ast.unparse(b), frozenset(map(_quantity, (a, b)))
                )
    return found


def _quantity(node: ast.expr) -> str:
    """Without the numbers that are added to it."""
    match node:
        case ast.Constant(int() | float()) | ast.UnaryOp(ast.USub(), ast.Constant()):
            return ANY_NUMBER
        case ast.BinOp(rest, ast.Add() | ast.Sub(), ast.Constant(int() | float())):
            return _quantity(rest)
        case ast.BinOp(left, _, right) if _quantity(left) == _quantity(right) == ANY_NUMBER:
            return ANY_NUMBER
    return ast.unparse(node)
