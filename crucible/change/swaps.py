"""The swaps of a change: the operations that only one version has, in pairs where they fit."""

import ast
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from crucible.change.handlers import name_of
from crucible.change.synonyms import Synonyms, synonyms_of
from ouroboros.syntax.names import dotted, imported
from ouroboros.syntax.statements import Statement
from ouroboros.syntax.trees import Header, copied, error_types, header_only, running

Span = tuple[type, int, int, int | None, int | None]
"""Finds an expression again in a copy of its statement."""
MAX_SHOWN, LONGEST_TOKEN = 60, 8
# What these do is in an observation: in the arguments, output, files, records or process state.
OBSERVED = (
    *("logging", "warnings", "os", "shutil", "pathlib", "tempfile", "time.sleep", "random"),
    *("sys.std", "sys.exit", "sys.path", "json", "csv.writer", "pickle", "heapq", "bisect"),
    *("operator", "functools", "asyncio", "subprocess", "traceback", "pprint", "decimal"),
)
TIDYING = {
    *(".strip", ".lstrip", ".rstrip", ".removeprefix", ".removesuffix", ".replace", ".expandtabs"),
    *(".lower", ".upper", ".casefold", ".title", ".capitalize", ".translate", ".zfill", "abs"),
}
RANKING = {"min", "max", "sorted", ".sort", "heapq.nlargest", "heapq.nsmallest"}
TRUTH_TESTS = ("truth", "or")
UNOBSERVED = ("os.fsync", "os.fdatasync", "os.sync", "os.nice", "os.set", "os.register_at_fork")


@dataclass(frozen=True, eq=False)
class SourceOperation:
    label: str
    """Such as `.lower`, `glob.glob`, `<=`, `truth` or `except`."""
    operands: tuple[str, ...]
    """Each as it is written, if that is short of another operation."""
    node: ast.AST
    statement: Header
    has_hidden_effect: bool = False
    """Whether it is there to change a library's state, which no observation holds."""

    @property
    def span(self) -> Span:
        return span_of(self.node)

    @cached_property
    def names(self) -> frozenset[str]:
        called = {node.func for node in ast.walk(self.node) if isinstance(node, ast.Call)}
        nodes = (node for node in ast.walk(self.node) if node not in called)
        names = frozenset(node.id for node in nodes if isinstance(node, ast.Name))
        return names - {*self.label.split(".")[:-1]}  # a module is no operand

    def __str__(self) -> str:
        text = " ".join(ast.unparse(self.node).split())
        text = f"except {text}" if self.label == "except" else text
        return text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}..."


@dataclass(frozen=True, eq=False)
class Swap:
    old: SourceOperation | None
    new: SourceOperation | None

    @property
    def sides(self) -> list[SourceOperation]:
        return [side for side in (self.old, self.new) if side]

    @cached_property
    def synonyms(self) -> list[Synonyms]:
        """Those of the table, and the texts that its methods strip, split at or look for."""
        known = [each for side in self.sides for each in synonyms_of(side.label)]
        given = (each for side in self.sides for each in getattr(side.node, "args", ()))
        texts = [getattr(each, "value", "") for each in given if isinstance(each, ast.Constant)]
        short = [text for text in texts if isinstance(text, str) and 0 < len(text) <= LONGEST_TOKEN]
        return [Synonyms("", (*short,)), *known] if known and short else known

    @property
    def keywords(self) -> list[str]:
        """The texts that its comparisons look for."""
        compared = (side.node for side in self.sides if isinstance(side.node, ast.Compare))
        constants = (n for each in compared for n in ast.walk(each) if isinstance(n, ast.Constant))
        return [node.value for node in constants if isinstance(node.value, str)]

    @property
    def is_between_rivals(self) -> bool:
        """Whether one operation took the place of a near-synonym, and all else stayed."""
        if not (self.old and self.new) or self.old.operands != self.new.operands:
            return False
        ours, theirs = synonyms_of(self.old.label), synonyms_of(self.new.label)
        return any(each.rivals and each in theirs for each in ours)

    def __str__(self) -> str:
        return f"{self.old or 'nothing'} -> {self.new or 'nothing'}"


def span_of(node: ast.AST) -> Span:
    line, column = getattr(node, "lineno", 0), getattr(node, "col_offset", 0)
    end = getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)
    return type(node), line, column, *end


def operations(
    listed: Sequence[Statement],
    origins: Mapping[str, str],
    handled: Mapping[Header, Collection[str]],
    ours: Collection[str],
) -> Iterator[SourceOperation]:
    """`handled` is what the other version catches, and `ours` are the target's packages."""
    for statement in (each.node for each in listed):
        for node in running(header_only(statement)):
            for label, operands in _read(node, origins):
                hidden = _has_hidden_effect(statement, node, origins, ours)
                yield SourceOperation(
                    label, tuple(map(_shallow, operands)), node, statement, hidden
                )
            for test in _truth_tests(node):
                yield SourceOperation("truth", (_shallow(test),), test, statement)
        if not hasattr(statement, "handlers"):
            for kind in error_types(statement):
                if name_of(kind) not in handled.get(statement, ()):
                    yield SourceOperation("except", (str(id(kind)),), kind, statement)


def swaps_between(
    own: tuple[Sequence[SourceOperation], Sequence[SourceOperation]],
    everywhere: tuple[Collection[SourceOperation], Collection[SourceOperation]],
) -> list[Swap]:
    """Those of one function. What moved to another changed function is no swap."""
    known = [{(each.label, each.operands) for each in side} for side in everywhere]
    old, new = (
        [each for each in side if (each.label, each.operands) not in theirs]
        for side, theirs in zip(own, reversed(known), strict=True)
    )
    scored = [(_fit(a, b), a, b) for a in old for b in new]
    pairs: dict[SourceOperation, SourceOperation] = {}
    for fit, one, other in sorted(scored, key=lambda each: -each[0]):
        if fit >= 1 and one not in pairs and other not in pairs.values():
            pairs[one] = other
    lone = (Swap(None, each) for each in new if each not in pairs.values())
    return [*(Swap(each, pairs.get(each)) for each in old), *lone]


def lone_tidying(
    swaps: Sequence[Swap], side: int, theirs: Collection[SourceOperation]
) -> set[Span]:
    """Its operations that leave most values as they are, and that the other version never makes.

    Calls in which `url.rstrip("/")` had nothing to strip say nothing about leaving it out.
    """
    own = filter(None, ((each.old, each.new)[side] for each in swaps))
    labels = TIDYING - {each.label for each in theirs}
    return {each.span for each in own if each.label in labels}


def lone_rankings(
    swaps: Sequence[Swap], side: int, theirs: Collection[SourceOperation]
) -> set[Span]:
    """Where it ranks items by a key, in a way that the other version never does.

    Two ways may differ only in which of two equal items comes first.
    """

    def way(each: SourceOperation) -> tuple[str, ...]:
        options = (operand for operand in each.operands if operand.startswith("reverse="))
        return "sorted" if each.label == ".sort" else each.label, *options

    own = filter(None, ((each.old, each.new)[side] for each in swaps))
    known = {way(each) for each in theirs if each.label in RANKING}
    return {each.span for each in own if each.label in RANKING and way(each) not in known}


def lone_truth_tests(swaps: Sequence[Swap], side: int) -> set[Span]:
    """What it tests for truth where the other version does not. None and 0 look alike there."""
    found = set()
    for own, other in ((each.old, each.new)[:: -1 if side else 1] for each in swaps):
        if own and own.label in TRUTH_TESTS and not (other and other.label in TRUTH_TESTS):
            tested = own.node.values[:-1] if isinstance(own.node, ast.BoolOp) else [own.node]
            found |= {span_of(each) for each in tested if not isinstance(each, ast.Compare)}
    return found


def odd_parts(own: Sequence[Statement], theirs: Sequence[Statement]) -> Iterator[tuple[Span, bool]]:
    """The parts of conditions that the other version has without them, with the deciding outcome.

    That such a part was evaluated shows nothing about the inputs for which it matters.
    """
    ours, others = _conditions(own), _conditions(theirs)
    only_theirs = Counter(map(ast.unparse, others)) - Counter(map(ast.unparse, ours))
    for condition in map(copied, ours if only_theirs else ()):
        for whole in [node for node in ast.walk(condition) if isinstance(node, ast.BoolOp)]:
            parts = whole.values
            for part in parts:
                whole.values = [each for each in parts if each is not part]
                if ast.unparse(ast.parse(ast.unparse(condition))) in only_theirs:
                    yield span_of(part), isinstance(whole.op, ast.Or)
            whole.values = parts


def _conditions(listed: Sequence[Statement]) -> list[ast.expr]:
    nodes = (node for each in listed for node in running(header_only(each.node)))
    return [node.test for node in nodes if isinstance(node, ast.If | ast.While | ast.IfExp)]


def _fit(old: SourceOperation, new: SourceOperation) -> float:
    """1 or more if they seem to do the same job."""
    shared = len(old.names & new.names) / max(1, len(old.names | new.names))
    related = old.label == new.label or {*synonyms_of(old.label)} & {*synonyms_of(new.label)}
    return shared + 0.6 * bool(related) + 0.4 * (old.operands == new.operands)


def _read(node: ast.AST, origins: Mapping[str, str]) -> Iterator[tuple[str, list[ast.AST]]]:
    match node:
        case ast.Call(function, args, keywords):
            if name := dotted(function, origins):
                yield name, [*args, *keywords]
            elif isinstance(function, ast.Attribute):
                yield f".{function.attr}", [function.value, *args, *keywords]
            else:
                yield _shallow(function), [*args, *keywords]
        case ast.BinOp(left, operator, right):
            yield _symbol(operator), [left, right]
        case ast.AugAssign(target, operator, value):
            yield f"{_symbol(operator)}=", [target, value]
        case ast.Compare(left, comparisons, others):
            for comparison, pair in zip(comparisons, pairwise([left, *others]), strict=True):
                yield _symbol(comparison), [*pair]
        case ast.BoolOp(operator, values):
            yield type(operator).__name__.lower(), [*values]
        case ast.FormattedValue(value, conversion, form):
            yield "f-string", [value, ast.Constant(f"{conversion}{ast.unparse(form or value)}")]
        case ast.Subscript(value, index, context):
            yield "[]" if isinstance(context, ast.Load) else "[]=", [value, index]
        case ast.Attribute(value, name, ast.Store() | ast.Del()) if dotted(value, origins):
            yield f".{name}=", [value]
        case ast.Import() | ast.ImportFrom():
            yield from ((f"import {name}", []) for _, name in imported(node))


def _truth_tests(node: ast.AST) -> list[ast.expr]:
    tests = [*getattr(node, "ifs", ()), getattr(node, "test", None)]
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        tests.append(node.operand)
    for test in tests:  # which grows
        if isinstance(test, ast.BoolOp):
            tests += test.values
    return [test for test in tests if isinstance(test, ast.Name | ast.Attribute)]


def _has_hidden_effect(
    statement: Header, node: ast.AST, origins: Mapping[str, str], ours: Collection[str]
) -> bool:
    name = None
    if isinstance(node, ast.Call) and isinstance(statement, ast.Expr) and statement.value is node:
        name = dotted(node.func, origins)
    elif isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        name = dotted(node.value, origins)
        if isinstance(node, ast.Attribute) and name:  # a patch of a library
            return name.partition(".")[0] not in ours
    elif isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
        tops = {origin.partition(".")[0] for _, origin in imported(node)}
        return bool(tops - {*ours} - sys.stdlib_module_names)
    if not name or name.partition(".")[0] in ours:
        return False
    return name.startswith(UNOBSERVED) or not name.startswith(OBSERVED)


def _symbol(operator: ast.operator | ast.cmpop) -> str:
    """An operator and its negation are one, as a rewrite often only turns a branch around."""
    one = ast.Constant(1)
    binary = isinstance(operator, ast.operator)
    node = ast.BinOp(one, operator, one) if binary else ast.Compare(one, [operator], [one])  # type: ignore[arg-type, list-item]
    symbol = ast.unparse(node)[2:-2]
    return {"is not": "is", "not in": "in", "!=": "=="}.get(symbol, symbol)


def _shallow(node: ast.AST) -> str:
    if isinstance(node, ast.keyword):
        return f"{node.arg}={_shallow(node.value)}"
    nested = (ast.Call, ast.BinOp, ast.Compare, ast.BoolOp, ast.comprehension, ast.JoinedStr)
    return "..." if any(isinstance(each, nested) for each in ast.walk(node)) else ast.unparse(node)
