"""The shadow check: both versions agreed on every call, and there were calls."""

from collections.abc import Collection, Iterator

from crucible.change.obligations import ObligationKind
from crucible.change.reach import Changed
from crucible.checks.results import Check, Result, ResultBuilder
from crucible.compare.trials import Outcome, Trial
from crucible.evidence import Evidence
from crucible.report import counterexamples
from ouroboros.records import Counterexample
from ouroboros.records.reasons import Reason

# A difference that no test reproduces is given up after so many of its inputs.
MAX_EXPLAINED = 3
NOT_REPRODUCED = "it differs in a replay, but not in a test written from it"


def check_shadow(
    evidence: Evidence, done: Collection[Changed], has_hosts: bool
) -> Iterator[Result]:
    """A function whose search is not `done` gets an answer only if something stands against it."""
    explained: dict[Trial, Counterexample | None] = {}
    compared = evidence.compared()
    for obligation, changed in evidence.obligations(ObligationKind.FUNCTION, evidence.changed):
        answer = ResultBuilder(Check.SHADOW, obligation)
        if example := _difference(evidence, changed, explained, has_hosts):
            reason = Reason.PROVER_FAULT if changed in evidence.proofs else Reason.DIFFERS
            yield answer.failed(reason, example, aspect=example.aspect)
        elif doubt := _doubt(answer, evidence, changed):
            yield doubt
        elif changed not in done:
            continue
        elif changed in evidence.proofs:
            yield answer.passed(Reason.PROVED)
        elif calls := sum(not marks.isdisjoint(changed.marks) for marks in compared):
            yield answer.passed(Reason.AGREED, calls=calls, mutants="")
        elif why := evidence.why_uncompared(changed.marks):
            yield answer.not_run(Reason.UNCOMPARED, why=why)
        else:
            yield answer.not_run(Reason.UNCALLED)


def _difference(
    evidence: Evidence,
    changed: Changed,
    explained: dict[Trial, Counterexample | None],
    has_hosts: bool,
) -> Counterexample | None:
    for trial in evidence.shadow.counterexamples_for(changed)[:MAX_EXPLAINED]:
        if not has_hosts:
            return counterexamples.described(trial)
        if trial not in explained:
            explained[trial] = counterexamples.explained(evidence.shadow, trial)
        if explained[trial]:
            return explained[trial]
    calls = (call for call in evidence.observed() if call.marks & changed.marks)
    public = (
        call for call in calls if call.outcome is Outcome.DIFFERENT and not call.subject.private
    )
    return next((call.difference for call in public), None)


def _doubt(answer: ResultBuilder, evidence: Evidence, changed: Changed) -> Result | None:
    reasons = {
        Outcome.DIFFERENT: Reason.PRIVATE_DIFFERS,
        Outcome.PRIVATE: Reason.STATE_DIFFERS,
        Outcome.DOUBTFUL: Reason.DOUBTFUL,
    }
    for trial in evidence.shadow.counterexamples_for(changed)[:1]:
        return answer.not_run(Reason.DOUBTFUL, counterexamples.described(trial), why=NOT_REPRODUCED)
    if doubt := evidence.shadow.doubt_about(changed):
        return answer.not_run(
            reasons[doubt.outcome], counterexamples.described(doubt), why=doubt.why
        )
    for call in evidence.observed():
        if call.outcome in reasons and call.marks & changed.marks:
            return answer.not_run(reasons[call.outcome], call.difference, why=call.why)
    return None
