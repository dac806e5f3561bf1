"""The order in which the parts of an expression are evaluated."""

import builtins
from collections.abc import Iterator

import libcst as cst

from forge.syntax.nodes import is_literal, is_name, tree
from forge.syntax.scope import Scope


def first_use(node: cst.BaseExpression, name: str, scope: Scope) -> cst.BaseExpression | None:
    """The name's node, if it is always evaluated, and only after parts that nothing can affect."""
    for part in _in_order(node, scope):
        if is_name(part, name):
            return part
        if part is None:
            break
    return None


def _in_order(node: cst.BaseExpression, scope: Scope) -> Iterator[cst.BaseExpression | None]:
    """The steady parts, and None from the first step that could have or see an effect."""
    parts: list[cst.BaseExpression] = []
    match node:
        case cst.Name(name):
            yield node if scope.is_steady(name) else None
            return
        case _ if is_literal(node) or _is_steady_method(node, scope):
            yield getattr(node, "value", node) if isinstance(node, cst.Attribute) else node
            return
        case cst.Call(function, arguments):
            # Starred arguments are unpacked as they come, and keywords wait for them.
            starred = any(argument.star for argument in arguments)
            parts = [function] if starred else [function, *(arg.value for arg in arguments)]
        case cst.Subscript(owner, [cst.SubscriptElement(cst.Index(index, None))]):
            parts = [owner, index]
        case cst.Attribute(first) | cst.Subscript(first) | cst.BooleanOperation(first):
            parts = [first]
        case cst.UnaryOperation(_, first) | cst.IfExp(first):
            parts = [first]
        case cst.BinaryOperation(left, _, right):
            parts = [left, right]
        case cst.Comparison(left, [cst.ComparisonTarget(_, right), *_]):
            parts = [left, right]
        case cst.Tuple(items) | cst.List(items) if all(isinstance(i, cst.Element) for i in items):
            parts = [item.value for item in items]
        case cst.ListComp(for_in=loop) | cst.SetComp(for_in=loop) | cst.GeneratorExp(for_in=loop):
            parts = [loop.iter]
    for part in parts:
        yield from _in_order(part, scope)
    yield None


def _is_steady_method(node: cst.BaseExpression, scope: Scope) -> bool:
    """A method that is sure to exist: of a builtin type, or one that this class defines."""
    if not isinstance(node, cst.Attribute):
        return False
    owner, method = node.value, node.attr.value
    if is_name(owner, "self") or is_name(owner, "cls"):
        return method in scope.module.methods
    steady = is_literal(owner) or (isinstance(owner, cst.Name) and scope.is_steady(owner.value))
    return steady and hasattr(getattr(builtins, scope.type_of(tree(owner)) or "None"), method)
