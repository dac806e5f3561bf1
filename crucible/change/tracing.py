"""Routing a function's calls, stores, `with` blocks and awaits through the probe's trace.

The probe decides as they run which of them leave for foreign code (probe/observe/trace.py). An
operation may also leave through a helper that did not change, so the helpers that can be reached
by name, and that may have such an operation, are traced as well.
"""

import ast
import builtins
import collections
import datetime
import decimal
import logging
import math
import pathlib
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from crucible.change.code import Code, Definition
from ouroboros.syntax.names import dotted
from ouroboros.syntax.source import FunctionNode
from probe.values.roles import Role, role_of

# Calls to these are never foreign, and are too frequent to be looked at.
PLAIN_BUILTINS = vars(builtins).keys() - {"open", "print", "setattr", "delattr"}
PLAIN_TYPES = (
    *(str, bytes, int, float, list, dict, set, collections.deque, re.Pattern, re.Match),
    *(datetime.datetime, datetime.timedelta, decimal.Decimal, pathlib.Path, logging.Logger),
)
PLAIN_METHODS = {name for kind in PLAIN_TYPES for name in dir(kind)}
# Following names further would soon take in the whole project.
HELPER_DEPTH, MAX_HELPERS = 3, 150
MAX_SHOWN = 100


def traced(function: FunctionNode, original: FunctionNode) -> None:
    """Edit a copy of `original`, which may have been marked or mutated, in place."""
    tracer = _Tracer(original)
    function.body = [tracer.visit(statement) for statement in function.body]


def traced_text(operation: ast.AST) -> str:
    """What an operation is called in a trace."""
    text = " ".join(ast.unparse(operation).split())
    return text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}..."


def helpers_to_trace(
    codes: Sequence[Code], changed: Sequence[Sequence[Definition]]
) -> list[list[Definition]]:
    """For each version. What one of them reaches is traced in both."""
    keys = {
        helper.key
        for code, own in zip(codes, changed, strict=True)
        for helper in islice(reached(code, own, HELPER_DEPTH), MAX_HELPERS)
        if _may_leave(code, helper)
    }
    keys -= {each.key for own in changed for each in own}
    return [
        [found for path, name in sorted(keys) if (found := code.definitions(path).get(name))]
        for code in codes
    ]


def reached(
    code: Code, start: Iterable[Definition], depth: float = math.inf
) -> Iterator[Definition]:
    """The functions that these may lead to by name, the nearest first."""
    found, level = set[Definition](), [*start]
    while level and (depth := depth - 1) >= 0:
        names = sorted({word.lstrip(".") for each in level for word in each.mentions})
        level = [each for name in names for each in _named(code, name) if each not in found]
        found.update(level)
        yield from level


def _named(code: Code, name: str) -> Iterator[Definition]:
    """A class's name stands for its constructor, and for what a `with` calls."""
    for path in sorted(code.paths_defining(name)):
        for qualname, definition in code.definitions(path).items():
            owner, _, own = qualname.rpartition(".")
            if own == name or (owner == name and own in ("__init__", "__enter__", "__exit__")):
                yield definition


def _may_leave(code: Code, helper: Definition) -> bool:
    origins = code.outline(helper.path).origins
    for node in ast.walk(helper.node):
        if isinstance(node, ast.With | ast.AsyncWith | ast.Import):
            return True
        if not isinstance(node, ast.Call):
            continue
        if (name := dotted(node.func, origins)) and not code.is_ours(name):
            module, _, function = name.rpartition(".")
            if module == "os" or role_of(module, function) is not Role.KNOWN:
                return True
        elif isinstance(node.func, ast.Attribute):
            method = node.func.attr
            if method not in PLAIN_METHODS and not code.paths_defining(method):
                return True
    return False


class _Tracer(ast.NodeTransformer):
    def __init__(self, original: FunctionNode) -> None:
        self.written = {_place(node): node for node in ast.walk(original)}
        stored = (n for n in ast.walk(original) if isinstance(getattr(n, "ctx", None), ast.Store))
        parameters = (n.arg for n in ast.walk(original) if isinstance(n, ast.arg))
        self.plain = PLAIN_BUILTINS - {*(getattr(n, "id", "") for n in stored), *parameters}
        self.unused: ast.AST | None = None

    def _through(self, method: str, node: ast.AST, *args: ast.expr) -> ast.Call:
        """The operation goes by its text as the user wrote it, without marks."""
        shown = ast.Constant(traced_text(self.written.get(_place(node), node)))
        return ast.Call(ast.Attribute(ast.Name("__trace__"), method), [shown, *args], [])

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        self.unused = node.value
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        is_used = node is not self.unused
        self.generic_visit(node)
        match node.func:
            case ast.Name(name) if name in self.plain:
                return node
            case ast.Attribute(ast.Name("__marks__") | ast.Constant()):
                return node
        call = self._through("call", node, ast.Constant(is_used), node.func, *node.args)
        call.keywords = node.keywords
        return ast.Call(call, [], [])

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        is_own = isinstance(node.value, ast.Name) and node.value.id == "self"
        if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) and not is_own:
            node.value = self._through("target", node, node.value)
        return node

    visit_Subscript = visit_Attribute

    def visit_With(self, node: ast.With | ast.AsyncWith) -> ast.stmt:
        written = self.written.get(_place(node), node)
        self.generic_visit(node)
        for item, source in zip(node.items, getattr(written, "items", ()), strict=False):
            item.context_expr = self._through("manager", source.context_expr, item.context_expr)
        return node

    visit_AsyncWith = visit_With

    def visit_Await(self, node: ast.Await) -> ast.expr:
        node.value = self._through("awaited", node, self.visit(node.value))
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        node.target, node.value = self.visit(node.target), node.value and self.visit(node.value)
        return node

    def _left_alone(self, node: Any) -> Any:
        return node

    # A t-string hands on the text of its fields, and an annotation may be read as text.
    visit_TemplateStr = visit_arg = _left_alone


def _place(node: ast.AST) -> tuple[object, ...]:
    """Finds a node again in a copy."""
    names = ("lineno", "col_offset", "end_lineno", "end_col_offset")
    return type(node), *(getattr(node, name, None) for name in names)
