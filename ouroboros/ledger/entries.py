"""Every kind of entry. A kind is stored under its class's name, so a new one needs no migration.

Old entries must stay readable: give a new field a default, and never rename a kind.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from enum import StrEnum

from pydantic import Field

from ouroboros.records import Judgement, Parity, Record, Size, Unit
from ouroboros.records.contest import Candidate, Contest
from ouroboros.records.release import BY_HAND, IN_THE_UI, Move, Release


class Entry(Record):
    # These three are columns, filled in when an entry is read.
    serial: int = Field(default=0, exclude=True)
    cycle: int | None = Field(default=None, exclude=True)
    at: datetime = Field(default=datetime.min.replace(tzinfo=UTC), exclude=True)

    @property
    def subject(self) -> str:
        """What it is looked up by."""
        return ""

    @property
    def outcome(self) -> str:
        """What it is counted by."""
        return ""


class Began(Entry):
    """Day 0."""

    repo: str
    branch: str


class CycleStatus(StrEnum):
    PROMOTED = "promoted"
    UNCHANGED = "unchanged"
    BLOCKED = "blocked"
    ROLLED_BACK = "rolled-back"
    STOPPED = "stopped"
    ABORTED = "aborted"
    """It could not run, and said why."""
    CRASHED = "crashed"


COMPLETE = (
    CycleStatus.PROMOTED,
    CycleStatus.UNCHANGED,
    CycleStatus.BLOCKED,
    CycleStatus.ROLLED_BACK,
)


class CycleStarted(Entry):
    only: str | None = None


class CycleEnded(Entry):
    status: CycleStatus
    reason: str = ""
    seconds: float = 0
    waiting: tuple[str, ...] = ()
    """Rewrites that were ready for promotion, whether or not they got it."""
    step: str = ""
    """If it did not complete: its last checkpoint."""
    fix: str = ""
    """If it failed: the correction."""
    suspicion: str = ""
    """If it failed and `reason` is not the root cause: a hypothesis."""
    idle: bool = False
    """It looked at the whole lane, and left nothing there to do or to promote."""

    @property
    def outcome(self) -> str:
        return self.status


class StopAsked(Entry):
    """A cycle acknowledges that it was told to stop at the time `asked`. It does nothing more."""

    asked: datetime
    by: str = ""


class Surveyed(Entry):
    commit: str
    version: str
    """The key of that commit as a version."""
    size: Size
    modules: int
    missing: Mapping[str, str] = {}
    """Source files that the spec does not cover, each with the reason."""
    hotspots: int

    @property
    def subject(self) -> str:
        return self.commit


class Proposed(Entry):
    candidate: Candidate
    """Without its edits. If it was ranked, `before` and `after` hold their digests."""
    incumbent: str
    """The key of the version that it was made against."""
    before: Mapping[str, str | None] = {}
    after: Mapping[str, str | None] = {}

    @property
    def subject(self) -> str:
        return self.candidate.id

    @property
    def outcome(self) -> str:
        return self.candidate.refusal.name if self.candidate.refusal else "RANKED"


class ContestHeld(Entry):
    contest: Contest
    """With each agent's usage, but without its candidates, which are entries of their own."""
    ranked: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()

    @property
    def subject(self) -> str:
        return contest_subject(self.contest.unit, self.contest.fingerprint)


def contest_subject(unit: Unit, fingerprint: str) -> str:
    return f"{unit}@{fingerprint}"


class Judged(Entry):
    candidate: str
    judgement: Judgement
    incumbent: str
    """The key of the version that it was compared with."""
    grounds: str = ""
    """A hash of the unit's code, its tests and the Crucible's settings."""

    @property
    def subject(self) -> str:
        return self.candidate

    @property
    def outcome(self) -> str:
        return self.judgement.verdict


class Drop(StrEnum):
    """Why a verified rewrite left a release, or never reached one."""

    MERGED = "people's branch has it now"
    CONFLICTS = "it no longer applies"
    NO_LONGER_HOLDS = "it does not hold on the new base"
    FAILS_SUITE = "the full suite fails with it"
    UNCONFIRMED = "it could not be verified again"


class Dropped(Entry):
    candidate: str
    reason: Drop
    detail: str = ""

    @property
    def subject(self) -> str:
        return self.candidate

    @property
    def outcome(self) -> str:
        return self.reason.name


class Switching(Entry):
    """The intent to switch. It comes true when the `current` link is renamed."""

    release: Release
    slot: str
    move: Move
    reason: str = ""
    taken_back: tuple[str, ...] = ()
    """Rewrites that must not be offered again."""

    @property
    def outcome(self) -> str:
        return self.move

    @property
    def is_ordered(self) -> bool:
        """Whether a person asked for it."""
        return self.reason.startswith((BY_HAND, IN_THE_UI))


class Switched(Switching):
    """The last of these says what is live."""


class Checked(Entry):
    """The suite ran on the live slot."""

    commit: str
    parity: Parity

    @property
    def subject(self) -> str:
        return self.commit


class Swept(Entry):
    """A cycle gave every hotspot its full turn."""

    unproven: int
    """Units that are left with a rewrite which could be neither proved nor refuted."""
    winners: tuple[str, ...] | None = None
    """Every verified rewrite that was then waiting for live."""
    untested: tuple[str, ...] = ()
    """Functions in the lane that would be hotspots, if a test entered them."""


class Drilled(Entry):
    passed: bool
    detail: str

    @property
    def outcome(self) -> str:
        return "passed" if self.passed else "failed"


class ImportTimed(Entry):
    commit: str
    ratio: float
    """Of the release's import time to its bare base's."""

    @property
    def subject(self) -> str:
        return self.commit


class ImportCompared(Entry):
    """Live, with the rewrites that wait for it, was timed beside day 0's code."""

    commit: str
    modules: tuple[str, ...]
    """As settings named them."""
    ratio: float

    @property
    def subject(self) -> str:
        return " ".join((self.commit, *self.modules))


class ImportFailed(Entry):
    """Imports could not be timed for this criterion."""

    commit: str
    criterion: str
    why: str

    @property
    def subject(self) -> str:
        return self.commit

    @property
    def outcome(self) -> str:
        return self.criterion


class Waiver(Record):
    reason: str
    until: datetime


class Reading(Record):
    """One criterion of a gate, as the ledger shows it."""

    criterion: str
    holds: bool
    value: str
    wanted: str
    forecast: str = ""
    """For a gate that is not due: what to expect on its day."""
    expected: bool | None = None
    """Whether it will hold then. None if that cannot be told."""
    fix: str = ""
    """If it does not hold: what would make it."""
    why: str = ""
    """If it does not hold: a sentence that says so. Earlier releases recorded none."""

    @property
    def complaint(self) -> str:
        return self.why or f"`{self.criterion}` must be {self.wanted} (so far: {self.value})."


class GateResult(Record):
    name: str
    day: int
    due: bool
    readings: tuple[Reading, ...]
    days_left: int = 0
    forecast: str = ""
    """If it is not due: `on track`, `at risk` or `too early to tell`."""
    waiver: Waiver | None = None
    """Only while it is in force."""

    @property
    def failing(self) -> list[Reading]:
        return [reading for reading in self.readings if not reading.holds]

    @property
    def waived(self) -> bool:
        return self.waiver is not None

    @property
    def blocks(self) -> bool:
        return self.due and bool(self.failing) and not self.waived

    @property
    def state(self) -> str:
        if not self.due:
            return "not due yet"
        return "holds" if not self.failing else "waived" if self.waived else "fails"


class GatesChecked(Entry):
    gates: tuple[GateResult, ...]
