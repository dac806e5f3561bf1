"""Marking a function so that it reports its statements, branches and comparisons as it runs.

The calls go to `Marks` in the probe. Marked code guides the search; a counterexample is always
confirmed on the code as it was written.
"""

import ast
import copy
import sys
import textwrap
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from crucible.change.code import Definition
from crucible.change.statements import BLOCKS, Header, Need, error_types, header_only, is_docstring
from ouroboros.source import FunctionNode

MATCHING = {"match", "fullmatch", "search", "sub", "subn", "findall", "finditer"}
DECLARATIONS = (ast.Global, ast.Nonlocal)


@dataclass(frozen=True)
class Site:
    """A statement, or one way that a branch in it can go."""

    mark: int
    line: int
    text: str
    required: bool


@dataclass(frozen=True)
class Marked:
    source: str
    sites: tuple[Site, ...]
    statements: Mapping[Header, int]
    """The mark that says that a statement has run."""

    @property
    def marks(self) -> set[int]:
        return {site.mark for site in self.sites}


def mark(
    definition: Definition,
    needs: Mapping[Header, Need],
    handled: Collection[str],
    numbers: Iterator[int],
) -> Marked:
    """`handled` names the errors that the other version catches."""
    marker = _Marker(needs, handled, numbers)
    function = copy.copy(definition.node)
    entry = marker.hit(function.lineno, f"def {function.name}", required=False)
    function.body = [ast.Expr(entry), *marker.block(function.body)]
    return Marked(swappable(definition, function), tuple(marker.sites), marker.statements)


def swappable(definition: Definition, function: FunctionNode) -> str:
    """The function alone, inside its class, from which the probe takes the code object."""
    bare = copy.copy(function)
    bare.decorator_list = []
    if sys.version_info >= (3, 12):
        bare = _WithoutFStrings().visit(copy.deepcopy(bare))
    if not definition.function.classes:
        return ast.unparse(bare)
    wrapper: Any = ast.parse(f"class {definition.function.classes[-1]}: pass").body[0]
    wrapper.body = [bare]
    return ast.unparse(wrapper)


class _WithoutFStrings(ast.NodeTransformer):
    """From Python 3.12 on, `ast.unparse` nests quotes in a way that older targets cannot parse."""

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        parts = ast.List([self.visit(part) for part in node.values])
        return ast.Call(ast.Attribute(ast.Constant(""), "join"), [parts], [])

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        conversion = f"!{chr(node.conversion)}" if node.conversion >= 0 else ""
        given = [self.visit(node.value), self.visit(node.format_spec or ast.Constant(""))]
        return ast.Call(ast.Attribute(ast.Constant(f"{{{conversion}:{{}}}}"), "format"), given, [])


def _call(method: str, *args: ast.expr | int) -> ast.Call:
    given = [ast.Constant(arg) if isinstance(arg, int) else arg for arg in args]
    return ast.Call(ast.Attribute(ast.Name("__marks__"), method), list(given), [])


class _Marker(ast.NodeTransformer):
    def __init__(
        self, needs: Mapping[Header, Need], handled: Collection[str], numbers: Iterator[int]
    ) -> None:
        self.needs, self.handled, self.numbers = needs, handled, numbers
        self.sites: list[Site] = []
        self.statements: dict[Header, int] = {}
        self.branches_required = False

    def hit(self, line: int, text: str, required: bool) -> ast.Call:
        self.sites.append(Site(next(self.numbers), line, _short(text), required))
        return _call("hit", self.sites[-1].mark)

    def block(self, block: list[Any]) -> list[Any]:
        return [marked for node in block for marked in self._statement(node)]

    def _statement(self, node: Header) -> list[Header]:
        if is_docstring(node) or isinstance(node, DECLARATIONS):
            return [node]
        need = self.needs.get(node, Need.NOTHING)
        marked: Any = copy.deepcopy(header_only(node))
        line = (node.pattern if isinstance(node, ast.match_case) else node).lineno
        hit = ast.Expr(self.hit(line, ast.unparse(marked), need >= Need.TO_RUN))
        self.statements[node] = self.sites[-1].mark
        self.branches_required = need == Need.EVERY_BRANCH
        self._header(marked)
        for name in BLOCKS:
            if isinstance(getattr(node, name, None), list):
                setattr(marked, name, self.block(getattr(node, name)))
        if isinstance(node, ast.stmt):
            return [hit, marked]
        marked.body[:0] = [hit, *self._caught(node, need)]
        return [marked]

    def _caught(self, node: Header, need: Need) -> Iterator[ast.stmt]:
        """Each error that only this version handles is a branch of its own."""
        if isinstance(node, ast.ExceptHandler) and need == Need.EVERY_BRANCH:
            others = ast.Tuple([ast.Constant(name) for name in sorted(self.handled)])
            for kind in error_types(node):
                if (name := ast.unparse(kind)).rpartition(".")[2] not in self.handled:
                    self.hit(node.lineno, f"except {name} (never caught)", required=True)
                    yield ast.Expr(_call("caught", self.sites[-1].mark, kind, others))

    def _header(self, node: Any) -> None:
        if isinstance(node, ast.If | ast.While):
            node.test = self._condition(node.test)
        elif isinstance(node, ast.match_case):
            node.guard = node.guard and self._condition(node.guard)
        elif not isinstance(node, FunctionNode | ast.ClassDef):
            self.generic_visit(node)

    def _condition(self, node: ast.expr) -> ast.expr:
        """Both outcomes of a whole condition are required, and that each part is evaluated."""
        if isinstance(node, ast.Constant):
            return node
        return self._tested(node, self.branches_required)

    def _tested(self, node: ast.expr, required: bool) -> ast.expr:
        text, line = _short(ast.unparse(node)), node.lineno
        true, false = next(self.numbers), next(self.numbers)
        self.sites.append(Site(true, line, f"{text} (never true)", required))
        self.sites.append(Site(false, line, f"{text} (never false)", required))
        if isinstance(node, ast.BoolOp):
            first, *rest = node.values
            node.values = [self._tested(first, False), *(self._part(part, True) for part in rest)]
            return _call("test", true, node)
        return _call("test", true, self.visit(node))

    def _part(self, node: ast.expr, tested: bool = False) -> ast.expr:
        """An expression that may be skipped."""
        hit = self.hit(node.lineno, ast.unparse(node), self.branches_required)
        return ast.BoolOp(
            ast.Or(), [hit, self._tested(node, False) if tested else self.visit(node)]
        )

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        node.values = [self.visit(node.values[0]), *map(self._part, node.values[1:])]
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        return ast.IfExp(self._condition(node.test), self.visit(node.body), self.visit(node.orelse))

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        node.body = self._part(node.body)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        node.iter, node.ifs = self.visit(node.iter), list(map(self._condition, node.ifs))
        return node

    def visit_ListComp(self, node: Any) -> Any:
        field = "value" if isinstance(node, ast.DictComp) else "elt"
        setattr(node, field, self._part(getattr(node, field)))
        node.generators = list(map(self.visit, node.generators))
        return node

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.ops[0], ast.Is | ast.IsNot):
            node.left = _call("left", node.left)
            for index, operand in enumerate(node.comparators):
                seen = _call("right", next(self.numbers), operand)
                is_last = index == len(node.comparators) - 1
                node.comparators[index] = seen if is_last else _call("left", seen)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr in MATCHING and node.args:
            compiled = ast.unparse(node.func.value) != "re"
            at = (not compiled) + node.func.attr.startswith("sub")
            if at < len(node.args) and not isinstance(node.args[at], ast.Starred):
                node.args[at] = _call("searched", node.args[at])
            if compiled:
                node.func.value = _call("pattern", node.func.value)
            elif not isinstance(node.args[0], ast.Starred):
                node.args[0] = _call("pattern", node.args[0])
        return node


def _short(text: str) -> str:
    return textwrap.shorten(text.strip().removesuffix("\n    pass"), 100, placeholder=" ...")
