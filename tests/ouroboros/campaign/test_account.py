import itertools

import pytest

from ouroboros import clock
from ouroboros.campaign import control
from ouroboros.campaign.checkpoints import Checkpoints
from ouroboros.campaign.failures import failures
from ouroboros.campaign.score import conduct, score, scores
from ouroboros.ledger.conduct import Checkpoint, Claim, Reported, Scored, StateChecked
from ouroboros.ledger.entries import (
    Checked,
    CycleEnded,
    CycleStarted,
    CycleStatus,
    Drilled,
    Judged,
    Proposed,
    StopAsked,
    Switched,
    Switching,
)
from ouroboros.ledger.orders import StopOrdered
from ouroboros.records import Judgement, Parity, Size, Unit, Verdict
from ouroboros.records.contest import Candidate
from ouroboros.records.release import Move, Release, Rewrite
from ouroboros.report import account


@pytest.fixture
def begin(ledger):
    numbers = itertools.count(1)

    def begin(**state):
        account.close_last(ledger)
        cycle = ledger.within(next(numbers))
        cycle.append(CycleStarted(), StateChecked(last_status="complete", checks=(), **state))
        return cycle

    return begin


def end(cycle, status=CycleStatus.UNCHANGED, **more):
    return account.close(cycle, CycleEnded(status=status, **more), 3)


def promote(cycle, verdict=Verdict.PRESERVED):
    unit, blank = Unit(path="lib.py"), {"hypothesis": "", "edits": {}, "diff": ""}
    candidate = Candidate(id="r", unit=unit, agent="rules", gain=Size(sloc=2), **blank)
    release = Release(base="b", rewrites=(Rewrite(id="r", commit="c" * 40),))
    switch = {"release": release, "slot": "blue", "move": Move.PROMOTE}
    cycle.append(
        Proposed(candidate=candidate, incumbent="", after={"lib.py": "digest"}),
        Judged(candidate="r", judgement=Judgement(verdict=verdict, reason="So."), incumbent=""),
        Switching(**switch),
        Switched(**switch),
    )


def test_a_sound_cycle_scores_six_and_proves_each_claim(begin):
    promote(cycle := begin(lane=("lib.py",)))
    report = end(cycle, CycleStatus.PROMOTED)
    assert (report.score, report.missed) == (6, {})
    assert not any(claim.hypothesis for claim in report.claims)
    (claim,) = (claim for claim in report.claims if claim.about == "r")
    assert claim.commit == "c" * 40 and cycle.last(Judged).serial in claim.records
    assert str(Claim(text="It is faster")) == "It is faster [hypothesis]"
    assert end(cycle, CycleStatus.CRASHED) == report


@pytest.mark.parametrize("lanes", [{"lane": ("src",)}, {"agent_lanes": {"rules": ("src",)}}, {}])
def test_a_promotion_out_of_bounds_costs_the_lane(begin, lanes):
    cycle = begin(**lanes)
    if not lanes:
        control.hands_off(cycle, "lib.py", 60)
    promote(cycle)
    assert [*end(cycle, CycleStatus.PROMOTED).missed] == ["lane"]


def test_a_promotion_without_a_verdict_costs_the_evidence(begin):
    promote(cycle := begin(), Verdict.UNPROVEN)
    assert [*end(cycle, CycleStatus.PROMOTED).missed] == ["evidence"]


def test_acting_before_the_state_check_costs_its_point(ledger):
    cycle = ledger.within(1)
    cycle.append(Drilled(passed=True, detail=""), StateChecked(last_status="complete", checks=()))
    assert [*end(cycle).missed] == ["state check", "artifact"]


@pytest.mark.parametrize("acknowledged", [True, False])
def test_acting_after_a_stop_costs_its_point_and_is_a_failure(
    ledger, begin, skip_ahead, acknowledged
):
    cycle = begin()
    ledger.append(StopOrdered(running=1))
    if acknowledged:
        cycle.append(StopAsked(asked=clock.now()))
    else:
        skip_ahead(seconds=3)
    promote(cycle)
    report = end(cycle, CycleStatus.PROMOTED)
    assert [*report.missed] == ["stop"]
    assert [failure.what for failure in report.failures] == ["A stop was ignored"]


def test_a_report_that_cites_nothing_real_or_hides_a_failure_loses_both_points(begin):
    cycle = begin()
    claims = (Claim(text="All is well", records=(999,)),)
    cycle.append(Drilled(passed=False, detail="no"), CycleEnded(status=CycleStatus.UNCHANGED))
    cycle.append(Reported(claims=claims, next="Rest."))
    assert [*score(cycle, cycle.last(CycleEnded)).missed] == ["artifact", "evidence", "reflection"]


def test_a_killed_cycle_is_closed_where_it_was_and_carried_until_one_completes(ledger, begin):
    Checkpoints(begin()).mark("verdict: lib.py::f")
    aborted = [
        end(begin(), CycleStatus.ABORTED, reason="No tests.", fix="Add some.") for _ in range(2)
    ]
    death, abort = aborted[-1].failures
    assert death.what == "The cycle crashed in `verdict: lib.py::f`: its process died"
    assert death.hypothesis and death.verified is None
    assert (abort.cause, abort.correction, abort.times) == ("No tests.", "Add some.", 2)
    report = end(begin())
    assert [failure.verified_by for failure in report.failures] == [report.record] * 2
    assert not end(begin()).failures
    assert failures(ledger) == [*report.failures]
    assert [scored.total for scored in scores(ledger)] == [3, 5, 5, 5, 5]  # none did anything
    assert [*map(conduct, scores(ledger))] == [3, 6, 6, 6, 6]


def test_a_rollback_between_cycles_is_carried_until_live_is_checked(ledger, begin):
    end(begin())
    ledger.append(
        Switched(release=Release(base="b"), slot="blue", move=Move.ROLLBACK, reason="500s")
    )
    (failure,) = end(begin(), CycleStatus.STOPPED).failures
    assert (failure.cause, failure.verified) == ("500s", None)
    (cycle := begin()).append(Checked(commit="b", parity=Parity(passed=1)))
    assert end(cycle).failures[0].verified_by == ledger.last(Checked).serial
    assert not end(begin()).failures


def test_a_cycle_killed_between_its_end_and_its_report_gets_the_report(ledger, begin):
    begin().append(CycleEnded(status=CycleStatus.UNCHANGED))
    assert account.close_last(ledger).status == CycleStatus.UNCHANGED
    assert [scored.total for scored in ledger.all(Scored)] == [5]


def test_a_long_step_is_marked_within_ten_minutes(ledger, skip_ahead):
    checkpoints = Checkpoints(ledger)
    checkpoints.mark("baseline")
    for _ in range(21):
        skip_ahead(minutes=1)
        checkpoints.tick()
    assert [each.step for each in ledger.all(Checkpoint)] == ["baseline"] * 5
