"""The boundary check: the traffic is equal, or the other traffic was shown to do the same work."""

import ast
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import zip_longest

from crucible.boundary import sql
from crucible.boundary.variations import Variation, VariationKind
from crucible.change.changed import Changed
from crucible.change.obligations import ObligationKind
from crucible.checks.results import Check, Result, ResultBuilder
from crucible.compare.reruns import Experiment
from crucible.evidence import Evidence, may_wait
from ouroboros.records.reasons import Reason
from ouroboros.redact import redact
from ouroboros.syntax.names import mentions
from ouroboros.syntax.trees import Header, all_statements, first_line, header_only
from probe.messages import Locking

# With fewer sets of rows, agreement on other SQL may well be luck.
LEAST_ROW_VARIATIONS = 6
MAX_SHOWN = 200


def check_boundary(evidence: Evidence, done: Collection[Changed]) -> Iterator[Result]:
    for obligation, changed in evidence.obligations(ObligationKind.FUNCTION, done):
        answer = ResultBuilder(Check.BOUNDARY, obligation)
        yield answer.passed() if changed in evidence.proofs else _answer(answer, evidence, changed)


def _answer(answer: ResultBuilder, evidence: Evidence, changed: Changed) -> Result:
    boundary = evidence.boundary
    agreed = boundary.agreed(changed.marks)
    if why := boundary.unsettled(changed):
        return answer.not_run(Reason.UNCOMPARED, why=why)
    attempts = [each for each in boundary.made if changed.marks.intersection(each.site["hits"])]
    is_needed = evidence.in_place.crossed & changed.marks or (attempts and may_wait(changed))
    if is_needed and not agreed:
        whys = (each.why for each in attempts if each.why)
        return answer.not_run(
            Reason.UNCOMPARED, why=next(whys, "none could be made again in its test")
        )
    varied = [each for each in agreed if each.variation != Variation()]
    refused = [each.why for each in boundary.made if each.variation != Variation() and each.why]
    if refused and not varied and any(any(each.traffic) for each in agreed):
        return answer.not_run(Reason.UNVARIED, why=refused[0])
    if is_needed and _only_replayed(evidence, changed, agreed):
        return answer.not_run(Reason.UNCOMPARED, why="a replay does not see its SQL or its locks")
    if differing := _other_outline(agreed):
        old, new = (redact(each or "nothing more", MAX_SHOWN) for each in differing)
        return answer.failed(Reason.TRAFFIC_DIFFERS, old=old, new=new)
    olds, news = ([each.replies[side] for each in agreed] for side in (0, 1))
    if names := no_longer_locked(evidence.changed, olds, news):
        return answer.failed(Reason.LOCK_SCOPE, names=names)
    tried = [e for e in agreed if e.variation.kind is VariationKind.ROWS and e.replies[0]["rows"]]
    reached = frozenset[int]().union(*(each.marks for each in tried))
    for each in (each for each in agreed if each.has_other_sql):
        if len(tried) < LEAST_ROW_VARIATIONS or each.marks & changed.required - reached:
            old, new = next(p for p in zip_longest(*each.statements, fillvalue="") if p[0] != p[1])
            return answer.not_run(
                Reason.SQL_UNTRIED, sql=redact(" ".join((new or old).split()), MAX_SHOWN)
            )
    return answer.passed()


def _only_replayed(evidence: Evidence, changed: Changed, agreed: Sequence[Experiment]) -> bool:
    """Whether a part that may decide on SQL or on a lock was reached by replays alone."""
    reached = {mark for each in agreed for mark in each.marks}
    missed = evidence.replayed() - reached
    kinds = {kind for each in agreed for traffic in each.traffic for kind, _ in traffic}
    nodes = (n for s in changed.sides for n, mark in s.marked.statements.items() if mark in missed)
    may_lock = "lock" in kinds and not _guards_alike(changed)
    may_cross = "sql" in kinds or may_lock or any(map(_may_cross, nodes))
    return bool(missed & changed.required and may_cross)


def _guards_alike(changed: Changed) -> bool:
    """Whether both versions have the same `with` blocks, and nothing has left one."""
    if len(changed.sides) < 2 or ".acquire" in changed.mentions:
        return False
    headers, inside, outside = [], [], []
    for function in (side.definition.node for side in changed.sides):
        every = [node for node in all_statements(function) if isinstance(node, ast.stmt)][1:]
        blocks = [node for node in every if isinstance(node, ast.With | ast.AsyncWith)]
        held = {node for block in blocks for node in all_statements(block)}
        words = {node: _shared_words(header_only(node)) for node in every}
        headers.append([*map(first_line, blocks)])
        inside.append({word for node in every if node in held for word in words[node]})
        outside.append({word for node in every if node not in held for word in words[node]})
    return (
        bool(headers[0]) and headers[0] == headers[1] and not (inside[0] - outside[0]) & outside[1]
    )


def _may_cross(statement: Header) -> bool:
    calls = mentions(header_only(statement)) & {".execute", ".acquire"}
    return isinstance(statement, ast.With | ast.AsyncWith) or bool(calls)


def _other_outline(agreed: Sequence[Experiment]) -> tuple[str, str] | None:
    """The first step that differs. With no rows a loop of writes is none, so where the SQL of
    the test's own call differs already, varied calls are judged by their results."""
    rewritten = [e.site for e in agreed if e.variation == Variation() and e.has_other_sql]
    for each in agreed:
        old, new = map(sql.outline, each.traffic)
        is_excused = (
            each.variation.kind in (VariationKind.ROWS, VariationKind.ARGUMENT)
            and each.site in rewritten
        )
        if old != new and not (is_excused and ({*old} <= {*new} or {*new} <= {*old})):
            return next(pair for pair in zip_longest(old, new, fillvalue="") if pair[0] != pair[1])
        if lost := sql.lost_orders(*each.statements):
            return f"order by {', '.join(lost)}", "no such order"
    return None


def no_longer_locked(
    changed: Sequence[Changed], olds: Sequence[Locking], news: Sequence[Locking]
) -> str:
    """What the incumbent uses only under a lock, and the challenger also without it, as a list."""
    statements = {
        mark: node
        for each in changed
        for side in each.sides
        for node, mark in side.marked.statements.items()
    }

    def words(passed: Iterable[list[int]]) -> set[str]:
        marks = statements.keys() & {mark for each in passed for mark in each}
        return {word for mark in marks for word in _shared_words(header_only(statements[mark]))}

    guarded = words(each["locked"] for each in olds) - words(each["unlocked"] for each in olds)
    escaped = guarded & words(each["unlocked"] for each in news)
    return ", ".join(sorted({f"`{word.lstrip('.')}`" for word in escaped}))


def _shared_words(statement: ast.AST) -> frozenset[str]:
    """To hand on a result, or to enter the block that takes the lock, touches nothing shared."""
    is_result = isinstance(statement, ast.Return) and isinstance(statement.value, ast.Name)
    if is_result or isinstance(statement, ast.With | ast.AsyncWith):
        return frozenset()
    return mentions(statement) - {"self", "cls", ".acquire", ".release"}
