"""Small, plausible slips in a function, of the kinds that rewrites by people and models have."""

import ast
import copy
from collections.abc import Iterator

NAMES = {
    "lower": "casefold",
    "upper": "title",
    "strip": "rstrip",
    "rstrip": "strip",
    "lstrip": "strip",
    "match": "search",
    "fullmatch": "match",
    "search": "match",
    "split": "rsplit",
    "rsplit": "split",
    "partition": "rpartition",
    "find": "rfind",
    "isdigit": "isnumeric",
    "startswith": "__contains__",
    "endswith": "__contains__",
    "int": "round",
    "round": "int",
    "floor": "trunc",
    "any": "all",
    "sorted": "list",
}
OPERATORS = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
# These copy or tidy their one operand, and look as if they could go.
NEEDLESS = {"list", "dict", "tuple", "copy", "abs", "int", "float", "str", "bool"}
NEEDLESS |= {"strip", "rstrip", "lstrip", "lower", "upper"}
SIMPLE = (ast.Assign, ast.AugAssign, ast.Expr, ast.If)


def slips(function: ast.FunctionDef) -> Iterator[tuple[str, int, ast.FunctionDef]]:
    """Each with its kind and its line."""
    for index, node in enumerate(ast.walk(function)):
        for kind, other in _others(node):
            changed = copy.deepcopy(function)
            original = list(ast.walk(changed))[index]
            original.__class__, original.__dict__ = type(other), dict(vars(other))
            yield kind, getattr(node, "lineno", 0), ast.fix_missing_locations(changed)


def _others(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    match node:
        case ast.Call(ast.Attribute(value, name), args, keywords):
            if name in NAMES:
                yield "near-synonym", ast.Call(ast.Attribute(value, NAMES[name]), args, keywords)
            if name in NEEDLESS:
                yield "dropped copy or conversion", value
        case ast.Call(ast.Name("isinstance"), [value, ast.Name() as kind]):
            exact = ast.Call(ast.Name("type"), [value], [])
            yield "near-synonym", ast.Compare(exact, [ast.Is()], [kind])
        case ast.Call(ast.Name(name), [operand], []):
            if name in NAMES:
                yield "near-synonym", ast.Call(ast.Name(NAMES[name]), [operand], [])
            if name in NEEDLESS:
                yield "dropped copy or conversion", operand
        case ast.Compare(left, [ast.Is()], [ast.Constant(None)]):
            yield "near-synonym", ast.UnaryOp(ast.Not(), left)
        case ast.Compare(left, [ast.IsNot()], [ast.Constant(None)]):
            yield "near-synonym", left
        case ast.Compare(left, operators, others):
            for at, operator in enumerate(operators):
                if other := OPERATORS.get(type(operator)):
                    changed = [*operators[:at], other(), *operators[at + 1 :]]
                    yield "near-synonym", ast.Compare(left, changed, others)
        case ast.BinOp(left, ast.FloorDiv(), right):
            quotient = ast.BinOp(left, ast.Div(), right)
            yield "near-synonym", ast.Call(ast.Name("int"), [quotient], [])
        case ast.BoolOp(operator, values):
            for at in range(len(values)):
                rest = [*values[:at], *values[at + 1 :]]
                yield "dropped guard", ast.BoolOp(operator, rest) if rest[1:] else rest[0]
        case ast.If(body=[ast.Return() | ast.Raise() | ast.Continue()], orelse=[]):
            yield "dropped guard", ast.Pass()
        case ast.ExceptHandler(ast.expr(), name, body):
            yield "widened handler", ast.ExceptHandler(ast.Name("Exception"), name, body)
    block = getattr(node, "body", None)
    for at in range(len(block) - 1) if isinstance(block, list) else ():
        if isinstance(block[at], SIMPLE) and isinstance(block[at + 1], SIMPLE):
            other = copy.copy(node)
            other.body = [*block[:at], block[at + 1], block[at], *block[at + 2 :]]
            yield "reordered steps", other
