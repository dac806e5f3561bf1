"""The tasks that work on one unit. Each ends in a state that says what came of it."""

import logging
from collections.abc import Callable
from typing import Any

import prefect
from prefect import State, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Cancelled, Completed, Failed

from flows.engine import endings
from flows.stages import approvals, contests, sweep, unions
from flows.stages.state import Cycle, UnitProgress
from ouroboros import wording
from ouroboros.campaign.stop import Stopped
from ouroboros.errors import CannotRun
from ouroboros.ledger import queries
from ouroboros.ledger.entries import Judged
from ouroboros.records import Unit, Verdict
from ouroboros.records.contest import Candidate
from ouroboros.redact import redact
from ouroboros.report import sections, text

log = logging.getLogger(__name__)

FORGE_SHARE = 0.3
"""Of the time left. What the Forge makes is worth nothing until the Crucible has judged it."""


@task(task_run_name="contest: {unit}", cache_policy=NO_CACHE)
def contest(cycle: Cycle, unit: Unit) -> State[Any]:
    if failure := _failure_of(contests.hold_contest, cycle, unit):
        return failure
    progress = sweep.reread(cycle, unit)
    if progress.contenders or progress.winner:
        return Completed(name="Proposed")
    if progress.rejected:
        return Cancelled(name="Refused", message=redact(progress.rejected[-1].reason))
    return Cancelled(name="NoRewrite", message="No agent had a rewrite that passed the checks.")


@task(task_run_name="verdict: {unit}", cache_policy=NO_CACHE)
def verdict(cycle: Cycle, unit: Unit) -> State[Any]:
    ledger, ids = cycle.ledger, [each.id for each in cycle.progress[unit].contenders]
    judge = contests.judge if unit.qualname else unions.judge
    if failure := _failure_of(judge, cycle, unit):
        return failure
    sweep.reread(cycle, unit)
    verdicts = queries.latest(ledger, Judged, ids, cycle=ledger.cycle).values()
    if not verdicts:
        return Cancelled(name="Unjudged")
    last = max(verdicts, key=lambda judged: judged.serial).judgement
    if last.verdict == Verdict.PRESERVED:
        return Completed(name="Preserved", message=wording.evidence(last))
    for finding in last.functions:
        if example := finding.counterexample:  # for whoever opens the task
            shown = text.render([sections.counterexample(example)])
            prefect.get_run_logger().error("%s behaves differently:\n%s", finding.name, shown)
    look = Cancelled if last.verdict == Verdict.UNPROVEN else Failed
    return look(name=last.verdict.capitalize(), message=redact(last.reason))


@task(task_run_name="approved: {candidate.id}", cache_policy=NO_CACHE)
def approval(cycle: Cycle, candidate: Candidate) -> State[Any]:
    """What a person approved joins the winners, if it still holds on today's incumbent."""
    if not approvals.holds(cycle, candidate):
        return Cancelled(name="Unproven", message="The approval does not cover today's verdict.")
    cycle.approved.append(candidate.id)
    return Completed(name="Approved")


def _failure_of(
    step: Callable[[Cycle, UnitProgress], None], cycle: Cycle, unit: Unit
) -> State[Any] | None:
    """Take the step. A fault of ours costs the unit this cycle, and the others nothing."""
    try:
        step(cycle, cycle.progress[unit])
    except Exception as raised:
        error = cycle.stop.explain(raised)
        if isinstance(error, CannotRun | OSError):
            raise
        if not isinstance(error, Stopped):
            log.warning("%s is left out of this cycle: %r", unit, error)
            cycle.faults[unit] = error
        return endings.state_after(error, Failed)
    return None
