"""What each job but the cycle does."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from flows import notices, review
from flows.pages import campaign, reviews
from flows.serving.assessment import assess
from flows.serving.jobs import (
    Form,
    GateForm,
    JobResult,
    ReasonForm,
    RevertForm,
    ReviewForm,
    RollbackForm,
    ServedTarget,
    WaiverForm,
)
from flows.serving.self_check import self_check
from handoff import Handoff
from ouroboros.campaign import control, idle
from ouroboros.campaign.stop import Stop
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import CycleEnded, GatesChecked
from ouroboros.records.release import IN_THE_UI
from ouroboros.redact import redact
from ouroboros.report import sections
from ouroboros.report.blocks import Table
from ouroboros.report.cycle import Summaries
from ouroboros.settings.campaign import SECONDS_IN
from ouroboros.wording import gain, moment

RESUME = "Let cycles run again with `ouroboros resume`."


@dataclass(frozen=True)
class Call:
    served: ServedTarget
    ledger: Ledger
    stop: Stop
    form: Form

    @property
    def handoff(self) -> Handoff:
        return Handoff(self.served.repo, self.served.settings(), self.ledger)

    @property
    def reason(self) -> str:
        given = self.form.reason.strip() if isinstance(self.form, ReasonForm | RollbackForm) else ""
        return redact(f"{IN_THE_UI}: {given}") if given else IN_THE_UI


def _check_gates(call: Call) -> JobResult:
    ledger = replace(call.ledger, guard=call.stop.check)
    handoff, ended = replace(call.handoff, ledger=ledger), ledger.last(CycleEnded)
    if handoff.release and handoff.is_blocked and not ledger.is_locked("cycle"):  # for the timings
        handoff.reconcile()
        handoff.check_gates(ended.waiting if ended else ())
    results = handoff.gates()
    checked = GatesChecked(gates=tuple(gate for gate in results if gate.due))
    ledger.append(checked)
    day, shown = handoff.day, [*map(sections.gate, results)]
    if blocking := notices.blocking(checked):
        why = " ".join(
            f"The gate of {name} blocks promotion. {why}" for name, why in blocking.items()
        )
        fixes = [r.fix for gate in results if gate.blocks for r in gate.failing]
        waivers = [sections.waiving(gate, "") for gate in results if gate.blocks]
        return JobResult("Blocked", why, False, shown, [*dict.fromkeys(fixes), *waivers])
    return JobResult("Open", f"Day {day}: promotion is open.", True, shown)


def _drill(call: Call) -> JobResult:
    if call.handoff.release is None:
        return JobResult("Skipped", "Nothing is live yet.")
    drilled = replace(call.handoff, check=call.stop.check).drill()
    return JobResult(drilled.outcome.capitalize(), f"Rehearsed: {drilled.detail}.", drilled.passed)


def _self_check(call: Call) -> JobResult:
    idle.settle(call.ledger)
    checked = self_check(call.served.repo, call.served.settings(), call.ledger)
    call.ledger.append(checked)
    shown = reviews.self_check(checked)
    if checked.troubles:
        why = "; ".join(f"{check.name}: {check.detail}" for check in checked.troubles)
        return JobResult("Unhealthy", why, False, shown)
    return JobResult("Healthy", f"All {len(checked.checks)} checks pass.", True, shown)


def _assess(call: Call) -> JobResult:
    assessed = assess(call.ledger, call.served.settings())
    call.ledger.append(assessed)
    weakest = "; ".join(f"{each.share.name}, {each.share}" for each in assessed.weakest)
    shown = [*reviews.assessment(assessed), *campaign.strategy(call.ledger)]
    return JobResult("Assessed", f"Weakest: {weakest or 'nothing was measured'}.", True, shown)


def _roll_back(call: Call) -> JobResult:
    return _take_back(call, None)


def _revert(call: Call) -> JobResult:
    assert isinstance(call.form, RevertForm)
    return _take_back(call, queries.find_candidate(call.ledger, call.form.id.strip()).candidate.id)


def _take_back(call: Call, rewrite: str | None) -> JobResult:
    old, new = call.handoff.take_back(rewrite, call.reason)
    if new == old:
        text = "It was merged, so it is reverted on the base. Live follows in the next cycle."
        return JobResult("Done", text)
    gone = Summaries(call.ledger).all([each for each in old.ids if each not in new.ids])
    text = f"Live went from {old.commit[:10]} to {new.commit[:10]}."
    if gone:
        text = f"Taken out of live, and not offered again: {sections.some(gone)}. {text}"
    if new.base != old.base:
        text += f" The base {old.base[:10]} waits until its branch moves again."
    rows = [(each.id, each.unit, gain(each.gain)) for each in gone]
    return JobResult("Done", text, tables=[Table("Taken out", ("id", "where", "gain lost"), rows)])


def _stop(call: Call) -> JobResult:
    running = control.stop(call.served.repo, call.ledger, call.reason)
    ending = f"Cycle {running} is told to stop. " if running else ""
    return JobResult("Done", f"{ending}Nothing runs until `resume`.", advice=[RESUME])


def _resume(call: Call) -> JobResult:
    resumed = control.resume(call.served.repo, call.ledger)
    return JobResult("Done", "Cycles run again." if resumed else "It was not stopped.")


def _waive(call: Call) -> JobResult:
    form = call.form
    assert isinstance(form, WaiverForm)
    seconds = form.days * SECONDS_IN["d"]
    waived = control.waive(call.ledger, call.served.settings(), form.day, form.reason, seconds)
    text = f"The gate of day {form.day} is waived until {moment(waived.waiver.until)}."
    return JobResult("Done", text, advice=["To end that sooner, use `ouroboros withdraw-waiver`."])


def _withdraw_waiver(call: Call) -> JobResult:
    assert isinstance(call.form, GateForm)
    control.withdraw_waiver(call.ledger, call.form.day)
    return JobResult("Done", f"The gate of day {call.form.day} counts again.")


def _approve(call: Call) -> JobResult:
    form = call.form
    assert isinstance(form, ReviewForm)
    decided = review.approve(call.served.repo, call.ledger, form.id.strip(), form.by, call.reason)
    return JobResult("Done", f"{decided.candidate} is {decided}. The next cycle takes it up.")


def _reject(call: Call) -> JobResult:
    form = call.form
    assert isinstance(form, ReviewForm)
    decided = review.reject(call.ledger, form.id.strip(), form.by, call.reason)
    return JobResult("Done", f"{decided.candidate} is {decided}. It is not offered again.")


ACTIONS: dict[str, Callable[[Call], JobResult]] = {
    "gates": _check_gates,
    "drill": _drill,
    "self-check": _self_check,
    "assessment": _assess,
    "rollback": _roll_back,
    "revert": _revert,
    "stop": _stop,
    "resume": _resume,
    "waive": _waive,
    "withdraw-waiver": _withdraw_waiver,
    "approve": _approve,
    "reject": _reject,
}
