"""What a statement reads and writes, and in which order."""

import ast
from collections.abc import Sequence

from forge.syntax.blocks import jumps_out
from forge.syntax.nodes import Piece, walk
from forge.syntax.scope import Scope
from ouroboros.syntax.assignments import mentions
from ouroboros.syntax.names import bound_by

IMMUTABLE = ("bool", "int", "float", "str", "bytes")


def stored(piece: Piece) -> set[str]:
    return {name for node in walk(piece) if (name := bound_by(node))}


def is_inert_test(test: ast.AST, scope: Scope) -> bool:
    """Whether a condition has no effect, and only an assignment here can change its answer."""

    def is_local(node: ast.AST) -> bool:
        return isinstance(node, ast.Constant) or (
            isinstance(node, ast.Name) and (scope.is_private(node.id) or scope.is_fixed(node.id))
        )

    match test:
        case ast.BoolOp(_, values):
            return all(is_inert_test(value, scope) for value in values)
        case ast.UnaryOp(ast.Not(), inner):
            return is_inert_test(inner, scope)
        case ast.Compare(left, [ast.Is() | ast.IsNot()], [right]):
            return is_local(left) and is_local(right)
        case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
            return is_inert_test(left, scope) and is_inert_test(right, scope)
    return is_local(test) and scope.type_of(test) in IMMUTABLE


def overwrites(block: Sequence[ast.stmt], name: str) -> bool:
    """Whether every path sets a name, or leaves the function, before it reads it."""
    for statement in block:
        match statement:
            case ast.Assign([ast.Name(target)], value) if target == name:
                return not mentions(value, name)
            case ast.Return() | ast.Raise():
                return not mentions(statement, name)
            case ast.If(test, then, orelse) if not mentions(test, name):
                if overwrites(then, name) and overwrites(orelse, name):
                    return True
        if mentions(statement, name) or jumps_out([statement], ast.Break, ast.Continue):
            return False
    return False
