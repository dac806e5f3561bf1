"""The cycle as a Prefect flow, with a subflow for each stage. `flows.run` starts it."""

import contextlib
import functools
import logging
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from prefect import State, flow, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed, Failed

from flows import artifacts
from flows.engine import endings, runs
from flows.engine.endings import Halted
from flows.engine.server import current_server
from flows.stages import approvals, cluster, contests, releases, steps, sweep, units
from flows.stages.state import Cycle
from forge.strategy.review import review
from handoff import Overtaken
from ouroboros.errors import CannotRun
from ouroboros.ledger.entries import CycleStatus
from ouroboros.wording import count

log = logging.getLogger(__name__)


class AllRejected(Exception):
    """No rewrite of a round was preserved. The cycle goes on."""


def stage(body: Callable[[Cycle], State[Any]]) -> Callable[[Cycle], State[Any]]:
    """A stop comes first, an error becomes a state, and the run is named for what came of it."""

    @functools.wraps(body)
    def run(cycle: Cycle) -> State[Any]:
        try:
            cycle.reach(body.__name__)
            state = body(cycle)
        except Exception as error:
            state = endings.state_after(cycle.stop.explain(error), Failed)
        if not state.is_cancelled():  # a stop has no time for it
            runs.rename(f"{cycle.title}: {state.message}")
        return state

    return run


@flow(name="cycle", flow_run_name="{cycle.title}", persist_result=False)
@runs.outermost
def cycle_flow(cycle: Cycle) -> State[Any]:
    """Make the code simpler, gather evidence that it behaves the same, and put it live."""
    try:
        wake(cycle)
        mirror(cycle)
        with cluster.employed(cycle):
            for candidate in approvals.waiting(cycle):
                units.approval(cycle, candidate)
            before = None
            # This ends, as a unit has only so many contests and verdicts.
            while cycle.progress != before:
                before = cycle.progress
                if sweep.to_contest(cycle):
                    forge(cycle)
                if sweep.to_judge(cycle):
                    with contextlib.suppress(AllRejected):
                        crucible(cycle)
        handoff(cycle)
    except Halted as halted:
        cycle.outcome = halted.status, halted.reason
    except Overtaken:
        cycle.outcome = CycleStatus.UNCHANGED, "live was moved by hand during the cycle"
    learn(cycle)
    return report(cycle)


@flow(flow_run_name="{cycle.title}: wake")
@stage
def wake(cycle: Cycle) -> State[Any]:
    """Bring live up to people's branch, and check it."""
    if trouble := releases.bring_up_to_date(cycle):
        raise Halted(CycleStatus.ROLLED_BACK, trouble)
    return Completed(message=f"caught up with {cycle.handoff.base_branch}")


@flow(flow_run_name="{cycle.title}: mirror")
@stage
def mirror(cycle: Cycle) -> State[Any]:
    """Survey live, write the spec, and rank the hotspots."""
    began = time.monotonic()
    cycle.incumbent = steps.survey(cycle)
    cycle.set_aside(2 * (time.monotonic() - began))  # Handoff may survey twice more
    sweep.begin(cycle)
    return Completed(message=count(len(cycle.incumbent.spec.hotspots), "hotspot"))


@flow(flow_run_name="{cycle.title}: forge")
@stage
def forge(cycle: Cycle) -> State[Any]:
    """Hold a contest for each unit that is due one."""
    queue = sweep.to_contest(cycle)
    log.info("Forge: holding %s", count(len(queue), "contest"))
    with contests.shared_workshop(cycle, len(queue)):
        ends = sweep.take_turns(cycle, units.contest, queue, units.FORGE_SHARE)
    proposed = sum(state.is_completed() for state in ends)
    return Completed(message=f"rewrites for {proposed} of {count(len(ends), 'unit')}")


@flow(flow_run_name="{cycle.title}: crucible")
@stage
def crucible(cycle: Cycle) -> State[Any]:
    """Judge each unit's candidates, until one is preserved."""
    queue = sweep.to_judge(cycle)
    log.info("Crucible: judging rewrites of %s", count(len(queue), "unit"))
    sweep.judge_ahead(cycle, queue)
    ends = sweep.take_turns(cycle, units.verdict, queue)
    told = ", ".join(f"{n} {name}".lower() for name, n in Counter(s.name for s in ends).items())
    if ends and not any(state.is_completed() for state in ends):
        return Failed(name="Rejected", message=told, data=AllRejected())
    return Completed(message=told or "no verdict")


@flow(flow_run_name="{cycle.title}: handoff")
@stage
def handoff(cycle: Cycle) -> State[Any]:
    """Check the gates, combine the winners, and switch live."""
    note = sweep.sum_up(cycle)
    if why := releases.check_gates(cycle):
        raise Halted(CycleStatus.BLOCKED, why)
    status, reason = releases.promote_ready(cycle)
    cycle.outcome = status, reason or note
    return endings.state_of(status, reason or status)


@task(task_run_name="learn", cache_policy=NO_CACHE)
def learn(cycle: Cycle) -> None:
    """A fault here costs the cycle nothing: the next review reads the same ledger."""
    if not cycle.settings.learning.enabled:
        return
    try:
        review(cycle.ledger, cycle.settings)
    except (CannotRun, OSError):
        raise
    except Exception as error:
        cycle.stop.check()
        log.warning("Nothing was learnt from this cycle: %r", error)


def report(cycle: Cycle) -> State[Any]:
    if faults := cycle.faults:
        raise next(iter(faults.values()))
    told = cycle.end(*cycle.outcome)
    spec = cycle.incumbent.spec if cycle.is_surveyed else None  # waking may have rolled back
    artifacts.publish_cycle(current_server(), cycle.handoff, told, spec)
    return endings.state_of(told.status, told.reason)
