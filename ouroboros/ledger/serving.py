"""Entries of what goes on between cycles: reviews, notices, and the generations of self mode."""

from enum import StrEnum

from ouroboros.ledger.conduct import StateCheck
from ouroboros.ledger.entries import Entry
from ouroboros.records import Record
from ouroboros.records.release import Release


class Share(Record):
    name: str
    part: int
    whole: int

    @property
    def rate(self) -> float:
        return self.part / self.whole

    def __str__(self) -> str:
        return f"{self.part} of {self.whole} ({self.rate:.0%})" if self.whole else "none to count"


class Timing(Record):
    name: str
    count: int
    median: float
    worst: float


class SelfChecked(Entry):
    """Health now, with the error rates and response times of the last day."""

    checks: tuple[StateCheck, ...]
    errors: tuple[Share, ...]
    times: tuple[Timing, ...]

    @property
    def troubles(self) -> list[StateCheck]:
        return [check for check in self.checks if not check.ok]


class Trend(Record):
    name: str
    before: float | None
    now: float | None
    """None where there was nothing to measure."""


class Weakness(Record):
    share: Share
    suggestion: str


class Assessed(Entry):
    """The last week beside the one before."""

    trends: tuple[Trend, ...]
    weakest: tuple[Weakness, ...]


class Notified(Entry):
    notice: str
    to: str
    """A block, or `events`."""

    @property
    def subject(self) -> str:
        return f"{self.notice} {self.to}"


class GenerationEvent(StrEnum):
    ADMITTED = "admitted"
    RAN = "ran"
    REFUSED = "refused"
    DEPOSED = "deposed"


class Generation(Entry):
    """In self mode: what became of a release as the version that runs cycles."""

    release: Release
    turn: GenerationEvent
    detail: str = ""

    @property
    def subject(self) -> str:
        return self.release.commit

    @property
    def outcome(self) -> str:
        return self.turn
