"""Whether a block of statements sets a local variable before it reads it."""

import ast
from collections.abc import Sequence

from ouroboros.syntax.names import Comprehension, bound_by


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
            case ast.AnnAssign(ast.Name(), _, value):
                reads = value is not None and _reads(value, name)
            case ast.With(items, body):
                given = (item.optional_vars for item in items if item.optional_vars)
                inside = not any(name in _set_by(each) for each in given) and reads_first(
                    body, name
                )
                reads = inside or any(_reads(item.context_expr, name) for item in items)
            case _:
                reads = _reads(statement, name)
        if reads or always_sets([statement], name):
            return reads
    return False


def _reads(node: ast.AST, name: str) -> bool:
    if isinstance(node, Comprehension | ast.GeneratorExp) and name in _set_by(
        node.generators[0].target
    ):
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
