"""What a statement stands on. If that changes, the statement needs evidence as a new one does."""

import ast
import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ouroboros.syntax import source

Header = ast.stmt | ast.excepthandler


@dataclass(frozen=True)
class StatementContext:
    header: str
    follows: str
    """The statement before it, or the clause that it opens."""
    setters: frozenset[str]
    """The statements that set the variables which it mentions."""


def header_of(node: Header) -> str:
    """A statement without its blocks, as `ast.unparse` spells it."""
    lines = ast.unparse(node).strip().splitlines()
    return next(line for line in lines if not line.startswith("@"))


@functools.lru_cache(maxsize=32)
def contexts_of(code: str) -> Counter[StatementContext]:
    """A function at a time: a statement that moves into a helper stands on its parameters."""
    functions = source.functions(source.parse(code)).values()
    return sum((_within(function.node) for function in functions), Counter())


def _within(function: source.FunctionNode) -> Counter[StatementContext]:
    placed = [(node, header_of(node), follows) for node, follows in _placed([function], "")]
    setters = defaultdict(set)
    for node, header, _ in placed:
        for name in _names(node):
            if not isinstance(name.ctx, ast.Load):
                setters[name.id].add(header)
    return Counter(
        StatementContext(
            header, follows, frozenset().union(*(setters[name.id] for name in _names(node)))
        )
        for node, header, follows in placed
    )


def _placed(block: Sequence[Header], follows: str) -> Iterator[tuple[Header, str]]:
    for node in block:
        yield node, follows
        follows = header_of(node)
        for field in ("body", "handlers", "orelse", "finalbody"):
            # After an arm that exits, `else` is the same as going on.
            goes_on = (
                field == "orelse" and isinstance(node, ast.If) and source.ends_in_jump(node.body)
            )
            opening = follows if goes_on else f"{field} of {follows}"
            yield from _placed(getattr(node, field, ()), opening)
        for case in getattr(node, "cases", ()):
            yield from _placed(case.body, ast.unparse(case.pattern))


def _names(node: ast.AST) -> Iterator[ast.Name]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Name):
            yield child
        elif not isinstance(child, Header):
            yield from _names(child)
