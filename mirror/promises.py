"""What a function's body promises: the exceptions that it raises, and its invariants."""

import ast
from collections.abc import Iterator, Sequence

from ouroboros import source

CATCH_ALL = {"Exception", "BaseException"}


def raised(body: Sequence[ast.AST], handling: frozenset[str] = frozenset()) -> set[str]:
    """What its `raise` statements let out. `handling` is what a bare `raise` would raise."""
    found = set[str]()
    for node in body:
        if isinstance(node, ast.Raise):
            found |= {_exception(node.exc)} if node.exc else handling
        elif isinstance(node, ast.Try | ast.TryStar):
            caught = {name for handler in node.handlers for name in _caught(handler)}
            if not caught & CATCH_ALL:
                found |= raised(node.body, handling) - caught
            found |= raised(node.orelse + node.finalbody, handling)
            for handler in node.handlers:
                found |= raised(handler.body, _caught(handler))
        elif not isinstance(node, source.FunctionNode | ast.ClassDef):
            for field in ("body", "cases", "orelse"):
                found |= raised(getattr(node, field, ()), handling)
    return found


def invariants(body: Sequence[ast.stmt]) -> Iterator[str]:
    """From the asserts and guard clauses that stand under no other condition."""
    for node in body:
        match node:
            case ast.Assert(test):
                yield f"asserts {ast.unparse(test)}"
            case ast.If(test, [*before, ast.Raise(ast.expr() as error)], otherwise) if all(
                isinstance(each, ast.Assign | ast.Expr) for each in before
            ):
                yield f"raises {_exception(error)} if {ast.unparse(test)}"
                yield from invariants(otherwise)


def _caught(handler: ast.ExceptHandler) -> frozenset[str]:
    if handler.type is None:
        return frozenset({"BaseException"})
    listed = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
    return frozenset(map(_exception, listed))


def _exception(node: ast.expr) -> str:
    """A variable or a factory could give any class, so only the name of one is believed."""
    match node.func if isinstance(node, ast.Call) else node:
        case ast.Name(name) | ast.Attribute(attr=name) if name.lstrip("_")[:1].isupper():
            return name
    return "unknown"
