"""Ways to be shorter without being simpler. A rewrite may add none of them."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from ouroboros.syntax import source

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
DENSEST = 50
"""Expressions in one statement, literals aside."""
MOST_TERMS = 5  # more cannot be kept in mind while reading
NAMELESS = re.compile(r"_*(helper|func|function|fn|part|block|step|extracted\w*|aux)?_*\d*", re.I)


def golf(before: str, after: str) -> str | None:
    old, new = (Counter(_tricks(source.shared_tree(text))) for text in (before, after))
    return next((f"code golf: {trick}" for trick in new - old), None)


def _tricks(module: ast.Module) -> Iterator[str]:
    for node in ast.walk(module):
        if trick := _trick(node):
            yield trick
        if isinstance(node, ast.stmt):
            yield from _crowding(node)
    starts = Counter(node.lineno for node in ast.walk(module) if isinstance(node, ast.stmt))
    yield from ("several statements on a line" for count in starts.values() if count > 1)


def _trick(node: ast.AST) -> str | None:
    match node:
        case ast.IfExp() if _count(node, ast.IfExp) > 1:
            return "a conditional expression inside another"
        case ast.Expr(ast.BoolOp() | ast.IfExp() | ast.ListComp() | ast.SetComp()):
            return "an expression used as a statement"
        case ast.Assign([ast.Name()], ast.Lambda()):
            return "a lambda given a name"
        case ast.Subscript(ast.Tuple() | ast.List(), ast.Compare() | ast.UnaryOp(ast.Not())):
            return "a condition used as an index"
        case ast.BinOp(ast.Compare(), ast.Mult()) | ast.BinOp(_, ast.Mult(), ast.Compare()):
            return "multiplying by a condition"
        case ast.Call(ast.Name("eval" | "exec" | "locals" | "globals" | "__import__" as name)):
            return f"a call of {name}"
        case ast.FunctionDef(name) if NAMELESS.fullmatch(name):
            return f"a helper called {name}"
        case _ if isinstance(node, COMPREHENSIONS) and _count(node, ast.comprehension) > 2:
            return "more than two loops in a comprehension"
    return None


def _crowding(statement: ast.stmt) -> Iterator[str]:
    own = [child for child in ast.iter_child_nodes(statement) if isinstance(child, ast.expr)]
    nodes = [node for child in own for node in ast.walk(child) if isinstance(node, ast.expr)]
    if sum(not isinstance(node, ast.Constant) for node in nodes) > DENSEST:
        yield "too much in one statement"
    if sum(len(node.values) - 1 for node in nodes if isinstance(node, ast.BoolOp)) >= MOST_TERMS:
        yield f"a condition of more than {MOST_TERMS} terms"
    if sum(isinstance(node, ast.NamedExpr) for node in nodes) > 1:
        yield "several assignments inside one expression"


def _count(node: ast.AST, kind: type[ast.AST]) -> int:
    return sum(isinstance(inner, kind) for inner in ast.walk(node))
