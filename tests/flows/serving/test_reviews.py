"""Notices, the self-check and the assessment, on ledgers that are written by hand."""

from datetime import timedelta

import pytest

from flows.notices import notices
from flows.serving.assessment import assess
from flows.serving.self_check import self_check
from ouroboros import clock
from ouroboros.ledger import open_ledger
from ouroboros.ledger.conduct import Scored
from ouroboros.ledger.entries import (
    ContestHeld,
    CycleEnded,
    CycleStarted,
    GateResult,
    GatesChecked,
    Judged,
    Reading,
    Switched,
)
from ouroboros.records import Judgement, Unit
from ouroboros.records.contest import Contest, Usage
from ouroboros.records.release import Move, Release
from ouroboros.settings import Settings


@pytest.fixture
def project(shop):
    return shop()


@pytest.fixture
def ledger(project):
    return open_ledger(project.path)


def cycle(ledger, status, *entries, **ending):
    ledger = ledger.within(len(ledger.all(CycleStarted)) + 1)
    ledger.append(
        CycleStarted(), *entries, *([CycleEnded(status=status, **ending)] if status else [])
    )


def wait(monkeypatch, **time):
    then = clock.now() + timedelta(**time)
    monkeypatch.setattr(clock, "now", lambda: then)


def gate(holds):
    reading = Reading(criterion="cycles", holds=holds, value="2", wanted="10")
    return GatesChecked(gates=(GateResult(name="day 30", day=30, due=True, readings=(reading,)),))


def test_a_trouble_that_lasts_is_told_once_and_again_if_it_comes_back(ledger):
    for holds in (False, False, True, False):
        cycle(ledger, "unchanged", gate(holds))
    for reason in ("no disk", "no disk", "no git"):
        cycle(ledger, "aborted", reason=reason)
    told = notices(ledger)
    assert [notice.occasion for notice in told] == ["blocked", "blocked", "abort", "abort"]
    assert "day 30 blocks promotion. `cycles` must be 10 (so far: 2)" in told[0].body


def test_a_killed_cycle_is_told_before_the_next_wakes_and_not_again_after(ledger):
    with ledger.lock("cycle"):
        cycle(ledger, None)
        assert notices(ledger) == []
    (before,) = notices(ledger)
    ledger.within(1).append(CycleEnded(status="crashed", reason="killed"))
    assert [notice.key for notice in notices(ledger)] == [before.key] == ["crash cycle 1"]


def test_a_rollback_between_rare_cycles_is_told_and_then_grows_old(ledger, monkeypatch):
    cycle(ledger, "promoted")
    ledger.append(
        Switched(release=Release(base="a"), slot="blue", move=Move.ROLLBACK, reason="slow")
    )
    for expected in (["rollback"], []):
        wait(monkeypatch, days=7)
        cycle(ledger, "unchanged")
        assert [notice.occasion for notice in notices(ledger)] == expected


def test_the_self_check_counts_the_last_day_and_passes_nothing_unmeasured(
    project, ledger, monkeypatch
):
    def check():
        return self_check(project.path, Settings(), ledger)

    assert {each.name for each in check().troubles} >= {"cycles", "backup"}
    cycle(ledger, "crashed")
    wait(monkeypatch, days=2)
    usage = {"model": Usage(asked=4, usable=3, seconds=8)}
    held = ContestHeld(contest=Contest(unit=Unit(path="a.py"), fingerprint="", usage=usage))
    for status, seconds in (("unchanged", 1), ("aborted", 99), ("promoted", 2), ("blocked", 9)):
        cycle(ledger, status, held, seconds=seconds)
    checked = check()
    errors = {share.name: (share.part, share.whole) for share in checked.errors}
    assert errors["cycles that failed"] == (1, 4) and errors["cycles that crashed"] == (0, 4)
    assert errors["unusable answers of model"] == (4, 16)
    times = {timing.name: (timing.median, timing.worst) for timing in checked.times}
    assert times["a cycle"] == (2, 9) and times["an answer of model"] == (2, 2)
    assert "cycles" in {each.name for each in checked.troubles}
    cycle(ledger, "unchanged")
    assert "cycles" not in {each.name for each in check().troubles}


def test_the_assessment_compares_two_weeks_and_names_the_two_weakest_points(ledger, monkeypatch):
    def judged(verdict):
        return Judged(candidate="", judgement=Judgement(verdict=verdict, reason=""), incumbent="")

    full = Scored(points=dict.fromkeys("abcdef", True))
    cycle(ledger, "unchanged", full, judged("preserved"), seconds=10)
    wait(monkeypatch, days=8)
    cycle(ledger, "unchanged", full, *map(judged, ["unproven"] * 3 + ["preserved"]), seconds=30)
    cycle(ledger, "aborted", full)
    no_gates = {"gates": [{"day": day, "criteria": []} for day in (30, 60)]}
    assessed = assess(ledger, Settings.model_validate({"campaign": no_gates}))
    trends = {trend.name: (trend.before, trend.now) for trend in assessed.trends}
    assert trends["cycles"] == (1, 2) and trends["median seconds of a cycle"] == (10, 30)
    assert trends["verdicts unproven"] == (0, 3) and trends["SLOC of live"] == (None, None)
    weakest = [(each.share.name, each.share.rate) for each in assessed.weakest]
    assert weakest == [("verdicts that were decided", 0.25), ("cycles that completed", 0.5)]
    assert "Add tests" in assessed.weakest[0].suggestion
