"""The coverage check: each changed statement and branch ran in a call that was compared."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache

from crucible.change.changed import Changed, Side
from crucible.change.classes import head
from crucible.change.code import Code
from crucible.change.implied import ruled_out
from crucible.change.marks import Mark
from crucible.change.obligations import ObligationKind
from crucible.change.swaps import span_of
from crucible.checks.results import Check, Result, ResultBuilder
from crucible.evidence import Evidence
from crucible.proof import unreachable
from ouroboros.records.reasons import Reason
from ouroboros.redact import redact
from ouroboros.syntax.names import Comprehension, last_name
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.statements import text_of


def check_coverage(evidence: Evidence, done: Collection[Changed]) -> Iterator[Result]:
    missing = {site for changed in done for site in gaps(evidence, changed)}
    exercised = evidence.exercised()
    for obligation, _ in evidence.obligations(ObligationKind.STATEMENT, done):
        answer, site = ResultBuilder(Check.COVERAGE, obligation), obligation.detail
        if site not in missing:
            yield answer.passed()
        elif site.substitution:
            yield answer.not_run(Reason.ALWAYS_EQUAL, what=redact(str(site.substitution)))
        elif site.mark in exercised:
            yield answer.not_run(Reason.UNREACHED, text=f"{site.text} (for one that it wraps)")
        elif why := evidence.why_uncompared({site.mark}):
            yield answer.not_run(Reason.UNCOMPARED, why=why)
        else:
            yield answer.not_run(Reason.UNREACHED, text=site.text)


def gaps(evidence: Evidence, changed: Changed) -> list[Mark]:
    """What had to run and did not. A proof needs nothing to, and nor does what never can."""
    if changed in evidence.proofs:
        return []
    fed = changed.fed if changed.fed and _has_other_helper(evidence, changed) else set()
    missing = (changed.required | fed) - evidence.exercised() | _untaken(evidence, changed)
    missing -= _dead_marks(evidence.change.old, evidence.change.new, changed) if missing else set()
    missing -= _making_closures(changed, evidence.exercised()) if missing else set()
    missing -= _kept_branches(evidence.changed, changed) if missing else set()
    return [site for side in changed.sides for site in side.marked.sites if site.mark in missing]


def unexercised(evidence: Evidence, changed: Changed) -> tuple[str, ...]:
    found: dict[tuple[str, int], str] = {}
    for site in (each for each in gaps(evidence, changed) if not each.substitution):
        is_old = changed.old and site.mark in changed.old.marked.marks
        found.setdefault(("incumbent" if is_old else "challenger", site.line), redact(site.text))
    return tuple(f"{version} line {line}: {text}" for (version, line), text in found.items())


def _untaken(evidence: Evidence, decorator: Changed) -> set[int]:
    """A new decorator must take each branch for each function that it wraps in the same way."""
    taken = defaultdict[str, list[set[int]]](list)
    for wrapped in () if decorator.old else evidence.changed:
        for node in wrapped.new.definition.node.decorator_list if wrapped.new else ():
            if last_name(head(node)) == decorator.definition.node.name and wrapped.old:
                taken[ast.unparse(node)].append(decorator.required & evidence.exercised_by(wrapped))
    return {mark for own in taken.values() for mark in set.union(*own) - set.intersection(*own)}


def _has_other_helper(evidence: Evidence, changed: Changed) -> bool:
    """Whether one that it calls may give something else now, which its users make up for."""
    words = {word.lstrip(".") for word in changed.mentions}
    return any(
        helper.definition in evidence.shadow.left_to_callers
        or (not helper.comparable and len({*map(_results, helper.sides)}) > 1)
        for helper in evidence.changed
        if helper.definition.node.name in words
    )


def _results(side: Side) -> frozenset[str]:
    nodes = ast.walk(side.definition.node)
    return frozenset(
        ast.unparse(each) for each in nodes if isinstance(each, ast.Return | ast.Yield)
    )


def _making_closures(changed: Changed, exercised: Collection[int]) -> set[int]:
    """A decorator defines and returns its wrapper at import. A call of that shows that it did."""
    found = set()
    for marks in (side.marked.statements for side in changed.sides):
        for inner in (each for each in marks if isinstance(each, FunctionNode)):
            if any(marks.get(each) in exercised for each in inner.body):
                handing = [n for n in marks if text_of(n) == f"return {inner.name}"]
                found |= {marks[each] for each in (inner, *(handing if len(handing) == 1 else ()))}
    return found


def _kept_branches(everything: Collection[Changed], changed: Changed) -> set[int]:
    """Inside a comprehension that the other version has word for word. It only has to run."""
    found = set()
    for side, others in ((changed.old, "new"), (changed.new, "old")):
        near = (each for each in everything if each is changed or len(each.sides) == 1)
        theirs = filter(None, (getattr(each, others) for each in near))
        known = {ast.unparse(node) for each in theirs for node in _branching(each)}
        kept = (node for node in (_branching(side) if side else ()) if ast.unparse(node) in known)
        spans = {span_of(inner) for node in kept for inner in ast.walk(node)}
        sites = side.marked.sites if side else ()
        found |= {
            s.mark
            for s in sites
            if s.outcome and s.outcome[1] is not None and s.outcome[0] in spans
        }
    return found


def _branching(side: Side) -> Iterator[ast.AST]:
    nodes = ast.walk(side.definition.node)
    return (node for node in nodes if isinstance(node, Comprehension | ast.GeneratorExp))


@lru_cache(maxsize=16)
def _dead_marks(old: Code, new: Code, changed: Changed) -> set[int]:
    found = set()
    for code, side in zip((old, new), (changed.old, changed.new), strict=True):
        if side:
            path, qualname = side.definition.key
            dead = unreachable(code.module(path), qualname, code, path)
            outcomes = {(span_of(test), truth) for test, truth in dead.outcomes}
            outcomes.update(ruled_out(side.definition.node.body))
            sites = side.marked.sites
            found |= {
                s.mark for s in sites if s.statement in dead.statements or s.outcome in outcomes
            }
    return found
