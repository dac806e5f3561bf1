"""The state of one cycle. Every step is a function that takes it."""

import copy
import functools
import math
import shutil
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol, TypeVar

from flows.engine.site import title_of
from handoff import Handoff
from ouroboros.campaign.checkpoints import Checkpoints
from ouroboros.campaign.lanes import bounds_now
from ouroboros.campaign.stop import Stop
from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import COMPLETE, CycleEnded, CycleStatus, StopAsked
from ouroboros.records import Baseline, Judgement, Record, Unit, Verdict, Version
from ouroboros.records.contest import Attempt, Candidate
from ouroboros.records.release import Release
from ouroboros.records.spec import Spec
from ouroboros.redact import redact
from ouroboros.report import account
from ouroboros.report.cycle import Report
from ouroboros.settings import Settings
from ouroboros.target import Target
from ouroboros.target.clone import Clone
from ouroboros.target.target import LEAST_FREE_BYTES

if TYPE_CHECKING:
    from forge import Workshop
    from forge.parts.split import Part

R = TypeVar("R", bound=Record)


class Workers(Protocol):
    """Other machines that hold contests and reach verdicts."""

    @property
    def jobs(self) -> int: ...

    def do(self, work: Callable[..., R], kind: type[R], seconds: float) -> R: ...


@dataclass(frozen=True)
class Incumbent:
    """The live release, as Mirror saw it."""

    release: Release
    version: Version
    baseline: Baseline
    spec: Spec
    units: tuple[Unit, ...]
    """What this cycle works on, best first."""


@dataclass
class UnitProgress:
    """Where a unit stands. `flows.stages.progress` reads it from the ledger."""

    unit: Unit
    contest: str
    """What its entries are looked up by."""
    cache_key: str
    """A verdict holds until this changes. The ledger stores it as `grounds`."""
    winner: str | None = None
    gain: int = 0
    """The winner's."""
    contenders: list[Candidate] = field(default_factory=list)
    """Those still to be judged, simplest first, with their edits on today's incumbent."""
    rejected: list[Attempt] = field(default_factory=list)
    wants_contest: bool = False
    cut_short: bool = False
    """It deserves another turn, but not in this cycle."""
    overran: bool = False
    """Time ran out the last time that one of its contenders was judged."""
    awaits_skeptic: bool = False
    """One of its contenders lacked only a skeptic the last time."""
    held_back: bool = False
    """The strategy kept something from its last contest."""
    parts: "list[Part]" = field(default_factory=list)
    """For a module: those that its one contender is made of."""
    rewritten: set[Unit] = field(default_factory=set)
    """For a module: the functions that its winner or its contender changes."""

    @property
    def settled(self) -> bool:
        return not (self.contenders or self.wants_contest or self.cut_short)

    @property
    def unproven(self) -> bool:
        """Whether a sweep leaves it open, so that it cannot help a gate to pass."""
        verdicts = {attempt.judgement.verdict for attempt in self.rejected if attempt.judgement}
        return not self.winner and (self.held_back or Verdict.UNPROVEN in verdicts)


class Cycle:
    """It has slots, so that Prefect neither walks the target's code nor sends it to the server."""

    __slots__ = (
        *("clone", "settings", "ledger", "stop", "only", "checkpoints", "started", "deadline"),
        *("target", "base", "cluster", "workshop", "incumbent", "has_run"),
        *(
            "readings",
            "progress",
            "winners",
            "proved",
            "judged_ahead",
            "approved",
            "ready",
            "faults",
        ),
        *("outcome", "idle", "ideas", "report", "_ending"),
    )

    target: Target
    base: str
    """These two are set when the target is opened."""
    incumbent: Incumbent
    """Set by Mirror."""

    def __init__(
        self, clone: Clone, settings: Settings, ledger: Ledger, stop: Stop, only: Unit | None
    ) -> None:
        self.clone, self.settings, self.ledger = clone, settings, ledger
        self.stop, self.only, self.checkpoints = stop, only, Checkpoints(ledger)
        self.started = time.monotonic()
        self.deadline = self.started + settings.cycle.budget if settings.cycle.budget else None
        self.cluster: Workers | None = None
        self.workshop: Workshop | None = None
        """While several contests are held on this machine."""
        self.has_run = False
        """Whether it has a run in Prefect."""

        self.readings: dict[Unit, UnitProgress] = {}
        """Each unit's progress by itself, as last read."""
        self.progress: dict[Unit, UnitProgress] = {}
        """The same, once rewrites of the same function have competed."""
        self.winners: set[Unit] = set()
        """The units that have a verified rewrite so far."""
        self.proved: dict[str, bool] = {}
        """By candidate: whether its verdict will need no search."""
        self.judged_ahead: dict[str, Judgement] = {}
        """By candidate: verdicts that were reached in a batch."""
        self.approved: list[str] = []
        """Rewrites that a person approved, and that still hold."""
        self.ready: list[str] = []
        """Verified and approved rewrites, once Handoff has them."""
        self.faults: dict[Unit, Exception] = {}
        """Our own errors. One costs its unit the cycle, and is raised once the rest is done."""

        self.outcome = CycleStatus.UNCHANGED, ""
        self.idle = False
        """It found nothing to do, and nothing to promote."""
        self.ideas: list[str] = []
        """What a person could change to give it work."""
        self.report: Report | None = None
        self._ending = threading.Lock()

    @property
    def title(self) -> str:
        return title_of(self.clone.repo, self.ledger.cycle)

    @property
    def is_open(self) -> bool:
        return hasattr(self, "target")

    @property
    def is_surveyed(self) -> bool:
        return hasattr(self, "incumbent")

    @property
    def handoff(self) -> Handoff:
        return Handoff.of(self.target, self.ledger, self.stop.check)

    @property
    def jobs(self) -> int:
        return self.cluster.jobs if self.cluster else self.target.jobs

    @property
    def seconds_left(self) -> float:
        return math.inf if self.deadline is None else self.deadline - time.monotonic()

    @property
    def unguarded_ledger(self) -> Ledger:
        """For what must be written even after a stop."""
        return replace(self.ledger, guard=None)

    def guard_ledger(self) -> None:
        self.ledger = replace(self.ledger, guard=functools.partial(_require_trustworthy, self.stop))

    def but(self, **changes: object) -> "Cycle":
        """A view for one step. Its lists and tables are still the cycle's own."""
        view = copy.copy(self)
        for name, value in changes.items():
            setattr(view, name, value)
        return view

    def read(self, path: str) -> bytes | None:
        """A file of the incumbent."""
        return self.clone.read(self.incumbent.version, path)

    def reach(self, step: str) -> None:
        """Call before each step: a stop comes first, and the ledger says how far we came."""
        self.stop.check()
        self.checkpoints.mark(step)

    def set_aside(self, seconds: float) -> None:
        """Keep that much of the budget for Handoff, but never more than half of what is left."""
        if self.deadline is not None:
            self.deadline -= min(seconds, max(0, self.seconds_left / 2))

    def is_hands_off(self, unit: Unit) -> bool:
        return bounds_now(self.settings, self.ledger).is_held(unit.path)

    def end(self, status: CycleStatus, reason: str, fix: str = "") -> Report:
        """Write the outcome in the ledger. Only the first ending counts."""
        with self._ending:
            if self.report is None:
                ledger = self.unguarded_ledger
                self.stop.read_orders()
                if self.stop.asked:
                    ledger.append(StopAsked(asked=self.stop.asked, by=self.stop.by))
                ending = CycleEnded(
                    status=status,
                    reason=redact(reason),
                    seconds=time.monotonic() - self.started,
                    waiting=tuple(self.ready),
                    step="" if status in COMPLETE else self.checkpoints.step,
                    fix=redact(fix),
                    idle=status == CycleStatus.UNCHANGED and self.idle,
                )
                patience = self.settings.cycle.idle_cycles
                self.report = account.close(ledger, ending, patience, self.ideas)
            return self.report


def _require_trustworthy(stop: Stop) -> None:
    """A stop or a full disk fails tests, and that is no candidate's fault."""
    stop.check()
    if shutil.disk_usage(home()).free < LEAST_FREE_BYTES:
        fix = "Free 100 MB or more and run again: finished work is kept."
        raise CannotRun(f"The disk that holds {home()} is full.", fix)
