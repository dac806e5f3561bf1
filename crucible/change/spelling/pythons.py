"""Leaving out the code for Pythons that the project does not support."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from crucible.change.spelling.respeller import Respeller
from ouroboros.syntax.names import IMPORTS, bound_anywhere, imported, last_name
from ouroboros.syntax.trees import copied, error_types
from ouroboros.syntax.versions import PYTHON_2_BUILTINS, is_standard

FLAG = re.compile(rb"(?m)^(\w+)(?::.*)? *=.*(?:version_info|\b_?ver(?:sion)?\[)")
LITERAL_TESTS = (
    *(ast.Compare, ast.cmpop, ast.BoolOp, ast.boolop, ast.UnaryOp, ast.Not, ast.Constant),
    *(ast.Tuple, ast.Subscript, ast.Slice, ast.expr_context),
)
CATCHING = {"ImportError": ("ImportError", "ModuleNotFoundError"), "NameError": ("NameError",)}
NEWEST = 99


class Version(NamedTuple):
    major: int
    minor: int
    micro: int
    releaselevel: str = "final"
    serial: int = 0


class OtherPythons(Respeller):
    @property
    def words(self) -> bytes:  # type: ignore[override]
        flags = FLAG.findall(self.file.content)
        return b"|".join((b"version_info|__future__|except.*(Import|Found|Name)Error", *flags))

    @cached_property
    def _flags(self) -> dict[str, ast.expr]:
        """The module's variables that are set once, and may stand for a test of the version."""
        names = {each.decode() for each in FLAG.findall(self.file.content)}
        found = {}
        for node in self.file.module.body if names else ():
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                    if value and name in names and self.file.bound[name] == 1:
                        found[name] = copied(value)
        return found

    def run(self) -> None:
        self._flags  # noqa: B018  # before their values are respelt
        super().run()

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt | None:
        if node.module == "__future__":
            node.names = [each for each in node.names if each.name == "annotations"]
        return node if node.names else None

    def visit_If(self, node: ast.If) -> Any:
        node.test, holds = self._test(node.test)
        kept, dead = (node.body, node.orelse) if holds else (node.orelse, node.body)
        if holds is None or self.shapes_its_function(*dead):
            return self.generic_visit(node)
        return self.block(kept)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        node.test, holds = self._test(node.test)
        kept, dead = (node.body, node.orelse) if holds else (node.orelse, node.body)
        if holds is None or self.shapes_its_function(dead):
            return self.generic_visit(node)
        return self.visit(kept)

    def visit_Compare(self, node: ast.Compare) -> Any:
        holds = self._on_every_python(node)
        if holds is None:
            return self.generic_visit(node)
        return ast.copy_location(ast.Constant(holds), node)

    def _test(self, test: ast.expr) -> tuple[ast.expr, bool | None]:
        """A condition without its parts that decide nothing, and its truth if that is fixed."""
        if not isinstance(test, ast.BoolOp) or self.shapes_its_function(test):
            return test, self._on_every_python(test)
        deciding, kept = isinstance(test.op, ast.Or), list[ast.expr]()
        for part, holds in map(self._test, test.values):
            if holds is deciding and not kept:
                return test, deciding
            kept += [] if holds is (not deciding) else [part]
        if not kept:
            return test, not deciding
        return ast.copy_location(ast.BoolOp(test.op, kept), test) if kept[1:] else kept[0], None

    def _on_every_python(self, test: ast.expr) -> bool | None:
        """It can turn only at the numbers that it names, so those and the next are tried."""
        tree = _OfTheVersion(self).visit(copied(test))
        nodes = [*ast.walk(tree)]
        if not any(isinstance(each, ast.Name) for each in nodes) or not all(map(_is_plain, nodes)):
            return None
        named = (n.value for n in nodes if isinstance(n, ast.Constant) and type(n.value) is int)
        edges = {0, NEWEST, *(number + step for number in named for step in (0, 1))}
        minors = {max(each, self.file.oldest[1]) for each in edges}
        code = compile(ast.fix_missing_locations(ast.Expression(tree)), "<version>", "eval")
        try:
            answers = {bool(eval(code, {"": Version(3, *each)})) for each in product(minors, edges)}
        except (TypeError, IndexError, AttributeError):
            return None
        return answers.pop() if len(answers) == 1 else None

    def visit_Try(self, node: ast.Try) -> Any:
        """An import with a fallback, or a probe for one of Python 2's builtins."""
        caught = {self.file.origin(each).removeprefix("builtins.") for each in error_types(node)}
        if node.finalbody or any(isinstance(each, ast.FunctionDef) for each in self.around):
            return self.generic_visit(node)
        if caught <= {*CATCHING["ImportError"]} and all(map(self._is_sure, node.body)):
            return self.block([*node.body, *node.orelse])
        error, first = self._sure_failure(node), node.handlers[0]
        raises = any(isinstance(each, ast.Raise) for each in ast.walk(first))
        if error and error in map(last_name, error_types(first)) and not (first.name or raises):
            return self.block(first.body)
        return self.generic_visit(node)

    def _is_sure(self, node: ast.stmt) -> bool:
        return isinstance(node, IMPORTS) and all(self._are_there(node))

    def _are_there(self, node: ast.Import | ast.ImportFrom) -> Iterator[bool | None]:
        is_relative = getattr(node, "level", 0)
        for _, origin in imported(node):
            yield None if is_relative else is_standard(origin, self.file.oldest)

    def _sure_failure(self, node: ast.Try) -> str | None:
        """What its first statement raises on every Python 3, before it does anything."""
        match node.body[0]:
            case ast.Import() | ast.ImportFrom() as first:
                return "ImportError" if next(self._are_there(first)) is False else None
            case ast.Expr(ast.Name(name)) | ast.Assign(_, ast.Name(name)):
                is_unbound = self.file.bound[name] == bound_anywhere(node)[name]
                if name in PYTHON_2_BUILTINS and is_unbound and not self.file.bound["*"]:
                    return "NameError"
        return None


class _OfTheVersion(ast.NodeTransformer):
    """Puts the name `""` for the version, and its value for each flag."""

    def __init__(self, pythons: OtherPythons) -> None:
        self.file, self.flags = pythons.file, dict(pythons._flags)

    def visit_Name(self, node: ast.Name | ast.Attribute) -> Any:
        if self.file.origin(node) == "sys.version_info":
            return ast.Name("", ast.Load())
        if value := self.flags.pop(name := getattr(node, "id", ""), None):
            found, self.flags[name] = self.visit(copied(value)), value
            return found
        return self.generic_visit(node)

    visit_Attribute = visit_Name


def _is_plain(node: ast.AST) -> bool:
    if isinstance(node, ast.Name | ast.Attribute):
        return last_name(node) in ("", *Version._fields) and not getattr(node, "id", "")
    return isinstance(node, LITERAL_TESTS)
