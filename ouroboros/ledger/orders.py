"""Entries by which a person steers a campaign."""

from datetime import datetime
from enum import StrEnum

from ouroboros.ledger.entries import Entry, Waiver


class StopOrdered(Entry):
    """Nothing runs until a later `Resumed`."""

    reason: str = ""
    running: int | None = None
    """The cycle that has to acknowledge it."""


class Resumed(Entry):
    pass


class Waived(Entry):
    """The last of these for a gate counts. One that has already expired withdraws a waiver."""

    day: int
    waiver: Waiver

    @property
    def subject(self) -> str:
        return str(self.day)


class HandsOff(Entry):
    """The last of these for a path counts. One that has already expired releases it."""

    path: str
    until: datetime | None
    """None if it lasts until it is released."""
    reason: str = ""

    @property
    def subject(self) -> str:
        return self.path


class Choice(StrEnum):
    IDLE = "idle"
    STOP = "stop"


class Escalated(Entry):
    """Several cycles in a row had no work, and a person is asked what to do."""

    question: str
    options: tuple[str, ...]
    until: datetime
    """When the default, staying idle, is recorded."""


class Answered(Entry):
    choice: Choice
    by_default: bool = False
