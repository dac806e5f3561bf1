"""The shadow check: there were calls, both versions agreed on them, and none is left open."""

from collections.abc import Collection, Iterator

from crucible.change.changed import Changed
from crucible.change.obligations import ObligationKind
from crucible.checks.results import Check, Result, ResultBuilder
from crucible.compare.comparison import Outcome
from crucible.compare.inplace import UNFINISHED
from crucible.compare.trials import Trial
from crucible.evidence import Evidence
from crucible.report.emitter import Emitter
from ouroboros.records import Counterexample
from ouroboros.records.reasons import Reason

# A difference that no test reproduces is given up after so many of its inputs.
MAX_EXPLAINED = 3
NOT_REPRODUCED = "it differs in a replay, but not in a test written from it"
DOUBTS = {
    Outcome.DIFFERENT: Reason.PRIVATE_DIFFERS,
    Outcome.PRIVATE: Reason.STATE_DIFFERS,
    Outcome.DOUBTFUL: Reason.DOUBTFUL,
}


def check_shadow(
    evidence: Evidence, emitter: Emitter, done: Collection[Changed], has_hosts: bool
) -> Iterator[Result]:
    """A function whose search is not `done` gets an answer only if something stands against it."""
    compared = evidence.compared()
    for obligation, changed in evidence.obligations(ObligationKind.FUNCTION, evidence.changed):
        answer = ResultBuilder(Check.SHADOW, obligation)
        if example := _difference(evidence, emitter, changed, has_hosts):
            # One that is not proved may have made the call's arguments.
            is_proved = evidence.proofs.keys() >= {*evidence.changed} and not changed.only_moved
            reason = Reason.PROVER_FAULT if is_proved else Reason.DIFFERS
            yield answer.failed(reason, example, aspect=example.aspect)
        elif doubt := _doubt(answer, evidence, emitter, changed):
            yield doubt
        elif changed not in done:
            continue
        elif changed in evidence.proofs and changed.only_moved:
            yield answer.passed(Reason.MOVED, what=_move(changed))
        elif changed in evidence.proofs:
            yield answer.passed(Reason.PROVED)
        elif not evidence.in_place.finished:
            yield answer.not_run(Reason.UNCOMPARED, why=UNFINISHED)
        elif call := evidence.open_call(changed):
            facts = {"name": call.subject.node.name, "test": call.test, "why": call.why}
            yield answer.not_run(Reason.CALL_UNCOMPARED, None, **facts)
        elif calls := sum(not marks.isdisjoint(changed.marks) for marks in compared):
            yield answer.passed(Reason.AGREED, calls=calls, mutants="")
        elif why := evidence.why_uncompared(changed.marks):
            yield answer.not_run(Reason.UNCOMPARED, why=why)
        else:
            yield answer.not_run(Reason.UNCALLED)
    if not evidence.changed:
        yield from _without_functions(evidence, emitter, has_hosts)


def _move(changed: Changed) -> str:
    old, new = (side.definition for side in changed.sides)
    if old.key == new.key:
        return "It only names the same things in another way"
    if old.key[1] == new.key[1]:
        return f"It moved to {new.path}"
    return f"It is now `{new.key[1]}`" + ("" if old.path == new.path else f" in {new.path}")


def _without_functions(evidence: Evidence, emitter: Emitter, has_hosts: bool) -> Iterator[Result]:
    """An offered call may show a difference although only a module's own statements changed."""
    found = evidence.shadow.written
    for obligation in evidence.change.of_kind(ObligationKind.MODULE)[:1]:
        answer = ResultBuilder(Check.SHADOW, obligation)
        for trial in (*found.different, *found.doubtful)[:1]:
            is_certain = has_hosts and trial.outcome is Outcome.DIFFERENT
            if is_certain and (example := emitter.explained(trial)):
                yield answer.failed(Reason.DIFFERS, example, aspect=example.aspect)
            else:
                why = trial.why or NOT_REPRODUCED
                yield answer.not_run(Reason.DOUBTFUL, emitter.described(trial), why=why)


def _difference(
    evidence: Evidence, emitter: Emitter, changed: Changed, has_hosts: bool
) -> Counterexample | None:
    found = evidence.differences(changed)
    replays = [each for each in found if isinstance(each, Trial)]
    in_tests = [each for each in found if not isinstance(each, Trial)]
    explain = emitter.explained if has_hosts else emitter.described
    return next(filter(None, map(explain, (*replays[:MAX_EXPLAINED], *in_tests))), None)


def _doubt(
    answer: ResultBuilder, evidence: Evidence, emitter: Emitter, changed: Changed
) -> Result | None:
    if found := evidence.differences(changed):
        return answer.not_run(Reason.DOUBTFUL, emitter.described(found[0]), why=NOT_REPRODUCED)
    if doubt := evidence.doubt_about(changed):
        return answer.not_run(DOUBTS[doubt.outcome], emitter.described(doubt), why=doubt.why)
    return None
