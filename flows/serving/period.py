"""What the ledger says of a stretch of time, for the self-check and the assessment."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TypeVar

from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import ContestHeld, CycleEnded, CycleStatus, Entry
from ouroboros.ledger.serving import Share
from ouroboros.records.contest import Usage

E = TypeVar("E", bound=Entry)


@dataclass
class Period:
    ledger: Ledger
    start: datetime
    end: datetime | None = None

    def all(self, kind: type[E]) -> list[E]:
        return self.ledger.all(kind, since=self.start, until=self.end)

    def tally(self, kind: type[Entry]) -> dict[str, int]:
        return self.ledger.tally(kind, since=self.start, until=self.end)

    def share(self, name: str, kind: type[Entry], *outcomes: str) -> Share:
        counts = self.tally(kind)
        part = sum(counts.get(outcome, 0) for outcome in outcomes)
        return Share(name=name, part=part, whole=sum(counts.values()))

    @cached_property
    def cycle_seconds(self) -> list[float]:
        """Of those that ran to their end."""
        cut = (CycleStatus.CRASHED, CycleStatus.ABORTED, CycleStatus.STOPPED)
        return [ended.seconds for ended in self.all(CycleEnded) if ended.status not in cut]

    @cached_property
    def usage(self) -> dict[str, list[Usage]]:
        """By agent, for each contest in which it was asked."""
        found: dict[str, list[Usage]] = {}
        for held in self.all(ContestHeld):
            for agent, usage in held.contest.usage.items():
                if usage.asked:
                    found.setdefault(agent, []).append(usage)
        return dict(sorted(found.items()))

    @property
    def spent(self) -> Usage:
        return sum((usage for each in self.usage.values() for usage in each), Usage())
