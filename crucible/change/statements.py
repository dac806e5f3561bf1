"""Which statements of a function changed, and so what has to run before it can be `preserved`."""

import ast
import copy
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import IntEnum

from crucible.change.code import mentions
from ouroboros.source import FunctionNode

Header = ast.stmt | ast.ExceptHandler | ast.match_case
BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
ENDS = (ast.Return, ast.Raise, ast.Continue, ast.Break)


class Need(IntEnum):
    NOTHING = 0
    """It is as it was, or only moved."""
    TO_RUN = 1
    """The same words, among different neighbours or with a name that means something else."""
    EVERY_BRANCH = 2
    """New or changed."""


@dataclass(frozen=True, eq=False)
class Statement:
    """A simple statement, or the first line of a compound one."""

    node: Header
    text: str
    context: tuple[str, ...]
    """What comes just before it, and the loops, `try` and `with` around it."""
    names: frozenset[str]
    binds: frozenset[str]

    @property
    def line(self) -> int:
        return (self.node.pattern if isinstance(self.node, ast.match_case) else self.node).lineno


def statements(function: FunctionNode | None) -> list[Statement]:
    """Those that can run and do something, in the order of the source."""
    return list(_block(function.body, "", ())) if function else []


def needs(
    own: Sequence[Statement],
    other: Sequence[Statement],
    elsewhere: Collection[Statement],
    changed_names: Collection[str],
) -> dict[Header, Need]:
    """What each of `own` needs, given the `other` version of the same function.

    `elsewhere` holds the other version's remaining changed functions, to which it may have moved.
    """
    in_order = {statement for statement, _ in aligned(own, other)}
    places = Counter((s.text, s.context) for s in (*other, *elsewhere))
    surplus = Counter((s.text, s.context) for s in own) - places
    unsettled = {*changed_names, *_rebound(own, other, elsewhere)}

    def need(statement: Statement) -> Need:
        if (statement.text, statement.context) in surplus:
            return Need.TO_RUN if statement in in_order else Need.EVERY_BRANCH
        return Need.TO_RUN if statement.names & unsettled else Need.NOTHING

    return {statement.node: need(statement) for statement in own}


def aligned(
    own: Sequence[Statement], other: Sequence[Statement]
) -> list[tuple[Statement, Statement]]:
    """The statements that both have, in the same order."""
    matcher = SequenceMatcher(None, [s.text for s in own], [s.text for s in other], autojunk=False)
    blocks = matcher.get_matching_blocks()
    return [(own[a + i], other[b + i]) for a, b, size in blocks for i in range(size)]


def header_only(node: Header) -> Header:
    """A copy in which every block is empty."""
    header = copy.copy(node)
    for block in BLOCKS:
        if isinstance(getattr(node, block, None), list):
            setattr(header, block, [ast.Pass()] if block == "body" else [])
    return header


def error_types(handler: ast.ExceptHandler) -> list[ast.expr]:
    caught = handler.type or ast.Name("BaseException")
    return caught.elts if isinstance(caught, ast.Tuple) else [caught]


def handled_errors(nodes: Iterable[Header]) -> set[str]:
    """The names of the errors that these statements catch or suppress."""
    kinds: list[ast.expr] = []
    for node in nodes:
        if isinstance(node, ast.ExceptHandler):
            kinds += error_types(node)
        for call in (item.context_expr for item in getattr(node, "items", ())):
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("suppress"):
                kinds += call.args
    return {ast.unparse(kind).rpartition(".")[2] for kind in kinds}


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _rebound(*versions: Collection[Statement]) -> set[str]:
    """The local names that are given their values differently now."""
    own, other, elsewhere = ({(n, s.text) for s in each for n in s.binds} for each in versions)
    return {name for name, _ in (own - other - elsewhere) | (other - own)}


def _block(block: Sequence[Header], before: str, around: tuple[str, ...]) -> Iterator[Statement]:
    for node in block:
        if is_docstring(node) or isinstance(node, ast.Pass):
            continue
        statement = _statement(node, (before, *around))
        yield statement
        before = statement.text
        if isinstance(node, ENDS):
            return  # what follows cannot be reached
        inside = around if isinstance(node, ast.If) else (*around, _frame(node, statement.text))
        for name in BLOCKS:
            inner = getattr(node, name, None) or ()
            # After a branch that ends, `else` means the same as going on.
            goes_on = name == "orelse" and isinstance(node, ast.If) and _ends(node.body)
            opening = statement.text if goes_on else f"{name} of {statement.text}"
            yield from _block(inner, opening, inside)


def _statement(node: Header, context: tuple[str, ...]) -> Statement:
    header = header_only(node)
    if isinstance(header, ast.AnnAssign) and header.value:  # a local's annotation does nothing
        header = ast.Assign([header.target], header.value, lineno=header.lineno)
    binds = {name for inner in ast.walk(header) for name in _bound_by(inner)}
    text = ast.unparse(header).strip().removesuffix("\n    pass")
    return Statement(node, text, context, mentions(header), frozenset(binds))


def _bound_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.arg(arg=name):
            return [name]
        case ast.Global(names=names) | ast.Nonlocal(names=names):
            return names
        case ast.alias(name=name, asname=alias):
            return [alias or name.split(".")[0]]
    named = getattr(node, "name", None)
    return [named] if isinstance(named, str) else []


def _frame(node: Header, text: str) -> str:
    if isinstance(node, ast.Try):
        caught = (ast.unparse(handler.type) if handler.type else "" for handler in node.handlers)
        return f"try {[*caught]} {bool(node.finalbody)}"
    return "loop" if isinstance(node, ast.For | ast.While) else text


def _ends(block: Sequence[ast.stmt]) -> bool:
    last = block[-1]
    if isinstance(last, ast.If):
        return bool(last.orelse) and _ends(last.body) and _ends(last.orelse)
    return isinstance(last, ENDS)
