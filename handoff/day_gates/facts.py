"""What several criteria need from the ledger, read once for all the gates."""

from dataclasses import dataclass, field
from functools import cached_property

from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import (
    ContestHeld,
    Drop,
    Dropped,
    GateResult,
    Judged,
    Proposed,
    Surveyed,
    Swept,
    Switched,
)
from ouroboros.ledger.parts import tidy_ups
from ouroboros.records import Size, Verdict
from ouroboros.records.release import Move, Release


@dataclass
class GateFacts:
    ledger: Ledger
    gates: list[GateResult] = field(default_factory=list)
    """Those before the one that is being read."""
    days_ahead: int = 0
    """For a forecast: read as on that day, if nothing happens until then."""

    @cached_property
    def live(self) -> Release:
        return queries.live(self.ledger) or Release(base="")

    @cached_property
    def waiting(self) -> dict[str, Judged]:
        """Rewrites that are verified against live, and that nothing has ruled out."""
        ledger = self.ledger
        gone = queries.taken_back(ledger) | queries.merged(ledger) | {*self.live.ids}
        gone |= ledger.subjects(Dropped, outcome=Drop.FAILS_SUITE.name)
        gone |= tidy_ups(ledger).keys()  # the small rewrites in them wait instead
        since = queries.evidence_since(ledger)
        return {j.subject: j for j in self._on_live() if j.subject not in gone and j.serial > since}

    @cached_property
    def verified(self) -> list[tuple[Proposed, Judged]]:
        """Rewrites that are live, merged or waiting: all count while promotion is blocked."""
        ledger = self.ledger
        kept = {*self.live.ids, *queries.merged(ledger)} - queries.taken_back(ledger)
        preserved = ledger.all(Judged, outcome=Verdict.PRESERVED, among=kept)
        verdicts = {judged.subject: judged for judged in preserved} | self.waiting
        # Two rewrites that wait for one unit are alternatives.
        found = {
            rewrite if rewrite in kept else str(proposed.candidate.unit): (
                proposed,
                verdicts[rewrite],
            )
            for rewrite, proposed in queries.latest(ledger, Proposed, verdicts).items()
        }
        return list(found.values())

    @cached_property
    def number_verified(self) -> int:
        """Small rewrites that were gathered into one still count each."""
        gathered = tidy_ups(self.ledger)
        return sum(len(gathered.get(p.subject, ())) or 1 for p, _ in self.verified)

    @cached_property
    def removed(self) -> tuple[float, float] | None:
        """The shares of day 0's excess complexity and SLOC that verified rewrites remove."""
        survey = self.ledger.first(Surveyed)
        if survey is None:
            return None
        gain, size = sum((p.candidate.gain for p, _ in self.verified), Size()), survey.size
        return size.excess and gain.excess / size.excess, size.sloc and gain.sloc / size.sloc

    @cached_property
    def swept(self) -> Swept | None:
        """A sweep says nothing of later commits, contests, judges or environments."""
        news = (self.ledger.last(Switched, outcome=Move.ADVANCE), self.ledger.last(ContestHeld))
        since = max(queries.evidence_since(self.ledger), 0, *(e.serial for e in news if e))
        return self.ledger.last(Swept, after=since)

    @property
    def nothing_left(self) -> bool:
        return self.swept is not None and not (self.swept.unproven or self.swept.untested)

    def _on_live(self) -> list[Judged]:
        """Those whose last verdict is `preserved`, against what is live now."""
        survey = self.ledger.first(Surveyed, subject=self.live.commit)
        if survey is None:
            return []
        known, after = set[str](), survey.serial
        swept = self.ledger.last(Swept, after=after)
        again = swept and self.ledger.last(Surveyed, before=swept.serial)
        if swept and swept.winners is not None and again and again.commit == survey.commit:
            known, after = {*swept.winners}, swept.serial  # which spares reading all before it
        ever = known | self.ledger.subjects(Judged, outcome=Verdict.PRESERVED, after=after)
        return [
            judged
            for judged in queries.latest(self.ledger, Judged, ever).values()
            if judged.outcome == Verdict.PRESERVED and judged.incumbent == survey.version
        ]
