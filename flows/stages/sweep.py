"""The sweep over a cycle's units: whose turn it is, and what came of them all."""

import contextvars
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from prefect import State

import mirror
from crucible import is_proved
from flows.stages import batches
from flows.stages.progress import competing, progress_of
from flows.stages.state import Cycle, UnitProgress
from handoff import version_of
from ouroboros.campaign.lanes import Bounds
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.entries import Swept
from ouroboros.metrics import cost
from ouroboros.records import Unit
from ouroboros.wording import count

UNIT_SHARE = 1 / 3
"""Of the budget: the most that one unit's turn may take while others wait."""


def begin(cycle: Cycle) -> None:
    functions = (unit for unit in cycle.incumbent.units if unit.qualname)
    cycle.readings = {unit: progress_of(cycle, unit) for unit in functions}
    _settle(cycle)


def to_contest(cycle: Cycle) -> list[UnitProgress]:
    """None while a skeptic is still to be asked: new contests would spend its tokens again."""
    if _due(cycle, lambda progress: progress.awaits_skeptic and bool(progress.contenders)):
        return []
    return _due(cycle, lambda progress: progress.wants_contest)


def to_judge(cycle: Cycle) -> list[UnitProgress]:
    """The largest gain first. Under a budget, what is cheap comes before that."""
    ready = _due(cycle, lambda progress: bool(progress.contenders))
    if math.isinf(cycle.seconds_left):
        return sorted(ready, key=lambda progress: -cost(progress.contenders[0].gain))
    proved = [progress for progress in ready if _is_proved(cycle, progress)]
    # While contests still yield proofs, a search would use the time of dozens of them.
    return sorted(proved if proved and to_contest(cycle) else ready, key=partial(_expense, cycle))


def judge_ahead(cycle: Cycle, queue: Sequence[UnitProgress]) -> None:
    """The proved ones among those that are about to have their turn."""
    most = cycle.settings.cycle.rewrites or None
    proved = [each.contenders[0] for each in queue[:most] if _is_proved(cycle, each)]
    batches.judge_ahead(cycle, proved)


def take_turns(
    cycle: Cycle, step: Callable[..., State[Any]], queue: Sequence[UnitProgress], share: float = 1
) -> list[State[Any]]:
    """Run the task for each unit in turn, one for each core, within that share of the time."""
    reserve = 0 if math.isinf(cycle.seconds_left) else cycle.seconds_left * (1 - share)

    def turn(progress: UnitProgress) -> State[Any] | None:
        cycle.stop.check()
        is_judged = any(each.id in cycle.judged_ahead for each in progress.contenders[:1])
        if cycle.seconds_left <= reserve and progress is not queue[0] and not is_judged:
            return None
        if _has_enough(cycle) or cycle.is_hands_off(progress.unit):
            return None
        cycle.reach(f"{step.__name__}: {progress.unit}")
        return step(cycle if progress is queue[-1] else _for_one_turn(cycle), progress.unit)

    pool = ThreadPoolExecutor(cycle.jobs)  # not `submit`: a turn that is never begun is no task
    try:
        turns = [pool.submit(contextvars.copy_context().run, turn, each) for each in queue]
        states = [state for each in turns if (state := each.result())]
    finally:
        pool.shutdown(cancel_futures=True)
    cycle.stop.check()
    _settle(cycle)
    return states


def reread(cycle: Cycle, unit: Unit) -> UnitProgress:
    """After its turn."""
    progress = cycle.readings[unit] = progress_of(cycle, unit)
    if progress.winner:
        cycle.winners.add(unit)
    return progress


def sum_up(cycle: Cycle) -> str:
    """Hand the winners to the cycle, and say what is left."""
    units, approved = cycle.progress.values(), cycle.approved
    cycle.ready = [progress.winner for progress in units if progress.winner]
    unsettled = [progress for progress in units if not progress.settled]
    unproven = sum(progress.unproven for progress in units)
    if not unsettled and not cycle.only:
        if untested := _untested(cycle):
            cycle.ideas.append(
                f"Add tests for {count(len(untested), 'function')} that none enters."
            )
        cycle.ledger.append(Swept(unproven=unproven, winners=tuple(cycle.ready), untested=untested))
    work = [s for s in units if s.winner or not s.settled]
    held = {s.unit for s in work if cycle.is_hands_off(s.unit)}
    left = sum(progress.unit not in held for progress in unsettled)
    cycle.idle = len(held) == len(work) and not cycle.only and not approved
    cycle.ready[:0] = approved
    if unproven:
        cycle.ideas.append(f"Add tests for {count(unproven, 'unit')} with an unproven rewrite.")
    if held:
        cycle.ideas.append(f"Release the paths of {count(len(held), 'unit')} left hands-off.")
    cycle.ideas.append("Add an agent, such as a model, under [[agents]] in settings.")
    waiting = sum(each.awaits_skeptic for each in unsettled if each.unit not in held)
    notes = {
        "left for the next cycle": left - waiting,
        "waiting for a skeptic that could not be asked": waiting,
        "hands-off": len(held),
    }
    return ", ".join(f"{count(number, 'unit')} {what}" for what, number in notes.items() if number)


def _untested(cycle: Cycle) -> tuple[str, ...]:
    """What Mirror would rank if it did not know the tests, and no test enters."""
    target, release = cycle.target, cycle.handoff.release
    assert release is not None, "waking makes one"
    version, bounds = version_of(target.clone, release), Bounds.of(target.settings)
    covering = baseline_of(target, cycle.ledger, version).covering
    units = (hotspot.unit for hotspot in mirror.survey(target, version, None).hotspots)
    return tuple(str(u) for u in units if not covering.get(str(u)) and not bounds.outside(u.path))


def _for_one_turn(cycle: Cycle) -> Cycle:
    budget = cycle.settings.cycle.budget
    if not budget or not cycle.deadline:
        return cycle
    spare = max(0, cycle.seconds_left - budget * UNIT_SHARE)
    return cycle.but(deadline=cycle.deadline - spare)


def _settle(cycle: Cycle) -> None:
    cycle.progress = competing(cycle)
    cycle.winners = {unit for unit, progress in cycle.progress.items() if progress.winner}


def _due(cycle: Cycle, wants: Callable[[UnitProgress], bool]) -> list[UnitProgress]:
    if cycle.seconds_left <= 0 or _has_enough(cycle):
        return []
    wanting = (each for each in cycle.progress.values() if wants(each))
    return [p for p in wanting if p.unit not in cycle.faults and not cycle.is_hands_off(p.unit)]


def _has_enough(cycle: Cycle) -> bool:
    """Whether it has all the rewrites that it may promote. A failing gate may need more."""
    most = cycle.settings.cycle.rewrites
    if not most or sum(not cycle.is_hands_off(unit) for unit in [*cycle.winners]) < most:
        return False
    return not cycle.handoff.is_blocked


def _is_proved(cycle: Cycle, progress: UnitProgress) -> bool:
    best = progress.contenders[0]
    if best.id not in cycle.proved:
        cycle.proved[best.id] = is_proved(cycle.target, cycle.incumbent.version, best)
    return cycle.proved[best.id] and not progress.overran


def _expense(cycle: Cycle, progress: UnitProgress) -> tuple[bool, bool, float]:
    """A search's time grows with the code."""
    unit = progress.unit
    functions = (f for f in cycle.incumbent.spec.functions() if f.unit.path == unit.path)
    size = sum(cost(f.size) for f in functions if unit.qualname in ("", f.unit.qualname))
    worth = cost(progress.contenders[0].gain) / max(1, size)
    return progress.overran, not _is_proved(cycle, progress), -worth
