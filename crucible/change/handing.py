"""Whether a function or a class is put into the hands of a library."""

import ast
from collections.abc import Iterator

from crucible.change.classes import head
from crucible.change.code import Code
from crucible.change.toplevel import may_act
from crucible.change.tracing import PLAIN_METHODS
from ouroboros.syntax.names import Scope, last_name
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.trees import all_statements, running

INSPECTING = ("functools.singledispatch", "inspect.", "pydoc.", "xmlrpc.", "builtins.help")
ONLY_CALLING = {*PLAIN_METHODS, "add_argument", "set_defaults", "submit", "sub"}
ONLY_CALLING |= {"callback", "add_done_callback", "call_soon", "call_later", "run_in_executor"}


def libraries_given(code: Code, symbol: Symbol) -> Iterator[str]:
    """The calls that take it, or one of its inner functions, and may not be the project's own."""
    function = code.functions(symbol.path).get(symbol.qualname)
    inside = all_statements(function.node) if function else ()
    inner = {each.name for each in inside if isinstance(each, FunctionNode | ast.ClassDef)}
    if function:
        yield from _taking(code, symbol.path, function.node, inner - {symbol.name}, (ast.Name,))
    kinds = (ast.Attribute,) if symbol.owner.qualname else (ast.Name, ast.Attribute)
    for path in code.paths_with(symbol.name):
        yield from _taking(code, path, code.module(path), {symbol.name}, kinds, symbol)


def _taking(
    code: Code,
    path: str,
    root: ast.AST,
    names: set[str],
    kinds: tuple[type[ast.expr], ...],
    symbol: Symbol | None = None,
) -> Iterator[str]:
    for call in (each for each in running(root) if isinstance(each, ast.Call) and names):
        given = (*call.args, *(each.value for each in call.keywords))
        listed = (inner for each in given for inner in getattr(each, "elts", [each]))
        for node in (
            each for each in listed if isinstance(each, kinds) and last_name(each) in names
        ):
            if (not symbol or _may_mean(code, path, node, symbol)) and not is_own(code, path, call):
                yield ast.unparse(head(call))


def _may_mean(code: Code, path: str, node: ast.expr, symbol: Symbol) -> bool:
    if symbol.owner.qualname:
        function = code.definitions(symbol.path).get(symbol.qualname)
        return not (function and any("property" in each for each in function.decorators))
    spans = (each.node for each in code.functions(path).values())
    around = (f for f in spans if f.lineno <= node.lineno <= (f.end_lineno or 0))
    is_local = isinstance(node, ast.Name) and any(node.id in Scope(f).locals for f in around)
    return not is_local and symbol in code.candidates(path, node)


def is_own(code: Code, path: str, call: ast.expr) -> bool:
    """Whether it calls the project, or a part of Python that only calls or keeps what it gets."""
    callee = head(call)
    meant = code.candidates(path, callee)
    if outside := next((each.qualname for each in meant if not each.path), ""):
        return not may_act(outside) and not outside.startswith(INSPECTING)
    if any(code.is_class(each) or each.qualname in code.functions(each.path) for each in meant):
        return True
    if not isinstance(callee, ast.Attribute):
        return False
    if holder := code.resolve(path, callee.value):
        value = code.outline(holder.path).values.get(holder.qualname)
        is_made_outside = isinstance(value, ast.Call) and not is_own(code, holder.path, value)
        if is_made_outside or holder.qualname in code.functions(holder.path):
            return False
    return callee.attr in ONLY_CALLING or bool(code.paths_defining(callee.attr))
