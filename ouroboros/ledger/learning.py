"""The entries that learning writes."""

from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum

from sqlalchemy import select

from ouroboros.ledger.database import transaction
from ouroboros.ledger.entries import Entry
from ouroboros.ledger.ledger import Ledger
from ouroboros.ledger.tables import entries
from ouroboros.records import Record, Unit
from ouroboros.records.contest import Offer, Usage
from ouroboros.records.learning import (
    ContestOutcome,
    Experience,
    Lesson,
    Prediction,
    Score,
    Strategy,
    Tally,
)


class Observation(Record):
    unit: Unit
    kind: str
    size: int
    """Its lines and complexity, as a gain counts them."""


class Recalled(Record):
    similar: Experience = Experience()
    lessons: tuple[str, ...] = ()
    """The candidates that they were drawn from."""


class Intervention(Record):
    strategy: int = 1
    changes: tuple[str, ...] = ()
    """What that version does otherwise on this kind of unit."""
    offers: tuple[Offer, ...] = ()
    trial: int | None = None
    trial_offers: tuple[Offer, ...] = ()
    finished: bool = True

    @property
    def candidates(self) -> dict[str, Offer]:
        return {offer.candidate: offer for offer in (*self.trial_offers, *self.offers)}


class Traced(Entry):
    """The first four events of a contest."""

    observation: Observation
    recall: Recalled
    prediction: Prediction
    intervention: Intervention

    @property
    def subject(self) -> str:
        return str(self.observation.unit)

    @property
    def outcome(self) -> str:
        return f"trial {self.intervention.trial}" if self.intervention.trial else ""


class Concluded(Entry):
    """The last two: the outcome and the adaptation. It is written again if either changes."""

    trace: int
    result: ContestOutcome
    reason: str
    results: Mapping[str, ContestOutcome] = {}
    """By candidate."""
    adaptation: tuple[str, ...] = ()

    @property
    def subject(self) -> str:
        return str(self.trace)

    @property
    def outcome(self) -> str:
        return self.result


class LessonKept(Entry):
    lesson: Lesson

    @property
    def subject(self) -> str:
        return str(self.lesson.unit)

    @property
    def outcome(self) -> str:
        return self.lesson.fault


class Experienced(Entry):
    """What a contest recalls without reading every trace."""

    kinds: Mapping[str, Experience] = {}
    faults: Mapping[str, int] = {}
    """On all targets."""


class Shared(Entry):
    """The only entry that other targets read. It holds counts, and never code or values."""

    rules: Mapping[str, Mapping[str, Score]] = {}
    """By kind of unit, then by rule."""
    faults: Mapping[str, int] = {}


class VersionState(StrEnum):
    OPEN = "open"
    PROMOTED = "promoted"
    REJECTED = "rejected"
    ROLLED_BACK = "rolled-back"


class Versioned(Entry):
    """A version of the strategy. The last entry for each says where it stands."""

    strategy: Strategy
    state: VersionState
    motive: str
    """Why it was proposed."""
    units: tuple[str, ...] = ()
    """Those that the motive rests on. They take no part in its trial."""
    tally: Tally = Tally()
    decision: str = ""

    @property
    def subject(self) -> str:
        return str(self.strategy.version)

    @property
    def outcome(self) -> str:
        return self.state


class Benched(Entry):
    """One agent's turn in `agents bench`. It counts against the day's ceilings, and no more."""

    agent: str
    unit: Unit
    spent: Usage


def shared_by_others(ledger: Ledger) -> list[Shared]:
    others = select(entries.c.target).where(
        entries.c.kind == Shared.__name__, entries.c.target != ledger.target
    )
    with transaction(ledger.engine) as connection:
        targets = sorted(connection.scalars(others.distinct()))
    return [last for target in targets if (last := replace(ledger, target=target).last(Shared))]
