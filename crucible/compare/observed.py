"""The calls that the tests made: as the probe reports them, and once they are compared."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from crucible.change.code import Definition
from crucible.compare.comparison import (
    Comparison,
)
from ouroboros.target.parity import family
from probe import messages
from probe.messages import TOO_MANY, UNWATCHED, Call, Observation


class Key(NamedTuple):
    """What the same call has in common in both versions."""

    family: str
    """Its test, without the parameters."""
    subject: int
    given: str
    """A digest of the arguments."""


Calls = Mapping[Key, list[Call]]
Hits = Mapping[str, list[int]]
"""The marks that each passing test reached."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Observed(Comparison):
    """One call, as both versions made it."""

    test: str
    calls: tuple[Call, Call]
    """Empty if they agreed."""

    @property
    def observations(self) -> tuple[Observation, Observation]:
        return self.calls


@dataclass(frozen=True)
class Referred:
    """A call that only a rerun can judge: it seems to differ at the boundary, or was not seen."""

    test: str
    subject: Definition
    marks: frozenset[int]


@dataclass
class InPlace:
    calls: list[Observed] = field(default_factory=list)
    referred: list[Referred] = field(default_factory=list)
    crossed: set[int] = field(default_factory=set)
    """The marks of the calls that had traffic, or a handle or a lock at hand."""
    recording: messages.Observed = field(default_factory=messages.Observed)
    hits: Hits = field(default_factory=dict)
    """The challenger's marks, by the passing test that reached them."""
    ran: set[int] = field(default_factory=set)
    """The marks of both versions that passing tests reached, in calls that were compared or not."""
    lost: Sequence[str] = ()
    """Tests that passed under observation on the incumbent alone."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Calls that the budget left out, by the cause."""
    finished: bool = True


def by_key(reply: messages.Observed, which: Literal["seen", "unread"] = "seen") -> Calls:
    calls: dict[Key, list[Call]] = defaultdict(list)
    for test, seen in reply.get(which, {}).items():
        for call in seen:
            calls[Key(family(test), call["subject"], call["given"])].append({**call, "test": test})
    return dict(calls)


def hits_of(replies: Sequence[messages.Observed]) -> list[Hits]:
    return [reply.get("hits", {}) for reply in replies]


def skipped_in(reply: messages.Observed) -> Counter[str]:
    discarded = reply.get("discarded", {})
    return Counter({why: discarded[why] for why in (TOO_MANY, UNWATCHED) if why in discarded})


def marks_of(*calls: Call) -> frozenset[int]:
    return frozenset(mark for call in calls for mark in call["hits"])
