"""The cycle as a Prefect flow, with a subflow for each stage. `flows.run` starts it."""

import functools
import itertools
import logging
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from prefect import State

from flows import artifacts
from flows.engine import endings, wrappers
from flows.stages import (
    approvals,
    cluster,
    contests,
    learning,
    modules,
    releases,
    steps,
    sweep_results,
    unions,
)
from flows.stages.progress import UnitProgress, standing_of
from flows.stages.state import Cycle, Incumbent
from handoff import Overtaken
from ouroboros import wording
from ouroboros.campaign.report import Report
from ouroboros.campaign.stop import Stopped
from ouroboros.errors import CannotRun
from ouroboros.ledger.entries import CycleStatus
from ouroboros.metrics import cost
from ouroboros.records import Unit

log = logging.getLogger(__name__)

T = TypeVar("T")
Outcome = tuple[CycleStatus, str]
Step = Callable[[Cycle, Incumbent, UnitProgress], None]

# Of the time left. What the Forge makes is worth nothing until the Crucible has judged it.
FORGE_SHARE = 0.3


def run_flow(cycle: Cycle, end: Callable[[CycleStatus, str], Report]) -> None:
    """Run the cycle in Prefect. `end` writes its outcome in the ledger."""

    def whole() -> State[Any]:
        try:
            status, reason = stages(cycle)
        except Overtaken:
            status, reason = CycleStatus.UNCHANGED, "live was moved by hand during the cycle"
        except Exception:
            cycle.stop.check()  # what a stop has killed fails in many ways
            raise
        artifacts.publish_report(cycle, end(status, reason))
        return endings.state_of(status, reason)

    name = f"{cycle.target.repo.name}, cycle {cycle.ledger.cycle}"
    cancel = functools.partial(cycle.stop.ask, "Cancel in the Prefect UI")
    if wrappers.run_cycle_flow(whole, name, cycle.ledger.target, cancel).is_cancelled():
        raise Stopped


def stages(cycle: Cycle) -> Outcome:
    if trouble := _stage(wake, cycle):
        return CycleStatus.ROLLED_BACK, trouble
    incumbent = _stage(mirror, cycle)
    with cluster.employed(cycle, incumbent):
        approved = _approved(cycle, incumbent)
        standings = _rounds(cycle, incumbent)
    outcome = _stage(handoff, cycle, incumbent, standings, approved)
    wrappers.task("learn", learning.learn, cycle)
    if cycle.faults:
        raise next(iter(cycle.faults.values()))
    return outcome


def _approved(cycle: Cycle, incumbent: Incumbent) -> list[str]:
    """What people approved, if it still holds on today's incumbent."""
    return [
        candidate.id
        for candidate in approvals.waiting(cycle, incumbent)
        if wrappers.task(
            "approved", approvals.holds, cycle, incumbent, candidate, about=candidate.id
        )
    ]


def _rounds(cycle: Cycle, incumbent: Incumbent) -> list[UnitProgress]:
    own = {unit: standing_of(cycle, incumbent, unit) for unit in incumbent.units if unit.qualname}
    standings = modules.beside(cycle, incumbent, own)
    for number in itertools.count(1):  # ends, as each unit has only so many contests and verdicts
        before = list(standings.values())
        if hungry := _due(cycle, standings, lambda standing: standing.wants_contest):
            own |= _stage(forge, cycle, incumbent, hungry, round=number)
            standings = modules.beside(cycle, incumbent, own)
        if ready := _due(cycle, standings, lambda standing: bool(standing.contenders)):
            own |= _stage(crucible, cycle, incumbent, ready, round=number)
            standings = modules.beside(cycle, incumbent, own)
        if list(standings.values()) == before:
            break
    return before


def wake(cycle: Cycle) -> str | None:
    """Returns why live was rolled back, if it was."""
    return releases.bring_up_to_date(cycle)


def mirror(cycle: Cycle) -> Incumbent:
    release = cycle.handoff.release
    assert release is not None, "waking makes one"
    incumbent = wrappers.task("survey", steps.survey, cycle, release)
    artifacts.publish_hotspots(cycle, incumbent)
    return incumbent


def forge(
    cycle: Cycle, incumbent: Incumbent, standings: Sequence[UnitProgress]
) -> dict[Unit, UnitProgress]:
    log.info("Forge: holding %s", wording.count(len(standings), "contest"))
    left = cycle.seconds_left
    reserve = 0 if math.isinf(left) else left * (1 - FORGE_SHARE)
    return _each(cycle, incumbent, standings, "contest", contests.hold_contest, reserve)


def crucible(
    cycle: Cycle, incumbent: Incumbent, standings: Sequence[UnitProgress]
) -> dict[Unit, UnitProgress]:
    log.info("Crucible: judging rewrites of %s", wording.count(len(standings), "unit"))
    best_first = sorted(standings, key=functools.partial(_place_in_queue, cycle, incumbent))
    return _each(cycle, incumbent, best_first, "verdict", _judge, 0)


def _judge(cycle: Cycle, incumbent: Incumbent, standing: UnitProgress) -> None:
    (contests.judge if standing.unit.qualname else unions.judge)(cycle, incumbent, standing)


def handoff(
    cycle: Cycle, incumbent: Incumbent, standings: Sequence[UnitProgress], approved: Sequence[str]
) -> Outcome:
    note = sweep_results.sum_up(cycle, standings)
    cycle.ready, cycle.idle = [*approved, *cycle.ready], cycle.idle and not approved
    gates = wrappers.task("gates", steps.check_gates, cycle)
    if failing := [
        f"{g.name} ({', '.join(r.criterion for r in g.failing)})" for g in gates if g.blocks
    ]:
        return CycleStatus.BLOCKED, f"a gate fails: {'; '.join(failing)}"
    cycle.reach("promote")
    try:
        status, reason = releases.promote_ready(sweep_results.allowed(cycle), incumbent)
    except sweep_results.OutOfBounds as why:
        return CycleStatus.UNCHANGED, str(why)
    if status == CycleStatus.PROMOTED:  # or until the next cycle the gates would seem to fail
        wrappers.task("measure for the gates", cycle.handoff.measure)
    return status, reason or note


def _place_in_queue(
    cycle: Cycle, incumbent: Incumbent, standing: UnitProgress
) -> tuple[bool, float]:
    gain = cost(standing.contenders[0].gain)
    if math.isinf(cycle.seconds_left):
        return False, -gain
    # A verdict's time grows with the code, and one long verdict must not use up every budget.
    functions = (f for f in incumbent.spec.functions() if f.unit.path == standing.unit.path)
    size = sum(cost(f.size) for f in functions if standing.unit.qualname in ("", f.unit.qualname))
    return standing.overran, -gain / max(1, size)


def _stage(body: Callable[..., T], cycle: Cycle, *args: object, round: int | None = None) -> T:
    def watched() -> T:
        try:
            return body(cycle, *args)
        except Exception:
            cycle.stop.check()  # so that it looks stopped, not failed
            raise

    cycle.reach(body.__name__)
    return wrappers.subflow(body.__name__, watched, round=round)


def _due(
    cycle: Cycle, standings: dict[Unit, UnitProgress], wants: Callable[[UnitProgress], bool]
) -> list[UnitProgress]:
    cycle.winners = {s.unit for s in standings.values() if s.winner}
    if cycle.seconds_left <= 0 or sweep_results.has_enough(cycle):
        return []
    wanting = (s for s in standings.values() if wants(s) and s.unit not in cycle.faults)
    return [s for s in wanting if not cycle.is_hands_off(s.unit)]


def _each(
    cycle: Cycle,
    incumbent: Incumbent,
    standings: Sequence[UnitProgress],
    name: str,
    step: Step,
    reserve: float,
) -> dict[Unit, UnitProgress]:
    """Take the step for each unit, while more than `reserve` seconds are left."""

    def take(standing: UnitProgress) -> UnitProgress:
        cycle.stop.check()
        if cycle.seconds_left <= reserve and standing is not standings[0]:
            return standing
        if sweep_results.has_enough(cycle) or cycle.is_hands_off(standing.unit):
            return standing
        cycle.reach(f"{name}: {standing.unit}")
        try:
            wrappers.task(name, step, cycle, incumbent, standing, about=str(standing.unit))
        except (Stopped, CannotRun, OSError):
            raise
        except Exception as error:
            cycle.stop.check()
            log.warning("%s is left out of this cycle: %r", standing.unit, error)
            cycle.faults[standing.unit] = error
            return standing
        stands = standing_of if standing.unit.qualname else modules.standing_of
        after = stands(cycle, incumbent, standing.unit)
        if after.winner:
            cycle.winners.add(after.unit)
        return after

    return {s.unit: s for s in wrappers.in_parallel(take, standings, cycle.jobs)}
