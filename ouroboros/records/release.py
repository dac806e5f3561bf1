"""The records of a release."""

from enum import StrEnum

from ouroboros.records import Record

DAY_ZERO = "day 0"
"""The reason of a campaign's first switch."""
BY_HAND, IN_THE_UI = "by hand", "ordered in the Prefect UI"
"""How the reason of a switch begins, if a person ordered it."""
LIVE_BRANCH = "ouroboros/live"


class Rewrite(Record):
    id: str
    commit: str


class Release(Record):
    """A base plus verified rewrites, one commit each."""

    base: str
    rewrites: tuple[Rewrite, ...] = ()

    @property
    def commit(self) -> str:
        return self.rewrites[-1].commit if self.rewrites else self.base

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(rewrite.id for rewrite in self.rewrites)

    def plus(self, rewrite: Rewrite) -> "Release":
        return self.but(rewrites=(*self.rewrites, rewrite))


class Move(StrEnum):
    """Why live switches."""

    ADVANCE = "advance"
    PROMOTE = "promote"
    ROLLBACK = "rollback"
    REVERT = "revert"

    @property
    def is_forward(self) -> bool:
        return self in (Move.ADVANCE, Move.PROMOTE)
