"""Entries by which a cycle accounts for itself."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from ouroboros.ledger.entries import Entry
from ouroboros.records import Record

LastStatus = Literal["complete", "crashed", "aborted"]

MOST_SHOWN = 3


class StateCheck(Record):
    name: str
    ok: bool
    """False too if it could not be made."""
    detail: str


class StateChecked(Entry):
    last_status: LastStatus
    checks: tuple[StateCheck, ...]
    seconds: float = 0
    lane: tuple[str, ...] = ()
    """The target's, as the cycle was given it."""
    agent_lanes: Mapping[str, tuple[str, ...]] = {}


class BaseSeen(Entry):
    """People's branch is at a commit that it was not at before."""

    commit: str
    by_person: datetime | None
    """When a person last committed to it."""


class Checkpoint(Entry):
    """All that came before is in the ledger, and the cycle is at this step."""

    step: str


class Claim(Record):
    """A sentence of a report, with its proof. Without any, it is a hypothesis."""

    text: str
    records: tuple[int, ...] = ()
    commit: str | None = None
    about: str = ""
    """The id of the candidate, if it is about one."""

    @property
    def hypothesis(self) -> bool:
        return not (self.records or self.commit)

    @property
    def proof(self) -> str:
        links = [f"commit {self.commit[:10]}"] if self.commit else []
        links += [f"record {each}" for each in self.records[:MOST_SHOWN]]
        return ", ".join(links + ["..."] * (len(self.records) > MOST_SHOWN)) or "hypothesis"

    def __str__(self) -> str:
        return f"{self.text} [{self.proof}]"


class Reported(Entry):
    """What a cycle claimed at its end, and what it made of it."""

    claims: tuple[Claim, ...]
    failures: tuple[int, ...] = ()
    """The records of the failures that it carried."""
    next: str = ""


class Scored(Entry):
    points: Mapping[str, bool]
    missed: Mapping[str, str] = {}
    """Why, for each point that it did not get."""

    @property
    def total(self) -> int:
        return sum(self.points.values())

    @property
    def outcome(self) -> str:
        return str(self.total)
