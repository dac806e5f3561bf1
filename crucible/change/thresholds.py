"""Comparisons of the same quantities, with the line between yes and no drawn in another place.

`size < limit - 1` and `size < limit` agree on every call but those at the very edge. So each needs
a compared call in which its two sides are equal. One that is only turned around needs none.
"""

import ast
from collections.abc import Sequence

from crucible.change.swaps import Span, span_of
from ouroboros.syntax.statements import Statement
from ouroboros.syntax.trees import header_only, running

ANY_NUMBER = "#"


def moved_thresholds(own: Sequence[Statement], theirs: Sequence[Statement]) -> set[Span]:
    ours, others = _orderings(own), _orderings(theirs)
    rivals = {_quantities(node) for node, cut in others.items() if cut not in ours.values()}
    lone = (node for node, cut in ours.items() if cut not in others.values())
    return {span_of(node) for node in lone if _quantities(node) in rivals}


def _orderings(listed: Sequence[Statement]) -> dict[ast.Compare, tuple[str, str]]:
    """Each with the `a` and `b` of the `a < b` that it is, or is the opposite of."""
    found = {}
    for node in (node for each in listed for node in running(header_only(each.node))):
        match node:
            case ast.Compare(a, [ast.Lt() | ast.GtE()], [b]) | ast.Compare(
                b, [ast.Gt() | ast.LtE()], [a]
            ):
                found[node] = ast.unparse(a), ast.unparse(b)
    return found


def _quantities(node: ast.Compare) -> frozenset[str]:
    return frozenset(map(_quantity, (node.left, *node.comparators)))


def _quantity(node: ast.expr) -> str:
    """Without the numbers that are added to it."""
    match node:
        case ast.Constant(int() | float()) | ast.UnaryOp(ast.USub(), ast.Constant()):
            return ANY_NUMBER
        case ast.BinOp(rest, ast.Add() | ast.Sub(), ast.Constant(int() | float())):
            return _quantity(rest)
    return ast.unparse(node)
