"""What each job but the cycle does."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from flows import notices
from flows.pages import campaign, reviews
from flows.serving.assessment import assess
from flows.serving.jobs import Form, Result, Served, WaiverForm, Why
from flows.serving.self_check import self_check
from handoff.day_gates import gates
from handoff.moves import by_hand, measuring
from handoff.moves.drill import drill_by_hand
from handoff.releases.live import Live
from ouroboros.campaign import clock, control, idle
from ouroboros.campaign.stop import Stop
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import CycleEnded, GatesChecked, Switched
from ouroboros.redact import redact
from ouroboros.settings.campaign import SECONDS_IN
from ouroboros.target import open_clone, open_target
from ouroboros.wording import count

IN_THE_UI = "ordered in the Prefect UI"


@dataclass(frozen=True)
class Call:
    served: Served
    ledger: Ledger
    stop: Stop
    form: Form

    @property
    def reason(self) -> str:
        given = self.form.reason.strip() if isinstance(self.form, Why) else ""
        return redact(f"{IN_THE_UI}: {given}") if given else IN_THE_UI


def _check_gates(call: Call) -> Result:
    settings, ledger = call.served.settings(), replace(call.ledger, guard=call.stop.check)
    switched, ended = ledger.last(Switched), ledger.last(CycleEnded)
    failing = any(gate.blocks for gate in gates.evaluate(ledger, settings, due_only=True))
    if switched and failing and not ledger.is_locked("cycle"):  # which would upset the timings
        target = open_target(open_clone(call.served.repo), switched.release.base, settings)
        live = Live(target.clone, ledger, target.fill)
        live.reconcile()
        measuring.check_gates(target, live, ended.waiting if ended else ())
    results = gates.evaluate(ledger, settings)
    checked = GatesChecked(gates=tuple(gate for gate in results if gate.due))
    ledger.append(checked)
    day, shown = clock.days_since(queries.day_zero(ledger, settings)), campaign.gates(results)
    if why := [
        f"The gate of {name} fails on {why}." for name, why in notices.blocking(checked).items()
    ]:
        return Result("Blocked", " ".join(why), False, shown)
    return Result("Open", f"Day {day}: promotion is open.", True, shown)


def _drill(call: Call) -> Result:
    if call.ledger.last(Switched) is None:
        return Result("Skipped", "Nothing is live yet.")
    drilled = drill_by_hand(call.served.repo, call.served.settings(), call.stop.check)
    return Result(drilled.outcome.capitalize(), f"Rehearsed: {drilled.detail}.", drilled.passed)


def _self_check(call: Call) -> Result:
    idle.settle(call.ledger)
    checked = self_check(call.served.repo, call.served.settings(), call.ledger)
    call.ledger.append(checked)
    shown = reviews.self_check(checked)
    if checked.troubles:
        why = "; ".join(f"{check.name}: {check.detail}" for check in checked.troubles)
        return Result("Unhealthy", why, False, shown)
    return Result("Healthy", f"All {len(checked.checks)} checks pass.", True, shown)


def _assess(call: Call) -> Result:
    assessed = assess(call.ledger, call.served.settings())
    call.ledger.append(assessed)
    weakest = "; ".join(f"{each.share.name}, {each.share}" for each in assessed.weakest)
    shown = [*reviews.assessment(assessed), *campaign.strategy(call.ledger)]
    return Result("Assessed", f"Weakest: {weakest or 'nothing was measured'}.", True, shown)


def _roll_back(call: Call) -> Result:
    served = call.served
    old, new = by_hand.undo(served.repo, served.settings(), call.ledger, None, reason=call.reason)
    gone = count(len({*old.ids} - {*new.ids}), "rewrite")
    return Result("Done", f"Live went from {old.commit[:10]} to {new.commit[:10]}, less {gone}.")


def _stop(call: Call) -> Result:
    running = control.stop(call.served.repo, call.ledger, call.reason)
    ending = f"Cycle {running} is told to stop. " if running else ""
    return Result("Done", f"{ending}Nothing runs until `resume`.")


def _resume(call: Call) -> Result:
    resumed = control.resume(call.served.repo, call.ledger)
    return Result("Done", "Cycles run again." if resumed else "It was not stopped.")


def _waive(call: Call) -> Result:
    form = call.form
    assert isinstance(form, WaiverForm)
    seconds = form.days * SECONDS_IN["d"]
    waived = control.waive(call.ledger, call.served.settings(), form.day, form.reason, seconds)
    until = f"{waived.waiver.until:%Y-%m-%d %H:%M} UTC"
    return Result("Done", f"The gate of day {form.day} is waived until {until}.")


ACTIONS: dict[str, Callable[[Call], Result]] = {
    "gates": _check_gates,
    "drill": _drill,
    "self-check": _self_check,
    "assessment": _assess,
    "rollback": _roll_back,
    "stop": _stop,
    "resume": _resume,
    "waive": _waive,
}
