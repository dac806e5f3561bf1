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
from flows.stages import approvals, cluster, learning, releases, steps, sweep_results, units
from flows.stages.sweep import Sweep
from handoff import Overtaken
from ouroboros.ledger.entries import CycleStatus
from ouroboros.report.answers import headline
from ouroboros.wording import count

log = logging.getLogger(__name__)


class AllRejected(Exception):
    """No rewrite of a round was preserved. The cycle goes on."""


def stage(body: Callable[[Sweep], State[Any]]) -> Callable[[Sweep], State[Any]]:
    """A stop comes first, an error becomes a state, and the run is named for what came of it."""

    @functools.wraps(body)
    def run(sweep: Sweep) -> State[Any]:
        try:
            sweep.cycle.reach(body.__name__)
            state = body(sweep)
        except Exception as error:
            state = endings.state_after(sweep.cycle.stop.explain(error), Failed)
        if not state.is_cancelled():  # a stop has no time for it
            runs.rename(f"{sweep.title}: {state.message}")
        return state

    return run


@flow(name="cycle", flow_run_name="{sweep.title}", persist_result=False)
@runs.outermost
def cycle(sweep: Sweep) -> State[Any]:
    """Make the code simpler, gather evidence that it behaves the same, and put it live."""
    try:
        wake(sweep)
        mirror(sweep)
        with cluster.employed(sweep.cycle, sweep.incumbent):
            for candidate in approvals.waiting(sweep.cycle, sweep.incumbent):
                units.approval(sweep, candidate)
            while sweep.has_moved():
                if sweep.to_contest():
                    forge(sweep)
                if sweep.to_judge():
                    with contextlib.suppress(AllRejected):
                        crucible(sweep)
        handoff(sweep)
    except Halted as halted:
        sweep.outcome = halted.status, halted.reason
    except Overtaken:
        sweep.outcome = CycleStatus.UNCHANGED, "live was moved by hand during the cycle"
    learn(sweep)
    return report(sweep)


@flow(flow_run_name="{sweep.title}: wake")
@stage
def wake(sweep: Sweep) -> State[Any]:
    """Bring live up to people's branch, and check it."""
    if trouble := releases.bring_up_to_date(sweep.cycle):
        raise Halted(CycleStatus.ROLLED_BACK, trouble)
    return Completed(message=f"live is on {sweep.cycle.base[:10]}")


@flow(flow_run_name="{sweep.title}: mirror")
@stage
def mirror(sweep: Sweep) -> State[Any]:
    """Survey live, write the spec, and rank the hotspots."""
    began = time.monotonic()
    incumbent = steps.survey(sweep.cycle)
    sweep.cycle.set_aside(2 * (time.monotonic() - began))  # Handoff may survey twice more
    sweep.begin(incumbent)
    return Completed(message=count(len(incumbent.spec.hotspots), "hotspot"))


@flow(flow_run_name="{sweep.title}: forge")
@stage
def forge(sweep: Sweep) -> State[Any]:
    """Hold a contest for each unit that is due one."""
    log.info("Forge: holding %s", count(len(sweep.to_contest()), "contest"))
    ends = sweep.take(units.contest, sweep.to_contest(), units.FORGE_SHARE)
    proposed = sum(state.is_completed() for state in ends)
    return Completed(message=f"rewrites for {proposed} of {count(len(ends), 'unit')}")


@flow(flow_run_name="{sweep.title}: crucible")
@stage
def crucible(sweep: Sweep) -> State[Any]:
    """Judge each unit's candidates, until one is preserved."""
    log.info("Crucible: judging rewrites of %s", count(len(sweep.to_judge()), "unit"))
    ends = sweep.take(units.verdict, sweep.to_judge())
    told = ", ".join(f"{n} {name}".lower() for name, n in Counter(s.name for s in ends).items())
    if ends and not any(state.is_completed() for state in ends):
        return Failed(name="Rejected", message=told, data=AllRejected())
    return Completed(message=told or "no verdict")


@flow(flow_run_name="{sweep.title}: handoff")
@stage
def handoff(sweep: Sweep) -> State[Any]:
    """Check the gates, combine the winners, and switch live."""
    note = sweep_results.sum_up(sweep.cycle, sweep.progress, sweep.approved)
    if why := releases.check_gates(sweep.cycle):
        raise Halted(CycleStatus.BLOCKED, why)
    status, reason = releases.promote_ready(sweep.cycle, sweep.incumbent)
    sweep.outcome = status, reason or note
    return endings.state_of(status, reason or status)


@task(task_run_name="learn", cache_policy=NO_CACHE)
def learn(sweep: Sweep) -> None:
    learning.learn(sweep.cycle)


def report(sweep: Sweep) -> State[Any]:
    if faults := sweep.cycle.faults:
        raise next(iter(faults.values()))
    told = sweep.end(*sweep.outcome)
    runs.rename(f"{sweep.title}: {headline(told)}")
    artifacts.publish_report(sweep, told)
    return endings.state_of(told.status, told.reason)
