"""Which errors a `try` or a `suppress` catches that its counterpart does not."""

import ast
from collections.abc import Collection, Sequence

from ouroboros.syntax.statements import Statement
from ouroboros.syntax.trees import Header, error_types, header_only


def name_of(kind: ast.expr) -> str:
    return ast.unparse(kind).rpartition(".")[2]


def handled_there(own: Sequence[Statement], other: Collection[Statement]) -> dict[Header, set[str]]:
    """For each handler and `with` of `own`: what the other version catches around the same work."""
    found: dict[Header, set[str]] = {}
    for guard in (each.node for each in own if error_types(each.node)):
        work = {part for each in own if guard in each.tries for part in _work(each)}
        counterparts = {each.tries for each in other if each.tries}
        overlap = {
            tries: sum(len(work & _work(each)) for each in other if each.tries == tries)
            for tries in counterparts
        }
        best = [tries for tries, count in overlap.items() if count == max(overlap.values()) > 0]
        caught = [{name_of(kind) for t in tries for kind in error_types(t)} for tries in best]
        for node in (guard, *getattr(guard, "handlers", ())):
            found.setdefault(node, set.intersection(*caught) if caught else set())
    return found


def _work(statement: Statement) -> set[str]:
    """What it is known by, even if it was reworded."""
    calls = (n for n in ast.walk(header_only(statement.node)) if isinstance(n, ast.Call))
    read = statement.names - statement.binds
    return {statement.text, *read, *map(ast.unparse, calls)}
