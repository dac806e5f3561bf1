"""mutmut's mutants of single statements. Its API is not stable, so only this file touches it."""

import ast
import copy
import re
from collections.abc import Iterator
from typing import Any

import libcst as cst
from mutmut.mutation.mutators import mutation_operators

from ouroboros.syntax.trees import BLOCKS, Header

# mutmut leaves these calls alone, as nearly all their mutants are errors.
UNMUTATED_CALLS = ("len", "isinstance")
UNQUOTED_SQL = re.compile(r"\s*(SELECT|INSERT INTO|UPDATE|DELETE FROM) [^'\"]*")
HEADER_FIELDS = ("test", "iter", "subject", "guard")
# Each mutant rebuilds its whole statement, so only some nodes of a very long one are mutated.
MAX_NODES_REBUILT = 250_000


def mutated_statements(node: Header) -> Iterator[Header]:
    """Copies of a statement with one fault each. Blocks inside it are kept as they are.

    mutmut has no mutant for `if x: return a`, so a negated condition and a deleted statement
    are added to its operators.
    """
    if not any(hasattr(node, block) for block in BLOCKS):
        yield from (ast.parse(text).body[0] for text in _mutated(ast.unparse(node)))
        if isinstance(node, ast.Expr | ast.Return | ast.Raise | ast.Continue | ast.Delete):
            yield ast.Pass()
        return
    for name in HEADER_FIELDS:
        if expression := getattr(node, name, None):
            negated = [ast.UnaryOp(ast.Not(), expression)] * (name in ("test", "guard"))
            for other in (*mutated_expressions(expression), *negated):
                yield _with(node, name, other)
    items = getattr(node, "items", [])
    for index, item in enumerate(items):
        for other in mutated_expressions(item.context_expr):
            changed = _with(item, "context_expr", other)
            yield _with(node, "items", [*items[:index], changed, *items[index + 1 :]])


def mutated_expressions(node: ast.expr) -> Iterator[ast.expr]:
    for text in _mutated(f"({ast.unparse(node)})"):
        yield ast.parse(text, mode="eval").body


def _with(node: Any, name: str, value: object) -> Any:
    changed = copy.copy(node)
    setattr(changed, name, value)
    return changed


def _mutated(text: str) -> Iterator[str]:
    try:
        module = cst.parse_module(text)
    except (cst.ParserSyntaxError, RecursionError):
        return
    nodes, kinds = [*_mutable(module)], tuple(kind for kind, _, _ in mutation_operators)
    mutable = [node for node in nodes if isinstance(node, kinds)]
    for node in mutable[:: 1 + len(mutable) * len(nodes) // MAX_NODES_REBUILT]:
        for kind, _, operator in mutation_operators:
            for mutated in operator(node) if isinstance(node, kind) else ():
                try:
                    code = module.deep_replace(node, mutated).code  # type: ignore[attr-defined]
                    ast.parse(code)
                except (SyntaxError, cst.CSTValidationError):
                    continue
                if not _is_sql_in_other_case(node, mutated):
                    yield code


def _is_sql_in_other_case(node: Any, mutated: Any) -> bool:
    """Outside quotes, SQL means the same in any case. No evidence could kill such a mutant."""
    if not (isinstance(node, cst.SimpleString) and isinstance(mutated, cst.SimpleString)):
        return False
    text = node.raw_value
    return bool(UNQUOTED_SQL.fullmatch(text)) and text.lower() == mutated.raw_value.lower()


def _mutable(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    called = (
        node.func.value if isinstance(node, cst.Call) and isinstance(node.func, cst.Name) else ""
    )
    if called not in UNMUTATED_CALLS and not isinstance(node, cst.Annotation):
        yield node
        for child in node.children:
            yield from _mutable(child)
