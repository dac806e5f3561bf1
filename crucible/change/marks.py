"""Marking a function so that it reports its statements, branches and comparisons as it runs.

The calls go to `Marks` in the probe. Marked code guides the search; a counterexample is always
confirmed on the code as it was written.
"""

import ast
import copy
import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from crucible.change.code import Definition
from crucible.change.handlers import name_of
from crucible.change.sources import OTHERS, SELF
from crucible.change.substitutions import Access, Substitution, reads
from crucible.change.swaps import Span, span_of
from crucible.change.tracing import traced
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.statements import Need
from ouroboros.syntax.trees import BLOCKS, Header, copied, error_types, header_only, is_docstring

MATCHING = {"match", "fullmatch", "search", "sub", "subn", "findall", "finditer"}
LOAD = ast.Load()
DECLARATIONS = (ast.Global, ast.Nonlocal)


@dataclass(frozen=True)
class Mark:
    """A statement, or one way that a branch in it can go."""

    mark: int
    line: int
    text: str
    required: bool
    statement: Header | None = None
    outcome: tuple[Span, bool | None] | None = None
    """Of the condition, if it is one. None stands for its being evaluated at all."""
    substitution: Substitution | None = None
    """If it stands for a moment at which these two had different values."""
    is_fed: bool = False
    """Whether it is required too if an edited helper turns out to give something else."""


@dataclass(frozen=True)
class Marked:
    source: str
    sites: tuple[Mark, ...]
    statements: Mapping[Header, int]
    """The mark that says that a statement has run."""
    sides: Mapping[Span, int]
    """The number under which each side of a swap reports its values."""

    @property
    def marks(self) -> set[int]:
        return {site.mark for site in self.sites}


@dataclass(frozen=True)
class Wanted:
    """What is to be marked in one version, given how it differs from the other."""

    needs: Mapping[Header, Need]
    fed: Collection[Header]
    """The statements that use the result of an edited helper."""
    handled: Mapping[Header, Collection[str]]
    """The errors that the other version catches in each handler's place."""
    swapped: Collection[Span]
    """Where the other version has other operations."""
    deciding: Collection[tuple[Span, bool]]
    """Outcomes of parts of conditions, which are required too."""
    substituted: Mapping[Substitution, int]
    """Either version may pass the mark of each."""
    edges: Collection[Span]
    """Comparisons that have to meet equal sides."""
    tidying: Collection[Span]
    """Calls that have to alter their operand."""
    rankings: Collection[Span]
    """Calls that have to meet two items of equal rank."""
    truths: Collection[Span]
    """Values that are tested for truth. If they are numbers, they have to be 0."""
    sources: Mapping[Span, str]
    """Where it can be given other values."""


def mark(definition: Definition, wanted: Wanted, numbers: Iterator[int], is_new: bool) -> Marked:
    marker = _Marker(wanted, numbers)
    for pair, number in wanted.substituted.items():
        own, rival = pair[::-1] if is_new else pair
        places = [node for node, access in reads(definition.node).items() if access == own]
        for node in places:
            marker.rivals[span_of(node)].append((number, rival))
        if is_new:
            marker.sites.append(Mark(number, places[0].lineno, str(own), True, substitution=pair))
    function = copy.copy(definition.node)
    entry = marker.hit(function.lineno, f"def {function.name}", required=False)
    function.body = [ast.Expr(entry), *marker.block(function.body)]
    source = swappable(definition, function)
    return Marked(source, tuple(marker.sites), marker.statements, marker.sides)


def swappable(definition: Definition, function: FunctionNode) -> str:
    """The function alone and traced, inside its class. The probe takes its code object."""
    bare = _WithoutFStrings().visit(copied(function))
    bare.decorator_list = []
    traced(bare, definition.node)
    if not definition.function.classes:
        return ast.unparse(bare)
    wrapper: Any = ast.parse(f"class {definition.function.classes[-1]}: pass").body[0]
    wrapper.body = [bare]
    return ast.unparse(wrapper)


class _WithoutFStrings(ast.NodeTransformer):
    """The calls that are put into a field have quotes, which Python before 3.12 cannot nest."""

    def visit_TemplateStr(self, node: ast.expr) -> ast.expr:
        """The format of a t-string's field is a `JoinedStr` too, and must stay one."""
        return node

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
    def __init__(self, wanted: Wanted, numbers: Iterator[int]) -> None:
        self.wanted, self.numbers = wanted, numbers
        self.sites: list[Mark] = []
        self.statements: dict[Header, int] = {}
        self.sides: dict[Span, int] = {}
        self.rivals: dict[Span, list[tuple[int, Access]]] = defaultdict(list)
        self.current: Header | None = None

    @property
    def need(self) -> Need:
        return self.wanted.needs.get(self.current, Need.NOTHING) if self.current else Need.NOTHING

    @property
    def branches_required(self) -> bool:
        return self.need == Need.EVERY_BRANCH

    def hit(self, line: int, text: str, required: bool) -> ast.Call:
        self.sites.append(Mark(next(self.numbers), line, _short(text), required, self.current))
        return _call("hit", self.sites[-1].mark)

    def require(self, line: int, text: str, never: str) -> int:
        """A mark for a moment that some call has to meet. A report says what `never` happened."""
        said = f"{_short(text)} (never {never})"
        self.sites.append(Mark(next(self.numbers), line, said, True, self.current))
        return self.sites[-1].mark

    def visit(self, node: ast.AST) -> Any:
        span = span_of(node)
        member = getattr(node, "func", node)
        text = ast.unparse(node) if span in self.wanted.truths else ""
        marked = super().visit(node)
        if source := self.wanted.sources.get(span):
            if isinstance(member, ast.Attribute) and source.startswith((SELF, OTHERS)):
                member.value = _call("holder", ast.Constant(source), member.value)
            marked = _call("given", ast.Constant(source), marked)
        if text:
            marked = _call("zero", self.require(span[1], text, "0"), marked)
        for number, rival in self.rivals.get(span, ()):
            # The variable may be unbound there, so the probe reads it.
            given = (f"lambda: {rival.variable}", repr(rival.steps))
            marked = _call(
                "rival", number, marked, *(ast.parse(g, mode="eval").body for g in given)
            )
        is_value = isinstance(node, ast.expr) and not isinstance(node, ast.FormattedValue)
        if (
            span in self.wanted.swapped
            and is_value
            and isinstance(getattr(node, "ctx", LOAD), ast.Load)
        ):
            return _call("side", self.sides.setdefault(span, next(self.numbers)), marked)
        return marked

    def block(self, block: list[Any]) -> list[Any]:
        return [marked for node in block for marked in self._statement(node)]

    def _statement(self, node: Header) -> list[Header]:
        if is_docstring(node) or isinstance(node, DECLARATIONS):
            return [node]
        self.current = node
        marked: Any = copied(header_only(node))
        line = (node.pattern if isinstance(node, ast.match_case) else node).lineno
        hit = ast.Expr(self.hit(line, ast.unparse(marked), self.need > Need.NOTHING))
        self.statements[node] = self.sites[-1].mark
        self._note_fed(-1)
        self._header(marked)
        caught = [] if hasattr(node, "handlers") else [*self._caught(node, line)]
        for name in BLOCKS:
            if isinstance(getattr(node, name, None), list):
                setattr(marked, name, self.block(getattr(node, name)))
        if not isinstance(node, ast.stmt):
            marked.body[:0] = [hit, *caught]
            return [marked]
        if caught:  # by `suppress`, which has no handler to put the marks in
            marked.body = [
                ast.Try(
                    marked.body, [ast.ExceptHandler(None, None, [*caught, ast.Raise()])], [], []
                )
            ]
        return [hit, marked]

    def _caught(self, node: Header, line: int) -> Iterator[ast.stmt]:
        """Each error that only this version handles here is a branch of its own."""
        handled = self.wanted.handled.get(node, ())
        others = ast.Tuple([ast.Constant(name) for name in sorted(handled)])
        for kind in error_types(node) if self.need > Need.NOTHING else ():
            if name_of(kind) not in handled:
                number = self.require(line, f"except {ast.unparse(kind)}", "caught")
                yield ast.Expr(_call("caught", number, kind, others))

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
        first = len(self.sites)
        tested = self._tested(node, self.branches_required)
        self._note_fed(first, first + 1)
        return tested

    def _note_fed(self, *places: int) -> None:
        for at in places if self.current in self.wanted.fed else ():
            self.sites[at] = replace(self.sites[at], is_fed=True)

    def _tested(self, node: ast.expr, required: bool) -> ast.expr:
        text, line = _short(ast.unparse(node)), node.lineno
        true, false = next(self.numbers), next(self.numbers)
        for number, truth in ((true, True), (false, False)):
            said, outcome = f"{text} (never {str(truth).lower()})", (span_of(node), truth)
            is_required = required or outcome in self.wanted.deciding
            self.sites.append(Mark(number, line, said, is_required, self.current, outcome))
        if isinstance(node, ast.BoolOp):
            first, *rest = node.values
            node.values = [self._tested(first, False), *(self._part(part, True) for part in rest)]
            return _call("test", true, node)
        return _call("test", true, self.visit(node))

    def _part(self, node: ast.expr, tested: bool = False) -> ast.expr:
        """An expression that may be skipped."""
        hit = self.hit(node.lineno, ast.unparse(node), self.branches_required)
        self.sites[-1] = replace(self.sites[-1], outcome=(span_of(node), None))
        marked = self._tested(node, False) if tested else self.visit(node)
        return ast.BoolOp(ast.Or(), [hit, marked])

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        node.values = [self.visit(node.values[0]), *map(self._part, node.values[1:])]
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        return ast.IfExp(self._condition(node.test), self.visit(node.body), self.visit(node.orelse))

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        node.body = self._part(node.body)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        node.iter = self._operand(self.visit(node.iter))
        node.ifs = list(map(self._condition, node.ifs))
        return node

    def visit_ListComp(self, node: Any) -> Any:
        field = "value" if isinstance(node, ast.DictComp) else "elt"
        setattr(node, field, self._part(getattr(node, field)))
        node.generators = list(map(self.visit, node.generators))
        return node

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        is_edge = span_of(node) in self.wanted.edges
        edge = self.require(node.lineno, ast.unparse(node), "with equal sides") if is_edge else 0
        self.generic_visit(node)
        node.left, *node.comparators = map(self._operand, (node.left, *node.comparators))
        if not isinstance(node.ops[0], ast.Is | ast.IsNot):
            node.left = _call("left", node.left)
            for index, operand in enumerate(node.comparators):
                seen = _call("right", next(self.numbers), operand)
                seen = _call("edge", edge, seen) if is_edge else seen
                is_last = index == len(node.comparators) - 1
                node.comparators[index] = seen if is_last else _call("left", seen)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        node.left, node.right = self._operand(node.left), self._operand(node.right)
        return node

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        node.value = self._operand(self.visit(node.value))
        return node

    def visit_TemplateStr(self, node: ast.expr) -> ast.expr:
        """A t-string hands the text of each field to its reader, so a mark there would show."""
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        node.value = node.value and self.visit(node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        key = next((each for each in node.keywords if each.arg == "key"), None)
        if key and span_of(node) in self.wanted.rankings:
            return self._ranking(node, key)
        has_operand = node.args or isinstance(node.func, ast.Attribute)
        if has_operand and span_of(node) in self.wanted.tidying:
            return self._tidying(node)
        return self._with_operands(node)

    def _ranking(self, node: ast.Call, key: ast.keyword) -> ast.expr:
        number = self.require(node.lineno, ast.unparse(node), "with a tie")
        takes_one = ast.unparse(node.func) in ("min", "max")
        self._with_operands(node)
        key.value = _call("ranking", number, key.value)
        return _call("ranked", number, takes_one, node)

    def _tidying(self, node: ast.Call) -> ast.expr:
        number = self.require(node.lineno, ast.unparse(node), "alters anything")
        self._with_operands(node)
        if isinstance(node.func, ast.Attribute):
            node.func.value = _call("before", number, node.func.value)
        else:
            node.args[0] = _call("before", number, node.args[0])
        return _call("after", number, node)

    def _with_operands(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        method = node.func if isinstance(node.func, ast.Attribute) else None
        is_search = bool(method and method.attr in MATCHING and node.args)
        node.args = [self._operand(each, is_search) for each in node.args]
        for keyword in node.keywords:
            keyword.value = self._operand(keyword.value)
        if method and is_search and ast.unparse(method.value) != "re":
            method.value = _call("pattern", method.value)
        elif method and is_search and not isinstance(node.args[0], ast.Starred):
            node.args[0] = _call("pattern", node.args[0])
        elif method:
            method.value = self._operand(method.value)
        return node

    def _operand(self, node: ast.expr, always: bool = False) -> ast.expr:
        """In changed code, the search wants to know what each operation is given."""
        wanted = always or self.need >= Need.TO_RUN
        is_input = not isinstance(node, ast.Constant | ast.Starred | ast.Lambda | ast.GeneratorExp)
        return _call("operand", node) if wanted and is_input else node


def _short(text: str) -> str:
    return textwrap.shorten(text.strip().removesuffix("\n    pass"), 100, placeholder=" ...")
