"""The outcomes of conditions that the conditions just before them rule out.

In `if n < 60: return ...` followed by `if n >= 60:`, the second is never false, and no input can
be asked to show that it is. The conditions on the way to a test are kept as long as nothing but
further conditions has run since. Each comparison of a value with a number is then tried at and
between all such numbers, and each other part both ways. An outcome that none of that gives is
ruled out. This takes it that reading a value twice in a row gives the same, as the prover does not.
"""

import ast
import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise, product
from math import prod

from crucible.change.swaps import Span, span_of
from ouroboros.syntax.names import spelling
from ouroboros.syntax.source import ends_in_jump
from ouroboros.syntax.trees import BLOCKS

Fact = tuple[ast.expr, bool]
World = Mapping[str, float]
"""A number for each value that is compared, and 0 or 1 for each other part of a condition."""
MOST_WORLDS = 4000
COMPARISONS = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


def ruled_out(block: Sequence[ast.AST], known: Sequence[Fact] = ()) -> Iterator[tuple[Span, bool]]:
    for node in block:
        if isinstance(node, ast.If) and _only_reads(node.test):
            yield from _of_test(node.test, known)
            yield from ruled_out(node.body, [*known, (node.test, True)])
            yield from ruled_out(node.orelse, [*known, (node.test, False)])
            is_a_way_out = ends_in_jump(node.body) and not node.orelse
            known = [*known, (node.test, False)] if is_a_way_out else []
        else:
            known = []
            for name in BLOCKS:
                if isinstance(inner := getattr(node, name, None), list):
                    yield from ruled_out(inner)


def _only_reads(test: ast.expr) -> bool:
    acting = (ast.Call, ast.NamedExpr, ast.Await, ast.Yield, ast.YieldFrom)
    return not any(isinstance(node, acting) for node in ast.walk(test))


def _of_test(test: ast.expr, known: Sequence[Fact]) -> Iterator[tuple[Span, bool]]:
    choices = defaultdict[str, set[float]](set)
    for condition in (test, *(each for each, _ in known)):
        _collect(condition, choices)
    values = [_around(each) for each in choices.values()]
    if prod(map(len, values)) <= MOST_WORLDS:
        worlds = (dict(zip(choices, each, strict=True)) for each in product(*values))
        possible = [w for w in worlds if all(_holds(fact, w) == truth for fact, truth in known)]
        yield from _never(test, possible)


def _never(test: ast.expr, worlds: Sequence[World]) -> Iterator[tuple[Span, bool]]:
    """For it and for its parts, in the worlds in which it is asked."""
    outcomes = {_holds(test, world) for world in worlds}
    if len(outcomes) == 1:
        yield span_of(test), not outcomes.pop()
    if isinstance(test, ast.BoolOp):
        for part in test.values:
            yield from _never(part, worlds)
            worlds = [w for w in worlds if _holds(part, w) == isinstance(test.op, ast.And)]


def _collect(test: ast.expr, choices: dict[str, set[float]]) -> None:
    if isinstance(test, ast.BoolOp) or (isinstance(test, ast.UnaryOp) and type(test.op) is ast.Not):
        for part in getattr(test, "values", None) or [getattr(test, "operand", test)]:
            _collect(part, choices)
    elif compared := _compared(test):
        name, sides = compared
        choices[name].update(each for each in sides if each is not None)
    else:
        choices[f"({ast.unparse(test)})"] = set()


def _around(numbers: set[float]) -> list[float]:
    if not (ordered := sorted(numbers)):
        return [0, 1]
    return [ordered[0] - 1, *ordered, *((a + b) / 2 for a, b in pairwise(ordered)), ordered[-1] + 1]


def _holds(test: ast.expr, world: World) -> bool:
    match test:
        case ast.BoolOp(ast.And(), parts):
            return all(_holds(part, world) for part in parts)
        case ast.BoolOp(_, parts):
            return any(_holds(part, world) for part in parts)
        case ast.UnaryOp(ast.Not(), operand):
            return not _holds(operand, world)
        case ast.Compare(_, operators) if compared := _compared(test):
            sides = pairwise(world[compared[0]] if each is None else each for each in compared[1])
            return all(
                COMPARISONS[type(o)](*pair) for o, pair in zip(operators, sides, strict=True)
            )
    return bool(world[f"({ast.unparse(test)})"])


def _compared(test: ast.expr) -> tuple[str, list[float | None]] | None:
    """The one value that it compares with numbers, and its sides, with None for that value."""
    if not isinstance(test, ast.Compare) or any(type(o) not in COMPARISONS for o in test.ops):
        return None
    sides = [test.left, *test.comparators]
    numbers = [*map(_number, sides)]
    names = {spelling(side) for side, n in zip(sides, numbers, strict=True) if n is None}
    return (names.pop(), numbers) if len(names) == 1 and all(names) else None


def _number(node: ast.expr) -> float | None:
    match node:
        case ast.BinOp(left, ast.Mult(), right):
            one, other = _number(left), _number(right)
            return None if one is None or other is None else one * other
    with suppress(ValueError, TypeError):
        if type(value := ast.literal_eval(node)) in (int, float) and abs(value) < 2**50:
            return float(value)
    return None
