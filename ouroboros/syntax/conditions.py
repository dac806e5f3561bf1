"""The conditions under which a statement stands, however the `if`s around it are arranged."""

import ast
import builtins
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ouroboros.syntax.source import JUMPS
from ouroboros.syntax.trees import Header

OPPOSITES: dict[type, ast.cmpop] = {ast.IsNot: ast.Is(), ast.NotIn: ast.In(), ast.NotEq: ast.Eq()}


@dataclass(frozen=True)
class Condition:
    text: str
    truth: bool
    names: frozenset[str]
    not_all: frozenset["Condition"] = frozenset()
    """If it says that these do not all hold."""


Conditions = frozenset[Condition]
"""All of them hold."""


def holding(test: ast.expr, truth: bool) -> Conditions:
    """What is known once a test has come out this way."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return holding(operand, not truth)
        case ast.BoolOp(operator, values) if isinstance(operator, ast.And) == truth:
            return frozenset(each for value in values for each in holding(value, truth))
        case ast.BoolOp():
            return _not_all(holding(test, not truth))
        case ast.Compare(left, [comparison], right) if type(comparison) in OPPOSITES:
            return holding(ast.Compare(left, [OPPOSITES[type(comparison)]], right), not truth)
    names = {node.id for node in ast.walk(test) if isinstance(node, ast.Name)} - {*vars(builtins)}
    return frozenset([Condition(ast.unparse(test), truth, frozenset(names))])


def after(node: ast.If, known: Conditions) -> Conditions:
    """What is known if the code goes on past an `if`: it took none of the ways out."""
    for way in _ways_out([node]):
        known |= _not_all(way - known)
    return known


def _ways_out(block: Sequence[Header]) -> Iterator[Conditions]:
    if any(isinstance(node, JUMPS) for node in block):
        yield frozenset()
        return
    for node in (each for each in block if isinstance(each, ast.If)):
        for truth, branch in ((True, node.body), (False, node.orelse)):
            yield from (holding(node.test, truth) | way for way in _ways_out(branch))


def _not_all(conditions: Conditions) -> Conditions:
    if len(conditions) == 1 and (parts := next(iter(conditions)).not_all):
        return parts
    if len(conditions) < 2:
        return frozenset(Condition(each.text, not each.truth, each.names) for each in conditions)
    text = " and ".join(sorted(f"({c.text})" if c.truth else f"not ({c.text})" for c in conditions))
    names = frozenset(name for each in conditions for name in each.names)
    return frozenset([Condition(text, False, names, conditions)])
