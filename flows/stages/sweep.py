"""The sweep over a cycle's units: where each stands, and whose turn it is."""

import contextvars
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from prefect import State

from crucible import is_proved
from flows.stages import modules, sweep_results
from flows.stages.progress import UnitProgress, standing_of
from flows.stages.state import Cycle, Incumbent
from ouroboros.ledger.entries import CycleStatus
from ouroboros.metrics import cost
from ouroboros.records import Unit
from ouroboros.report.cycle import Report

UNIT_SHARE = 1 / 3
"""Of the budget: the most that one unit's turn may take while others wait."""


class Sweep:
    """The one argument of the cycle's flows.

    It has slots, so that Prefect neither walks the target's code nor sends it to the server.
    """

    __slots__ = (
        "_before",
        "_own",
        "_proved",
        "approved",
        "cycle",
        "end",
        "incumbent",
        "outcome",
        "units",
    )

    def __init__(self, cycle: Cycle, end: Callable[[CycleStatus, str], Report]) -> None:
        """`end` writes the outcome in the ledger."""
        self.cycle, self.end = cycle, end
        self.outcome = CycleStatus.UNCHANGED, ""
        self.approved: list[str] = []
        self.units: dict[Unit, UnitProgress] = {}
        self._before: list[UnitProgress] | None = None
        self._proved: dict[str, bool] = {}

    @property
    def title(self) -> str:
        return f"{self.cycle.target.repo.name}, cycle {self.cycle.ledger.cycle}"

    @property
    def progress(self) -> list[UnitProgress]:
        return [*self.units.values()]

    def begin(self, incumbent: Incumbent) -> None:
        self.incumbent = incumbent
        self._own = {u: self._read(u) for u in incumbent.units if u.qualname}
        self._settle()

    def has_moved(self) -> bool:
        """Since the last call. That ends, as a unit has only so many contests and verdicts."""
        before, self._before = self._before, self.progress
        return before != self._before

    def to_contest(self) -> list[UnitProgress]:
        return self._due(lambda progress: progress.wants_contest)

    def to_judge(self) -> list[UnitProgress]:
        """The largest gain first. Under a budget, what is cheap comes before that."""
        ready = self._due(lambda progress: bool(progress.contenders))
        if math.isinf(self.cycle.seconds_left):
            return sorted(ready, key=lambda progress: -cost(progress.contenders[0].gain))
        proved = [*filter(self._is_proved, ready)]
        # While contests still yield proofs, a search would use the time of dozens of them.
        return sorted(proved if proved and self.to_contest() else ready, key=self._expense)

    def take(
        self, step: Callable[..., State[Any]], queue: Sequence[UnitProgress], share: float = 1
    ) -> list[State[Any]]:
        """Run the task for each unit in turn, one for each core, within that share of the time."""
        cycle = self.cycle
        reserve = 0 if math.isinf(cycle.seconds_left) else cycle.seconds_left * (1 - share)

        def turn(progress: UnitProgress) -> State[Any] | None:
            cycle.stop.check()
            if cycle.seconds_left <= reserve and progress is not queue[0]:
                return None
            if sweep_results.has_enough(cycle) or cycle.is_hands_off(progress.unit):
                return None
            cycle.reach(f"{step.__name__}: {progress.unit}")
            return step(self, progress.unit, progress is queue[-1])

        pool = ThreadPoolExecutor(cycle.jobs)  # not `submit`: a turn that is never begun is no task
        try:
            turns = [pool.submit(contextvars.copy_context().run, turn, each) for each in queue]
            states = [state for each in turns if (state := each.result())]
        finally:
            pool.shutdown(cancel_futures=True)
        cycle.stop.check()
        self._settle()
        return states

    def turn_of(self, is_last: bool) -> Cycle:
        """The cycle, with the deadline of one unit's turn."""
        budget = self.cycle.target.settings.cycle.budget
        if is_last or not budget or not self.cycle.deadline:
            return self.cycle
        spare = max(0, self.cycle.seconds_left - budget * UNIT_SHARE)
        return replace(self.cycle, deadline=self.cycle.deadline - spare)

    def reread(self, unit: Unit) -> UnitProgress:
        """After its turn."""
        progress = self._own[unit] = self._read(unit)
        if progress.winner:
            self.cycle.winners.add(unit)
        return progress

    def _read(self, unit: Unit) -> UnitProgress:
        read = standing_of if unit.qualname else modules.standing_of
        return read(self.cycle, self.incumbent, unit)

    def _settle(self) -> None:
        self.units = modules.beside(self.cycle, self.incumbent, self._own)
        self.cycle.winners = {progress.unit for progress in self.progress if progress.winner}

    def _due(self, wants: Callable[[UnitProgress], bool]) -> list[UnitProgress]:
        cycle = self.cycle
        if cycle.seconds_left <= 0 or sweep_results.has_enough(cycle):
            return []
        wanting = (each for each in self.progress if wants(each) and each.unit not in cycle.faults)
        return [each for each in wanting if not cycle.is_hands_off(each.unit)]

    def _is_proved(self, progress: UnitProgress) -> bool:
        best = progress.contenders[0]
        if best.id not in self._proved:
            self._proved[best.id] = is_proved(self.cycle.target, self.incumbent.version, best)
        return self._proved[best.id] and not progress.overran

    def _expense(self, progress: UnitProgress) -> tuple[bool, bool, float]:
        """A search's time grows with the code."""
        unit = progress.unit
        functions = (f for f in self.incumbent.spec.functions() if f.unit.path == unit.path)
        size = sum(cost(f.size) for f in functions if unit.qualname in ("", f.unit.qualname))
        worth = cost(progress.contenders[0].gain) / max(1, size)
        return progress.overran, not self._is_proved(progress), -worth
