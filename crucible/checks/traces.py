"""The trace check: what leaves the changed code, for code that we cannot see into, is as it was."""

from collections.abc import Collection, Iterator, Sequence

from crucible.change.changed import Changed
from crucible.change.obligations import ObligationKind
from crucible.checks.boundary import no_longer_locked
from crucible.checks.results import Check, Result, ResultBuilder
from crucible.compare.comparison import Comparison, Outcome
from crucible.compare.traces import effects_of, mismatch
from crucible.compare.trials import Trial
from crucible.evidence import Evidence
from crucible.report.descriptions import call_of
from ouroboros.records import Counterexample
from ouroboros.records.reasons import Reason
from ouroboros.redact import redact

ASPECT = "the operations that leave the changed code"


def check_traces(evidence: Evidence, done: Collection[Changed]) -> Iterator[Result]:
    calls = _traced_calls(evidence)
    for obligation, changed in evidence.obligations(ObligationKind.FUNCTION, done):
        answer = ResultBuilder(Check.TRACE, obligation)
        own = [call for call in calls if call.marks & changed.marks]
        yield answer.passed() if changed in evidence.proofs else _answer(answer, evidence, own)


def traced_effects(evidence: Evidence) -> set[str]:
    """The operations that this check answers for, by their text."""
    observations = (each for call in _traced_calls(evidence) for each in call.observations)
    return {step["text"] for each in observations for step in effects_of(each)}


def _traced_calls(evidence: Evidence) -> list[Comparison]:
    """Those in which nothing else was seen to differ. Short replays make the best examples."""
    trials = dict.fromkeys((*evidence.shadow.corpus(), *evidence.shadow.agreed()))
    shortest = sorted(filter(_is_fair, trials), key=lambda trial: trial.script.size)
    calls = [*shortest, *evidence.in_tests()]
    return [
        call
        for call in calls
        if call.outcome in (Outcome.SAME, Outcome.PARTLY_SEEN)
        # An operation may have moved between a helper and its callers, which then judge it.
        if call.subject not in evidence.shadow.helpers
        if any("trace" in each for each in call.observations)
    ]


def _is_fair(trial: Trial) -> bool:
    """How far a call gets with an input that it was not written for is no behaviour."""
    return not (trial.case.varied and trial.replies[0].get("accident"))


def _answer(answer: ResultBuilder, evidence: Evidence, calls: Sequence[Comparison]) -> Result:
    for call in calls:
        if found := mismatch(*call.observations):
            example = Counterexample(
                call=call_of(call),
                aspect=ASPECT,
                incumbent=redact(found.incumbent),
                challenger=redact(found.challenger),
            )
            return answer.not_run(Reason.OPERATIONS_DIFFER, example, what=redact(found.what))
    pairs = [call.observations for call in calls]
    traces = [[pair[side]["trace"] for pair in pairs if "trace" in pair[side]] for side in (0, 1)]
    if names := no_longer_locked(evidence.changed, *traces):
        guard = next(
            step["text"] for each in traces[0] for step in each["effects"] if "locks" in step
        )
        return answer.failed(Reason.BLOCK_SCOPE, names=names, guard=redact(guard))
    return answer.passed()
