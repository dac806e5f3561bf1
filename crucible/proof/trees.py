"""Walking and comparing whole modules. `ast.walk` and `ast.dump` would take most of a proof."""

import ast
import functools
from collections.abc import Iterator
from typing import Any

LEAVES = frozenset({"ctx", "op", "ops", "id", "attr", "arg", "name", "kind", "type_comment"})
BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


@functools.cache
def _branches(kind: type) -> tuple[str, ...]:
    fields = () if kind is ast.Constant else getattr(kind, "_fields", ())
    return tuple(field for field in fields if field not in LEAVES or kind.__name__ == "TypeAlias")


def walk(node: ast.AST, stop: tuple[type, ...] = ()) -> list[Any]:
    """Every node but the operators, and a few strings. It does not look into those of `stop`."""
    found: list[Any] = [node]
    for each in found:
        if type(each) not in stop:
            for field in _branches(type(each)):  # type: ignore[arg-type]
                child = getattr(each, field, None)
                if type(child) is list:
                    found += child
                elif child is not None:
                    found.append(child)
    return found


def statements(parent: ast.AST) -> Iterator[ast.AST]:
    """At any depth, without the cost of visiting expressions."""
    found = [parent]
    for node in found:
        if "body" in node._fields or "cases" in node._fields:
            for field in BLOCKS:
                found += getattr(node, field, ())
    return iter(found)


def same(a: Any, b: Any) -> bool:
    """Whether two trees, or lists of them, differ in nothing but their positions."""
    pairs = [(a, b)]
    for x, y in pairs:
        kind = type(x)
        if kind is not type(y):
            return False
        if kind is ast.Name:
            if x.id != y.id:  # its context follows from its place
                return False
        elif kind is list:
            if len(x) != len(y):
                return False
            pairs += zip(x, y, strict=True)
        elif isinstance(x, ast.AST):
            for field in x._fields:
                ours, theirs = getattr(x, field, None), getattr(y, field, None)
                if ours is not theirs:
                    pairs.append((ours, theirs))
        elif x != y or (kind in (float, complex, tuple) and repr(x) != repr(y)):
            return False
    return True
