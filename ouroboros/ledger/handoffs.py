"""What Handoff records besides its switches: shadowing, watching, delivery and the note."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Self

from pydantic import model_validator

from ouroboros.ledger.entries import Dropped, Entry
from ouroboros.records import Record, Verdict
from ouroboros.records.release import Move, Release


class NoteClaim(Record):
    what: str
    evidence: str
    """A commit, a ledger record or a test result."""


class Omission(Record):
    what: str
    why: str


class Noted(Entry):
    """The handoff note of a promotion, a rollback or a revert."""

    switch: int
    """The serial of its `Switched` entry."""
    move: Move
    commit: str
    title: str
    done: tuple[NoteClaim, ...]
    not_done: tuple[Omission, ...]
    to_know: tuple[str, ...]

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        parts = {
            "what was done": [claim.what for claim in self.done],
            "evidence": [claim.evidence for claim in self.done],
            "what was not done": [omission.what for omission in self.not_done],
            "why it was not done": [omission.why for omission in self.not_done],
            "what the receiver needs to know": list(self.to_know),
        }
        for name, lines in parts.items():
            if not lines or not all(line.strip() for line in lines):
                raise ValueError(f"a handoff note is refused without {name}")
        return self

    @property
    def subject(self) -> str:
        return self.commit

    @property
    def outcome(self) -> str:
        return self.move

    def parts(self) -> dict[str, list[str]]:
        return {
            "Done": [f"{claim.what}. Evidence: {claim.evidence}." for claim in self.done],
            "Not done": [f"{omission.what}: {omission.why}." for omission in self.not_done],
            "To know": list(self.to_know),
        }


class Leaving(Entry):
    """Written with the intent to switch: what is dropped if it comes true."""

    dropped: tuple[Dropped, ...]


class Sample(Record):
    """A request on which the challenger differed. It holds no credentials and no cookies."""

    request: str
    headers: tuple[tuple[str, str], ...] = ()
    field: str
    incumbent: str
    challenger: str


class Shadowed(Entry):
    """Requests were sent to a challenger, and its answers compared with the incumbent's."""

    commit: str
    verdict: Verdict
    reason: str
    agreed: int = 0
    routes: int = 0
    left_out: Mapping[str, int] = {}
    """Requests that are no evidence, counted by the reason."""
    noise: tuple[str, ...] = ()
    """Fields on which the incumbent disagrees with itself."""
    samples: tuple[Sample, ...] = ()

    @property
    def subject(self) -> str:
        return self.commit

    @property
    def outcome(self) -> str:
        return self.verdict


class Watched(Entry):
    """The watch after a switch has ended."""

    commit: str
    passed: bool
    detail: str
    requests: int = 0
    """If it passed: those whose errors and latency were compared."""

    @property
    def subject(self) -> str:
        return self.commit

    @property
    def outcome(self) -> str:
        return "passed" if self.passed else "failed"


class Delivering(Entry):
    """The intent to fast-forward people's branch."""

    release: Release


class Delivered(Entry):
    """We merged a rewrite into people's branch."""

    candidate: str
    branch: str
    commit: str = ""

    @property
    def subject(self) -> str:
        return self.candidate


class Retracted(Entry):
    """People's branch no longer holds a rewrite that we had merged, from this commit on."""

    candidate: str
    commit: str

    @property
    def subject(self) -> str:
        return self.candidate


class Undelivered(Entry):
    """Delivery has to wait, and is tried again in the next cycle."""

    reason: str
    not_before: float = 0
    """When the site lets us ask again, in seconds since the epoch."""


class Declined(Entry):
    """A person closed or reverted a rewrite, so it is not offered again."""

    candidate: str
    reason: str

    @property
    def subject(self) -> str:
        return self.candidate


class PullState(StrEnum):
    OPENING = "opening"
    """The intent, so that a crash cannot lose a pull request."""
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"
    """By a person."""
    WITHDRAWN = "withdrawn"
    """By us, as nothing in it was still live."""


class PullRequestChanged(Entry):
    """The last of these says whether a pull request is open: there is only ever one."""

    state: PullState
    branch: str
    head: str
    """The last commit that we pushed."""
    base: str
    rewrites: tuple[str, ...]
    number: int = 0
    url: str = ""
    pushing: str = ""
    """The commit that we are about to push, so that a crash cannot make it look like a person's."""
    taken_over: bool = False
    """A person has pushed to it, so we no longer do."""
    warned: tuple[str, ...] = ()
    """Rewrites in it that a comment says were taken back."""
    merge_commit: str = ""

    @property
    def subject(self) -> str:
        return self.branch

    @property
    def outcome(self) -> str:
        return self.state
