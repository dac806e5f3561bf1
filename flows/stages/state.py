"""What the steps of one cycle share."""

import math
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from handoff import Handoff
from ouroboros.campaign.lanes import bounds_now
from ouroboros.campaign.stop import Stop
from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.ledger import Ledger
from ouroboros.records import Baseline, Record, Unit, Version
from ouroboros.records.release import Release
from ouroboros.records.spec import Spec
from ouroboros.target import Target
from ouroboros.target.target import LEAST_FREE_BYTES

R = TypeVar("R", bound=Record)


class Workers(Protocol):
    """Other machines that hold contests and reach verdicts."""

    @property
    def jobs(self) -> int: ...

    def do(self, work: Callable[..., R], kind: type[R], seconds: float) -> R: ...


@dataclass
class Cycle:
    target: Target
    ledger: Ledger
    base: str
    stop: Stop
    only: Unit | None = None
    deadline: float | None = None
    checkpoint: Callable[[str], None] | None = None
    ready: list[str] = field(default_factory=list)
    """Verified rewrites, once Handoff has them."""
    winners: set[Unit] = field(default_factory=set)
    """The units that have a verified rewrite so far."""
    faults: dict[Unit, Exception] = field(default_factory=dict)
    """Our own errors. One costs its unit the cycle, and is raised once the rest is done."""
    idle: bool = False
    """It found nothing to do, and nothing to promote."""
    ideas: list[str] = field(default_factory=list)
    """What a person could change to give it work."""
    cluster: Workers | None = None

    def reach(self, step: str) -> None:
        """Call before each step: a stop comes first, and the ledger says how far we came."""
        self.stop.check()
        if self.checkpoint:
            self.checkpoint(step)

    def set_aside(self, seconds: float) -> None:
        """Keep that much of the budget for Handoff, but never more than half of what is left."""
        if self.deadline is not None:
            self.deadline -= min(seconds, max(0, self.seconds_left / 2))

    def is_hands_off(self, unit: Unit) -> bool:
        return bounds_now(self.target.settings, self.ledger).is_held(unit.path)

    @property
    def handoff(self) -> Handoff:
        return Handoff.of(self.target, self.ledger, self.stop.check)

    @property
    def jobs(self) -> int:
        return self.cluster.jobs if self.cluster else self.target.jobs

    @property
    def seconds_left(self) -> float:
        return math.inf if self.deadline is None else self.deadline - time.monotonic()


@dataclass(frozen=True)
class Incumbent:
    """The live release, as Mirror saw it."""

    release: Release
    version: Version
    baseline: Baseline
    spec: Spec
    units: tuple[Unit, ...]
    """What this cycle works on, best first."""


def require_trustworthy(stop: Stop) -> None:
    """The ledger's guard. A stop or a full disk fails tests, and that is no candidate's fault."""
    stop.check()
    if shutil.disk_usage(home()).free < LEAST_FREE_BYTES:
        fix = "Free 100 MB or more and run again: finished work is kept."
        raise CannotRun(f"The disk that holds {home()} is full.", fix)
