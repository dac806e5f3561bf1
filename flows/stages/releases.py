"""The tasks that move live, and that bring its rewrites to people."""

import functools
from typing import Any

import crucible
from crucible.steps import proofs_again
from flows.engine import wrappers
from flows.stages import steps
from flows.stages.state import Cycle, Incumbent
from handoff import Handoff, Unproven, verified
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.entries import CycleStatus
from ouroboros.records import Judgement, Parity, Version


def bring_up_to_date(cycle: Cycle) -> str | None:
    """Bring live up to people's branch, and check it. Returns why it went back, if it did."""
    with cycle.handoff.noting() as handoff:
        behind = _is_behind(cycle)
        wrappers.task("reconcile", functools.partial(handoff.reconcile, before_advancing=behind))
        if trouble := handoff.finish_watch():
            return trouble
        handoff.delivery.hear()
        if _is_behind(cycle):
            if handoff.release and handoff.is_held_back(cycle.base):
                return "the base was rolled back as the cycle began"
            judge = functools.partial(_judge_carried, cycle)
            wrappers.task("advance the base", handoff.advance, cycle.base, judge)
            if trouble := handoff.finish_watch():
                return trouble
        handoff.take_out_declined()
        troubles = [wrappers.task("check live", handoff.see_through)]
        if handoff.unconfirmed and not _is_behind(cycle):
            troubles += [
                wrappers.task("judge live again", _judge_again, cycle),
                handoff.see_through(),
            ]
        handoff.delivery.retract()
        return "; ".join(filter(None, troubles)) or None


def promote_ready(cycle: Cycle, incumbent: Incumbent) -> tuple[CycleStatus, str]:
    """Put the verified rewrites live, and deliver. The gates have been passed."""
    with cycle.handoff.noting() as handoff:
        status, reason = (
            _promote(cycle, handoff, incumbent) if cycle.ready else (CycleStatus.UNCHANGED, "")
        )
        if handoff.settings.delivery.mode != "branch":
            waits = wrappers.task("deliver", handoff.delivery.offer)
            reason = reason or (f"delivery waits: {waits}" if waits else "")
        return status, reason


def _is_behind(cycle: Cycle) -> bool:
    release = cycle.handoff.release
    return release is None or release.base != cycle.base


def _promote(cycle: Cycle, handoff: Handoff, incumbent: Incumbent) -> tuple[CycleStatus, str]:
    try:
        new = wrappers.task("promote", handoff.promote, incumbent.release, cycle.ready)
    except Unproven as why:
        return CycleStatus.BLOCKED, str(why)
    if new == incumbent.release:
        return CycleStatus.UNCHANGED, ""
    if trouble := wrappers.task("check live", handoff.see_through):
        return CycleStatus.ROLLED_BACK, trouble
    wrappers.task("write the spec", steps.write_spec, cycle, new, incumbent.baseline)
    return CycleStatus.PROMOTED, ""


def _judge_carried(
    cycle: Cycle, base: Version, carried: Version, tests: Parity | None
) -> Judgement:
    """With no deadline: a short budget must not cost the rewrites that are already live."""
    baseline = baseline_of(cycle.target, cycle.ledger, base)
    return _judge_live(cycle, base, carried, baseline, tests=tests)


def _judge_live(cycle: Cycle, old: Version, new: Version, *more: Any, **options: Any) -> Judgement:
    """Some live rewrites can be proved only through the steps of their climbs."""
    ids = cycle.handoff.release.ids if cycle.handoff.release else ()
    candidates = [verified(cycle.ledger, rewrite)[0].candidate for rewrite in ids]
    proofs = proofs_again(cycle.target, old, new, candidates)
    return crucible.judge(cycle.target, old, new, *more, proofs=proofs, **options)


def _judge_again(cycle: Cycle) -> str | None:
    judge = functools.partial(_judge_live, cycle, deadline=cycle.deadline)
    return cycle.handoff.judge_again(judge, lambda: cycle.seconds_left > 0)
