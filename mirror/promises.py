"""What a function's body promises: the exceptions that it raises, and its invariants."""

import ast
from collections.abc import Iterator, Sequence

from ouroboros.syntax import source

CATCH_ALL = {"Exception", "BaseException"}


def raised(body: Sequence[ast.AST], handling: frozenset[str] = frozenset()) -> set[str]:
    """What its `raise` statements let out. `handling` is what a bare `raise` would raise."""
    found = set[str]()
    for node in body:
        if isinstance(node, ast.Raise):
            found |= {_exception(node.exc)} if node.exc else handling
        elif isinstance(node, ast.Try | ast.TryStar):
            found |= _raised_by_try(node, handling)
        elif not isinstance(node, source.FunctionNode | ast.ClassDef):
            for field in ("body", "cases", "orelse"):
                found |= raised(getattr(node, field, ()), handling)
    return found


def _raised_by_try(node: ast.Try | ast.TryStar, handling: frozenset[str]) -> set[str]:
    caught = {name for handler in node.handlers for name in _caught(handler)}
    found = set() if caught & CATCH_ALL else raised(node.body, handling) - caught
    found |= raised(node.orelse + node.finalbody, handling)
    for handler in node.handlers:
        found |= raised(handler.body, _caught(handler))
    return found


def invariants(body: Sequence[ast.stmt]) -> Iterator[str]:
    """From the asserts and guard clauses that stand under no other condition.

    A guard only "may raise" once the function could have returned or changed what is tested.
    """
    for index, node in enumerate(body):
        if isinstance(node, ast.Assert):
            yield f"asserts {ast.unparse(node.test)}"
        for test, error in _guards(node):
            verb = "raises" if _holds_on_entry(test, body[:index]) else "may raise"
            yield f"{verb} {_exception(error)} if {ast.unparse(test)}"


def _guards(node: ast.stmt) -> Iterator[tuple[ast.expr, ast.expr]]:
    match node:
        case ast.If(test, [*before, ast.Raise(ast.expr() as error)], otherwise):
            if all(isinstance(each, ast.Assign | ast.Expr) for each in before):
                yield test, error
                yield from _guards(otherwise[0]) if otherwise else ()


def _holds_on_entry(test: ast.expr, earlier: Sequence[ast.stmt]) -> bool:
    tested = set(map(_variable, ast.walk(test)))
    return not any(
        isinstance(node, ast.Return)
        or (isinstance(getattr(node, "ctx", None), ast.Store) and _variable(node) in tested - {""})
        for statement in earlier
        for node in ast.walk(statement)
    )


def _variable(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")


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
