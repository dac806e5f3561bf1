"""The cycle as a Prefect flow, with a subflow for each stage. `flows.run` starts it."""

import itertools
import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

from prefect import State
from prefect.states import Cancelled, Completed, Failed

from flows import artifacts, contests, releases, runs, steps
from flows.standing import Standing, standing_of
from flows.state import Cycle, Incumbent
from handoff.live import Overtaken
from ouroboros import wording
from ouroboros.campaign.report import report_of
from ouroboros.campaign.stop import Stopped
from ouroboros.errors import CannotRun
from ouroboros.ledger.entries import CycleEnded, Status, Swept
from ouroboros.metrics import cost
from ouroboros.records import Unit

log = logging.getLogger(__name__)

Outcome = tuple[Status, str]
Step = Callable[[Cycle, Incumbent, Standing], None]

# Of the time left. What the Forge makes is worth nothing until the Crucible has judged it.
FORGE_SHARE = 0.3


def run_flow(cycle: Cycle, end: Callable[[Status, str], CycleEnded]) -> None:
    """Run the cycle in Prefect. `end` writes its outcome in the ledger."""

    def whole() -> State[Any]:
        try:
            status, reason = stages(cycle)
        except Overtaken:
            status, reason = Status.UNCHANGED, "live was moved by hand during the cycle"
        except Exception:
            if cycle.stop.asked:
                return Cancelled(name="Stopped")
            raise
        artifacts.publish_report(cycle, report_of(cycle.ledger, end(status, reason)))
        state = Failed if status in (Status.BLOCKED, Status.ROLLED_BACK) else Completed
        return state(name=status.capitalize(), message=reason or None)

    name = f"{cycle.target.repo.name}, cycle {cycle.ledger.cycle}"
    if runs.run_cycle_flow(whole, name, cycle.ledger.target).is_cancelled():
        raise Stopped


def stages(cycle: Cycle) -> Outcome:
    if trouble := runs.subflow("wake", wake, cycle):
        return Status.ROLLED_BACK, trouble
    incumbent = runs.subflow("mirror", mirror, cycle)
    standings = {unit: standing_of(cycle, incumbent, unit) for unit in incumbent.units}
    for number in itertools.count(1):  # ends, as each unit has only so many contests and verdicts
        before = list(standings.values())
        if hungry := _due(cycle, [s for s in standings.values() if s.wants_contest]):
            standings |= runs.subflow("forge", forge, cycle, incumbent, hungry, round=number)
        if ready := _due(cycle, [s for s in standings.values() if s.contenders]):
            standings |= runs.subflow("crucible", crucible, cycle, incumbent, ready, round=number)
        if list(standings.values()) == before:
            break
    outcome = runs.subflow("handoff", handoff, cycle, incumbent, list(standings.values()))
    if cycle.faults:
        raise next(iter(cycle.faults.values()))
    return outcome


def wake(cycle: Cycle) -> str | None:
    """Returns why live was rolled back, if it was."""
    return releases.bring_up_to_date(cycle)


def mirror(cycle: Cycle) -> Incumbent:
    release = cycle.live.release
    assert release is not None, "waking makes one"
    incumbent = runs.task("survey", steps.survey, cycle, release)
    artifacts.publish_hotspots(cycle, incumbent)
    return incumbent


def forge(
    cycle: Cycle, incumbent: Incumbent, standings: Sequence[Standing]
) -> dict[Unit, Standing]:
    log.info("Forge: holding %s", wording.count(len(standings), "contest"))
    left = cycle.seconds_left
    reserve = 0 if math.isinf(left) else left * (1 - FORGE_SHARE)
    return _each(cycle, incumbent, standings, "contest", contests.hold_contest, reserve)


def crucible(
    cycle: Cycle, incumbent: Incumbent, standings: Sequence[Standing]
) -> dict[Unit, Standing]:
    log.info("Crucible: judging rewrites of %s", wording.count(len(standings), "unit"))
    best_first = sorted(standings, key=lambda standing: -cost(standing.contenders[0].gain))
    return _each(cycle, incumbent, best_first, "verdict", contests.judge, 0)


def handoff(cycle: Cycle, incumbent: Incumbent, standings: Sequence[Standing]) -> Outcome:
    cycle.ready = [standing.winner for standing in standings if standing.winner]
    unsettled = sum(not standing.settled for standing in standings)
    if not unsettled and not cycle.only:
        cycle.ledger.append(Swept(unproven=sum(standing.unproven for standing in standings)))
    note = f"{wording.count(unsettled, 'unit')} left for the next cycle" if unsettled else ""
    gates = runs.task("gates", steps.check_gates, cycle, incumbent.release)
    if failing := [
        f"{g.name} ({', '.join(r.criterion for r in g.failing)})" for g in gates if g.blocks
    ]:
        return Status.BLOCKED, f"a gate fails: {'; '.join(failing)}"
    status, reason = releases.promote_ready(cycle, incumbent)
    return status, reason or note


def _due(cycle: Cycle, standings: list[Standing]) -> list[Standing]:
    return [s for s in standings if s.unit not in cycle.faults and cycle.seconds_left > 0]


def _each(
    cycle: Cycle,
    incumbent: Incumbent,
    standings: Sequence[Standing],
    name: str,
    step: Step,
    reserve: float,
) -> dict[Unit, Standing]:
    """Take the step for each unit, while more than `reserve` seconds are left."""

    def take(standing: Standing) -> Standing:
        cycle.stop.check()
        if cycle.seconds_left <= reserve and standing is not standings[0]:
            return standing
        try:
            runs.task(name, step, cycle, incumbent, standing, about=str(standing.unit))
        except (Stopped, CannotRun, OSError):
            raise
        except Exception as error:
            cycle.stop.check()
            log.warning("%s is left out of this cycle: %r", standing.unit, error)
            cycle.faults[standing.unit] = error
            return standing
        return standing_of(cycle, incumbent, standing.unit)

    return {s.unit: s for s in runs.in_parallel(take, standings, cycle.target.jobs)}
