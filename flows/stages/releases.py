"""The tasks that move live, and that bring its rewrites to people."""

import functools
import logging
from dataclasses import replace
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

import crucible
from crucible import proofs_again
from flows.engine.endings import Halted
from flows.stages import steps, tidy_ups
from flows.stages.state import Cycle
from handoff import Unproven, verified
from ouroboros.campaign.lanes import bounds_now
from ouroboros.ledger import queries
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.entries import CycleStatus, Proposed, Switching
from ouroboros.metrics import cost
from ouroboros.records import Judgement, Parity, Version
from ouroboros.records.release import Release

log = logging.getLogger(__name__)


class OutOfBounds(Exception):
    """A path became hands-off while a release that changes it was being checked."""


def bring_up_to_date(cycle: Cycle) -> str | None:
    """Bring live up to people's branch, and check it. Returns why it went back, if it did."""
    with cycle.handoff.noting() as handoff:
        handoff.reconcile(before_advancing=_is_behind(cycle))
        if trouble := handoff.finish_watch():
            return trouble
        handoff.delivery.hear()
        if _is_behind(cycle):
            if handoff.release and handoff.is_held_back(cycle.base):
                return "the base was rolled back as the cycle began"
            advance(cycle)
            if trouble := handoff.finish_watch():
                return trouble
        handoff.take_out_declined()
        troubles = [check_live(cycle)]
        if handoff.unconfirmed and not _is_behind(cycle):
            troubles += [judge_again(cycle), check_live(cycle)]
        handoff.delivery.retract()
        return "; ".join(filter(None, troubles)) or None


def promote_ready(cycle: Cycle) -> tuple[CycleStatus, str]:
    """Put the verified rewrites live, and deliver. The gates have been passed."""
    cycle.reach("promote")
    allowed = _allowed(cycle)
    try:
        with allowed.handoff.noting() as handoff:
            status = _promote(allowed) if allowed.ready else CycleStatus.UNCHANGED
            waits = deliver(allowed) if handoff.settings.delivery.mode != "branch" else None
    except OutOfBounds as why:
        return CycleStatus.UNCHANGED, str(why)
    if status == CycleStatus.PROMOTED:  # or until the next cycle the gates would seem to fail
        cycle.handoff.measure()
    return status, f"delivery waits: {waits}" if waits else ""


@task(task_run_name="advance the base", cache_policy=NO_CACHE)
def advance(cycle: Cycle) -> None:
    cycle.handoff.advance(cycle.base, functools.partial(_judge_carried, cycle))


@task(task_run_name="check live", cache_policy=NO_CACHE)
def check_live(cycle: Cycle) -> str | None:
    return cycle.handoff.see_through()


@task(task_run_name="judge live again", cache_policy=NO_CACHE)
def judge_again(cycle: Cycle) -> str | None:
    judge = functools.partial(_judge_live, cycle, deadline=cycle.deadline)
    return cycle.handoff.judge_again(judge, lambda: cycle.seconds_left > 0)


@task(task_run_name="check the gates", cache_policy=NO_CACHE)
def check_gates(cycle: Cycle) -> str | None:
    """Returns why nothing may be promoted, if so."""
    gates = [gate for gate in cycle.handoff.check_gates(cycle.ready) if gate.blocks]
    failing = (f"{g.name} ({', '.join(r.criterion for r in g.failing)})" for g in gates)
    return f"a gate fails: {'; '.join(failing)}" if gates else None


@task(task_run_name="promote", cache_policy=NO_CACHE)
def promote(cycle: Cycle, release: Release) -> Release:
    return cycle.handoff.promote(release, cycle.ready)


@task(task_run_name="deliver", cache_policy=NO_CACHE)
def deliver(cycle: Cycle) -> str | None:
    return cycle.handoff.delivery.offer()


def _is_behind(cycle: Cycle) -> bool:
    release = cycle.handoff.release
    return release is None or release.base != cycle.base


def _allowed(cycle: Cycle) -> Cycle:
    """The cycle, with only those rewrites ready whose diffs are in bounds, and not too many.

    Its ledger refuses the switch if one of their paths becomes hands-off in the meantime.
    """
    ledger, settings = cycle.ledger, cycle.settings
    chosen: list[Proposed] = []
    since = queries.evidence_since(ledger)
    for proposed, judged in (verified(ledger, rewrite) for rewrite in cycle.ready):
        if judged.serial < since:
            log.warning("%s waits for a verdict in today's conditions", proposed.subject)
        elif why := bounds_now(settings, ledger, proposed.candidate.agent).objection(
            *proposed.after
        ):
            log.warning("%s waits, as %s", proposed.subject, why)
        else:
            chosen.append(proposed)
    if most := settings.cycle.rewrites:
        chosen = sorted(chosen, key=lambda each: -cost(each.candidate.gain))[:most]
    paths, earlier = {path for each in chosen for path in each.after}, ledger.last(Switching)

    def guard() -> None:
        if ledger.guard:
            ledger.guard()
        why = bounds_now(settings, ledger).objection(*paths)
        if why and ledger.last(Switching) == earlier:  # after the intent, a switch must finish
            raise OutOfBounds(why)

    ready = tidy_ups.gathered(cycle, [proposed.subject for proposed in chosen])
    return cycle.but(ready=ready, ledger=replace(ledger, guard=guard))


def _promote(cycle: Cycle) -> CycleStatus:
    try:
        new = promote(cycle, cycle.incumbent.release)
    except Unproven as why:
        raise Halted(CycleStatus.BLOCKED, str(why)) from None
    if new == cycle.incumbent.release:
        return CycleStatus.UNCHANGED
    if trouble := check_live(cycle):
        raise Halted(CycleStatus.ROLLED_BACK, trouble)
    steps.write_spec(cycle, new, cycle.incumbent.baseline)
    return CycleStatus.PROMOTED


def _judge_carried(
    cycle: Cycle, base: Version, carried: Version, tests: Parity | None
) -> Judgement:
    """With no deadline: a short budget must not cost the rewrites that are already live."""
    baseline = baseline_of(cycle.target, cycle.ledger, base)
    return _judge_live(cycle, base, carried, baseline, tests=tests)


def _judge_live(cycle: Cycle, old: Version, new: Version, *more: Any, **options: Any) -> Judgement:
    """Some live rewrites can be proved only through the steps that made them."""
    ids = cycle.handoff.release.ids if cycle.handoff.release else ()
    candidates = [verified(cycle.ledger, rewrite)[0].candidate for rewrite in ids]
    proofs = proofs_again(cycle.target, old, new, candidates)
    return crucible.judge(cycle.target, old, new, *more, proofs=proofs, **options)
