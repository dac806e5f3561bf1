"""Sending requests to a challenger and to two incumbents, and judging by their answers.

All three are started for the purpose, so that they have the same past and live is left alone.
The challenger is always asked between the two, so a clock on which they agree is the same for it.
"""

import collections
from collections.abc import Sequence
from dataclasses import dataclass, field

from handoff.releases.sleep import Check
from handoff.service.comparison import Divergence, compare
from handoff.service.http_client import call
from handoff.service.messages import Request, Response
from handoff.service.samples import sample_of
from handoff.service.tap import Copied
from ouroboros import wording
from ouroboros.ledger.handoffs import Sample, Shadowed
from ouroboros.records import Verdict
from ouroboros.redact import redact
from ouroboros.settings.handoff import ServiceSettings

REPEATS = 8
"""A field that is the toss of a coin passes for a difference once in 4 ** 9 times."""
LONGEST_CALL_S = 10
MOST_NOISE = 20


@dataclass
class TrafficShadow:
    ports: Sequence[int]
    """Of an incumbent, the challenger, and the other incumbent."""
    service: ServiceSettings
    check: Check
    agreed: int = 0
    left_out: collections.Counter[str] = field(default_factory=collections.Counter)
    difference: Sample | None = None
    witness: Request | None = None
    """The request that showed it, whole. It is never stored."""
    _routes: set[str] = field(default_factory=set)
    _noise: dict[tuple[str, str, int | None], None] = field(default_factory=dict)
    _doubts: dict[tuple[str, str, int | None], Sample] = field(default_factory=dict)

    def send(self, copied: Copied) -> None:
        request = copied.request
        answer, spots = self._round(request)
        if suspects := [spot for spot in spots if not spot.noise]:
            self._examine(request, suspects)
        if why := _no_evidence(answer, spots, copied.status):
            self.left_out[why] += 1
        elif not self.difference:
            self.agreed += 1
            self._routes.add(request.route)

    def result(self, commit: str) -> Shadowed:
        wanted = max(1, self.service.shadow.requests)
        doubts = [sample for key, sample in self._doubts.items() if key not in self._noise]
        samples = [self.difference] if self.difference else doubts[:3]
        agreed = f"{wording.count(self.agreed, 'request')} agreed"
        if self.difference:
            verdict, reason = Verdict.DIVERGED, describe(self.difference)
        elif doubts:
            verdict, reason = Verdict.UNPROVEN, f"{describe(doubts[0])}, but not every time"
        elif self.agreed < wanted:
            verdict, reason = Verdict.UNPROVEN, f"only {agreed}, and {wanted:,} must"
        else:
            routes = wording.count(len(self._routes), "route")
            verdict, reason = Verdict.PRESERVED, f"{agreed}, on {routes}"
        noise = dict.fromkeys(redact(name, 100) for _, name, _ in self._noise)
        return Shadowed(
            commit=commit,
            verdict=verdict,
            reason=reason,
            agreed=self.agreed,
            routes=len(self._routes),
            left_out=dict(self.left_out),
            noise=tuple(noise)[:MOST_NOISE],
            samples=tuple(samples),
        )

    def _round(self, request: Request) -> tuple[Response, list[Divergence]]:
        answers = []
        for port in self.ports:
            answers.append(call(port, request, min(self.service.timeout, LONGEST_CALL_S)))
            self.check()  # a stop kills the processes, which would look like a difference
        first, challenger, second = answers
        spots = compare(request, first, challenger, second, self.service.shadow.ignore)
        self._noise |= dict.fromkeys(_key(request, spot) for spot in spots if spot.noise)
        return first, spots

    def _examine(self, request: Request, suspects: list[Divergence]) -> None:
        """A difference must repeat. One that does not is noise, or else a reason for doubt."""
        for _ in range(REPEATS):
            again = {(s.place, s.word) for s in self._round(request)[1] if not s.noise}
            for spot in suspects:
                if (spot.place, spot.word) not in again:
                    self._doubts.setdefault(_key(request, spot), sample_of(request, spot))
            if not (suspects := [s for s in suspects if (s.place, s.word) in again]):
                break
        else:
            telling = min(suspects, key=lambda spot: spot.place[0] == "header")
            self.difference, self.witness = sample_of(request, telling), request
        # Noise that showed by chance may take some more rounds to show between the incumbents.
        for _ in range(0 if self.difference else 4 * REPEATS):
            if all(key in self._noise for key in self._doubts if key[0] == request.route):
                break
            self._round(request)


def describe(sample: Sample) -> str:
    return f"{sample.request}: {sample.field} was {sample.incumbent}, and is {sample.challenger}"


def _key(request: Request, spot: Divergence) -> tuple[str, str, int | None]:
    return request.route, spot.field, spot.word


def _no_evidence(answer: Response, spots: list[Divergence], live: int | None) -> str | None:
    """Such a request is still compared, but its agreeing proves nothing."""
    hidden = {spot.place for spot in spots if spot.noise and spot.word is None}
    if hidden & {("status",), ("body",)}:
        return "the incumbents disagree throughout"
    if not answer.whole:
        return "an endless stream"
    if live is not None and live != answer.status:
        return "a fresh incumbent answers unlike live"
    return None if 0 < answer.status < 400 else "answered with an error"
