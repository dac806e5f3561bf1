"""A clock that is set back opens nothing that was shut."""

from handoff.day_gates.gates import evaluate
from ouroboros import clock
from ouroboros.campaign import control
from ouroboros.ledger import queries
from ouroboros.ledger.entries import Began, CycleStarted, Drilled, StopAsked
from ouroboros.ledger.orders import StopOrdered
from ouroboros.settings import Settings


def gate(ledger):
    return evaluate(ledger, Settings())[0]


def test_a_gate_stays_due_and_a_waiver_stays_expired(ledger, skip_ahead):
    ledger.append(Began(repo="", branch="main"))
    skip_ahead(days=31)
    control.waive(ledger, Settings(), 30, "an outage", 3600)
    assert not gate(ledger).blocks
    skip_ahead(hours=2)
    ledger.append(CycleStarted(), Drilled(passed=True, detail=""))
    skip_ahead(minutes=-90)
    assert gate(ledger).blocks
    skip_ahead(days=-20)
    assert gate(ledger).blocks and "drill" in {each.criterion for each in gate(ledger).failing}


def test_a_waiver_lasts_no_longer_and_what_was_ended_stays_ended(ledger, skip_ahead):
    for day in (30, 60):
        control.waive(ledger, Settings(), day, "an outage", 3600)
    control.withdraw_waiver(ledger, 60)
    for path in ("held", "released"):
        control.hands_off(ledger, path, 3600)
    control.release(ledger, "released")
    skip_ahead(minutes=-1)
    assert control.waiver_of(ledger, 30) and not control.waiver_of(ledger, 60)
    skip_ahead(days=-365)
    assert not control.waiver_of(ledger, 30)
    assert [order.path for order in control.held_paths(ledger)] == ["held"]


def test_work_from_before_a_stop_does_not_pass_for_disobedience(ledger, skip_ahead, tmp_path):
    cycle = ledger.within(1)
    cycle.append(Drilled(passed=True, detail=""))
    skip_ahead(hours=-1)
    control.stop(tmp_path, ledger)
    cycle.append(StopAsked(asked=ledger.last(StopOrdered).at))
    assert control.is_stopped(ledger) and clock.now() < ledger.last(Drilled).at
    assert not queries.effect_after(ledger, ledger.last(StopAsked))
