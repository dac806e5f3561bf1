"""Restating syntax that is newer than our interpreter, so that `ast` can read it."""

import ast
from typing import Any

import libcst as cst

from mirror.facts import TYPE_PARAMETERS
from ouroboros.syntax import source

_code = cst.Module([]).code_for_node


def lowered(code: bytes) -> ast.Module | None:
    """None if the source is no Python that LibCST knows. Statements keep their lines."""
    try:
        lowering = _Lowering()
        tree = source.parse(cst.parse_module(code).visit(lowering).code)
    except (cst.ParserSyntaxError, cst.CSTValidationError, source.Unreadable):
        return None
    except (SyntaxError, UnicodeError, LookupError):  # the encoding
        return None
    functions = (node for node in ast.walk(tree) if isinstance(node, source.FunctionNode))
    in_order = sorted(functions, key=lambda node: node.lineno)
    for node, parameters in zip(in_order, lowering.type_parameters, strict=True):
        if parameters:
            marker = source.tree_of(f"{TYPE_PARAMETERS}({parameters!r})", "eval").body
            node.decorator_list.append(ast.copy_location(marker, node))
    return tree


class _Lowering(cst.CSTTransformer):
    def __init__(self) -> None:
        self.type_parameters: list[str] = []

    def visit_FunctionDef(self, node: cst.FunctionDef) -> None:
        parameters = _code(node.type_parameters) if node.type_parameters else ""
        self.type_parameters.append(" ".join(parameters.split()))

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        node = updated_node
        if isinstance(node, cst.FunctionDef | cst.ClassDef):
            return node.with_changes(type_parameters=None)
        if isinstance(node, cst.TypeAlias):
            return cst.Assign([cst.AssignTarget(node.name)], node.value, node.semicolon)
        if isinstance(node, cst.ExceptHandler | cst.ExceptStarHandler):
            bare = isinstance(node.type, cst.Tuple) and not node.type.lpar
            return node.with_changes(type=_enclosed(node.type)) if bare else node
        if isinstance(node, cst.ConcatenatedString | cst.FormattedString | cst.TemplatedString):
            return _string(node)
        if isinstance(node, cst.LazyImport):
            return cst.Import(node.names, node.semicolon)
        if isinstance(node, cst.LazyImportFrom):
            kept = ("module", "names", "relative", "lpar", "rpar", "semicolon")
            return cst.ImportFrom(**{field: getattr(node, field) for field in kept})
        return node

    def visit_ConcatenatedString(self, node: cst.ConcatenatedString) -> bool:
        return False

    def visit_FormattedString(self, node: cst.FormattedString) -> bool:
        return False

    def visit_TemplatedString(self, node: cst.TemplatedString) -> bool:
        return False


def _string(node: cst.BaseExpression) -> cst.BaseExpression:
    """Keep the expressions of a string that we cannot parse: they may hold calls."""
    text = _code(node)
    try:
        source.parse(f"({text})")
    except source.Unreadable:
        inside = ", ".join(_code(_enclosed(each.visit(_Lowering()))) for each in _fields(node))
        padding = "\n" * (text.count("\n") - inside.count("\n"))
        return cst.parse_expression(f"''.format({inside}{padding})")
    return node


def _fields(node: cst.CSTNode) -> list[cst.BaseExpression]:
    if isinstance(node, cst.FormattedStringExpression | cst.TemplatedStringExpression):
        return [
            node.expression,
            *(each for part in node.format_spec or () for each in _fields(part)),
        ]
    return [each for child in node.children for each in _fields(child)]


def _enclosed(node: Any) -> Any:
    return node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
