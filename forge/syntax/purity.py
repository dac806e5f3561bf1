"""What a statement reads and writes, and in which order."""

import ast
from collections.abc import Sequence

from forge.syntax.blocks import jumps_out
from forge.syntax.nodes import Piece, walk
from forge.syntax.scope import COMPREHENSIONS, Scope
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


def always_sets(block: Sequence[ast.AST], name: str) -> bool:
    """Whether a name is set on every path that reaches the end of a block."""
    for statement in block:
        match statement:
            case ast.Assign(targets) if any(name in _set_by(target) for target in targets):
                return True
            case ast.AnnAssign(ast.Name(target), value=ast.expr()) if target == name:
                return True
            case ast.If(_, then, orelse) if always_sets(then, name) and always_sets(orelse, name):
                return True
            case ast.Raise() | ast.Return() | ast.Continue() | ast.Break():
                return True
    return False


def reads_first(block: Sequence[ast.AST], name: str) -> bool:
    """Whether a block may read the value that a name had before it."""
    for statement in block:
        match statement:
            case ast.If(test, then, orelse) | ast.While(test, then, orelse):
                reads = mentions(test, name) or reads_first(then, name) or reads_first(orelse, name)
            case ast.For(target, iterable, body, orelse):
                inside = name not in _set_by(target) and reads_first([target, *body], name)
                reads = inside or mentions(iterable, name) or reads_first(orelse, name)
            case ast.Assign(targets, value) if all(map(_set_by, targets)):
                reads = _reads(value, name)
            case _:
                reads = _reads(statement, name)
        if reads or always_sets([statement], name):
            return reads
    return False


def _reads(node: ast.AST, name: str) -> bool:
    if isinstance(node, COMPREHENSIONS) and name in _set_by(node.generators[0].target):
        return _reads(node.generators[0].iter, name)
    children = ast.iter_child_nodes(node)
    return getattr(node, "id", None) == name or any(_reads(child, name) for child in children)


def _set_by(target: ast.AST) -> set[str]:
    """Empty unless the target is made of bare names."""
    parts = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
    found = [part.id for part in parts if isinstance(part, ast.Name)]
    return set(found) if len(found) == len(parts) else set()


def mentions(node: ast.AST, name: str) -> bool:
    return any(name in (getattr(part, "id", None), bound_by(part)) for part in ast.walk(node))
