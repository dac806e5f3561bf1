"""The tasks that work on one unit. Each ends in a state that says what came of it."""

import logging
from collections.abc import Callable
from typing import Any

from prefect import State, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Cancelled, Completed, Failed

from flows.engine import endings
from flows.stages import approvals, contests, unions
from flows.stages.progress import UnitProgress
from flows.stages.state import Cycle, Incumbent
from flows.stages.sweep import Sweep
from ouroboros import wording
from ouroboros.campaign.stop import Stopped
from ouroboros.errors import CannotRun
from ouroboros.ledger import queries
from ouroboros.ledger.entries import Judged
from ouroboros.records import Unit, Verdict
from ouroboros.records.contest import Candidate
from ouroboros.redact import redact

log = logging.getLogger(__name__)

FORGE_SHARE = 0.3
"""Of the time left. What the Forge makes is worth nothing until the Crucible has judged it."""


@task(task_run_name="contest: {unit}", cache_policy=NO_CACHE)
def contest(sweep: Sweep, unit: Unit, is_last: bool) -> State[Any]:
    if failure := _failure_of(contests.hold_contest, sweep, unit, is_last):
        return failure
    progress = sweep.reread(unit)
    if progress.contenders or progress.winner:
        return Completed(name="Proposed")
    if progress.fallen:
        return Cancelled(name="Refused", message=redact(progress.fallen[-1].reason))
    return Cancelled(name="NoRewrite", message="No agent had a rewrite that passed the checks.")


@task(task_run_name="verdict: {unit}", cache_policy=NO_CACHE)
def verdict(sweep: Sweep, unit: Unit, is_last: bool) -> State[Any]:
    ledger, ids = sweep.cycle.ledger, [each.id for each in sweep.units[unit].contenders]
    judge = contests.judge if unit.qualname else unions.judge
    if failure := _failure_of(judge, sweep, unit, is_last):
        return failure
    sweep.reread(unit)
    verdicts = queries.latest(ledger, Judged, ids, cycle=ledger.cycle).values()
    if not verdicts:
        return Cancelled(name="Unjudged")
    last = max(verdicts, key=lambda judged: judged.serial).judgement
    if last.verdict == Verdict.PRESERVED:
        return Completed(name="Preserved", message=wording.evidence(last))
    look = Cancelled if last.verdict == Verdict.UNPROVEN else Failed
    return look(name=last.verdict.capitalize(), message=redact(last.reason))


@task(task_run_name="approved: {candidate.id}", cache_policy=NO_CACHE)
def approval(sweep: Sweep, candidate: Candidate) -> State[Any]:
    """What a person approved joins the winners, if it still holds on today's incumbent."""
    if not approvals.holds(sweep.cycle, sweep.incumbent, candidate):
        return Cancelled(name="Unproven", message="The approval does not cover today's verdict.")
    sweep.approved.append(candidate.id)
    return Completed(name="Approved")


def _failure_of(
    step: Callable[[Cycle, Incumbent, UnitProgress], None], sweep: Sweep, unit: Unit, is_last: bool
) -> State[Any] | None:
    """Take the step. A fault of ours costs the unit this cycle, and the others nothing."""
    try:
        step(sweep.turn_of(is_last), sweep.incumbent, sweep.units[unit])
    except Exception as raised:
        error = sweep.cycle.stop.explain(raised)
        if isinstance(error, CannotRun | OSError):
            raise
        if not isinstance(error, Stopped):
            log.warning("%s is left out of this cycle: %r", unit, error)
            sweep.cycle.faults[unit] = error
        return endings.state_after(error, Failed)
    return None
