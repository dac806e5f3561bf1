"""What a cycle did, and what became of a candidate, as the ledger tells it."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import StrEnum

from ouroboros import clock, wording
from ouroboros.campaign.failures import Failure, carried_by
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.conduct import Claim, Reported, Scored, StateCheck, StateChecked
from ouroboros.ledger.entries import (
    CycleEnded,
    CycleStatus,
    Drop,
    Dropped,
    Entry,
    GateResult,
    GatesChecked,
    Judged,
    Proposed,
    Switched,
)
from ouroboros.ledger.handoffs import Declined
from ouroboros.ledger.orders import Escalated, StopOrdered
from ouroboros.ledger.parts import Reviewed, admits, tidy_ups
from ouroboros.records import Counterexample, Record, Size, Verdict
from ouroboros.records.reasons import Reason
from ouroboros.records.release import BY_HAND, Move

OPENING = "State check complete. Last cycle status: {}."
UNTIL_RESUMED = "Nothing runs until `ouroboros resume`."
NOT_CHECKED = "The cycle ended before its state check."


class Fate(StrEnum):
    LIVE = "live"
    MERGED = "merged"
    GATHERED = "gathered"
    TAKEN_BACK = "taken-back"
    DROPPED = "dropped"
    WAITING = "waiting"
    APPROVED = "approved"
    UNJUDGED = "unjudged"
    REFUSED = "refused"
    UNPROVEN = "unproven"
    DIVERGED = "diverged"
    BROKEN = "broken"


REJECTED = (Fate.DIVERGED, Fate.BROKEN, Fate.UNPROVEN, Fate.DROPPED, Fate.TAKEN_BACK, Fate.REFUSED)


class Summary(Record):
    """One candidate, in short."""

    id: str
    unit: str
    agent: str
    hypothesis: str
    gain: Size
    fate: Fate
    reason: str
    """The evidence for it, or why it fell."""
    commit: str | None = None
    counterexample: Counterexample | None = None
    record: int = 0
    """The entry of the ledger that decided its fate."""

    @property
    def proof(self) -> str:
        return Claim(text="", records=(self.record,) * bool(self.record), commit=self.commit).proof


class Report(Record):
    opening: str = ""
    cycle: int | None
    """None if a stop kept it from beginning."""
    status: CycleStatus
    reason: str
    ended: datetime
    seconds: float = 0
    base: str | None
    live: str | None
    advanced: bool = False
    """Whether people's new commits went live."""
    rewrites: tuple[Summary, ...] = ()
    waiting: tuple[Summary, ...] = ()
    rejected: tuple[Summary, ...] = ()
    merged: tuple[Summary, ...] = ()
    gates: tuple[GateResult, ...] = ()
    checks: tuple[StateCheck, ...] = ()
    claims: tuple[Claim, ...] = ()
    failures: tuple[Failure, ...] = ()
    question: Escalated | None = None
    score: int | None = None
    missed: Mapping[str, str] = {}
    """Why, for each point that it did not get."""
    next: str = ""
    record: int = 0
    """The entry of the ledger that gives its status."""


class Summaries:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.release = queries.live(ledger)
        self._live = {r.id: r.commit for r in self.release.rewrites} if self.release else {}
        self._taken_back = queries.taking_back(ledger)
        gathered = tidy_ups(ledger)
        landed = {*self._live, *self._taken_back, *(queries.merged(ledger) if gathered else ())}
        self._wholes = {
            small: whole for whole in gathered.keys() & landed for small in gathered[whole]
        }

    def of(self, rewrite: str) -> Summary:
        return self.all([rewrite])[0]

    def all(self, rewrites: Sequence[str]) -> list[Summary]:
        """Far quicker than `of` for each."""
        proposed = queries.latest(self._ledger, Proposed, rewrites)
        judged = queries.latest(self._ledger, Judged, rewrites)
        dropped = queries.latest(self._ledger, Dropped, rewrites)
        reviews = queries.latest(self._ledger, Reviewed, rewrites)
        return [
            self._summary(proposed[r], judged.get(r), dropped.get(r), reviews.get(r))
            for r in rewrites
        ]

    def _summary(
        self,
        proposed: Proposed,
        judged: Judged | None,
        dropped: Dropped | None,
        review: Reviewed | None,
    ) -> Summary:
        candidate = proposed.candidate
        fate, reason, record = self._fate(proposed, judged, dropped, review)
        findings = judged.judgement.functions if judged and fate != Fate.LIVE else ()
        # Only the worst verdict's example goes with the reason.
        worst = Verdict.worst(finding.verdict for finding in findings)
        examples = (f.counterexample for f in findings if f.verdict is worst)
        return Summary(
            id=candidate.id,
            unit=str(candidate.unit),
            agent=candidate.agent,
            hypothesis=candidate.hypothesis,
            gain=candidate.gain,
            fate=fate,
            reason=reason,
            commit=self._live.get(candidate.id),
            counterexample=next(filter(None, examples), None),
            record=record.serial,
        )

    def _fate(
        self,
        proposed: Proposed,
        judged: Judged | None,
        dropped: Dropped | None,
        review: Reviewed | None,
    ) -> tuple[Fate, str, Entry]:
        candidate = proposed.candidate
        if judged and candidate.id in self._live:
            return Fate.LIVE, wording.evidence(judged.judgement), judged
        if judged and (whole := self._wholes.get(candidate.id)):
            return Fate.GATHERED, f"it is part of the rewrite {whole}", judged
        if taking := self._taken_back.get(candidate.id):
            why = taking.reason if isinstance(taking, Declined | Switched) else ""
            how = "it was rolled back or reverted" if why in ("", BY_HAND) else why
            return Fate.TAKEN_BACK, f"{how}, and is not offered again", taking
        if review and not review.approved:
            return Fate.DROPPED, str(review), review
        if dropped and dropped.serial > (judged or proposed).serial:
            fate = Fate.MERGED if dropped.reason == Drop.MERGED else Fate.DROPPED
            return fate, _joined(dropped.reason, dropped.detail), dropped
        if candidate.refusal and (not judged or judged.serial < proposed.serial):
            return Fate.REFUSED, _joined(candidate.refusal, candidate.detail), proposed
        if judged is None:
            why = "it passed the tests, and has not been before the Crucible"
            return Fate.UNJUDGED, why, proposed
        if judged.judgement.code == Reason.NO_SKEPTIC:
            return Fate.UNJUDGED, judged.judgement.reason, judged
        if not judged.judgement.finished:
            return Fate.UNJUDGED, "time ran out in the Crucible, and it gets another turn", judged
        if judged.judgement.verdict == Verdict.PRESERVED:
            return Fate.WAITING, wording.evidence(judged.judgement), judged
        if review and (review.serial > judged.serial or admits(self._ledger, judged)):
            return Fate.APPROVED, str(review), review
        return Fate(judged.judgement.verdict), judged.judgement.reason, judged


def report_of(ledger: Ledger, ended: CycleEnded) -> Report:
    cycle, summaries = ended.cycle or 0, Summaries(ledger)
    switches = ledger.all(Switched, cycle=cycle)
    # Whatever the status: a cycle can be stopped after its switch.
    promoted = set[str]()
    if switches and switches[-1].move == Move.PROMOTE:
        promoted = queries.added_by(ledger, switches[-1])
    touched = promoted.union(
        *(ledger.subjects(kind, cycle=cycle) for kind in (Proposed, Judged, Dropped, Declined)),
        *(switched.taken_back for switched in switches),
        ended.waiting,
    )
    told = sorted(summaries.all([*touched]), key=lambda summary: (summary.unit, summary.id))
    gates, state = ledger.last(GatesChecked, cycle=cycle), ledger.first(StateChecked, cycle=cycle)
    reported, scored = ledger.last(Reported, cycle=cycle), ledger.last(Scored, cycle=cycle)
    release = summaries.release
    return Report(
        opening=OPENING.format(state.last_status) if state else NOT_CHECKED,
        cycle=cycle,
        status=ended.status,
        reason=ended.reason,
        ended=ended.at,
        seconds=round(ended.seconds, 1),
        base=release.base if release else None,
        live=release.commit if release else None,
        advanced=any(s.move == Move.ADVANCE and not s.reason for s in switches),
        rewrites=tuple(summary for summary in told if summary.id in promoted),
        waiting=tuple(summary for summary in told if summary.fate in (Fate.WAITING, Fate.APPROVED)),
        rejected=tuple(summary for fate in REJECTED for summary in told if summary.fate == fate),
        merged=tuple(summary for summary in told if summary.fate == Fate.MERGED),
        gates=gates.gates if gates else (),
        checks=state.checks if state else (),
        claims=reported.claims if reported else (),
        failures=tuple(carried_by(ledger, ended)),
        question=ledger.last(Escalated, cycle=cycle),
        score=scored.total if scored else None,
        missed=scored.missed if scored else {},
        next=reported.next if reported else "",
        record=ended.serial,
    )


def report_while_stopped(ledger: Ledger, order: StopOrdered) -> Report:
    release = queries.live(ledger)
    return Report(
        cycle=None,
        status=CycleStatus.STOPPED,
        reason=_joined(f"stopped since {order.at:%Y-%m-%d %H:%M} UTC", order.reason),
        ended=clock.now(),
        base=release.base if release else None,
        live=release.commit if release else None,
        next=UNTIL_RESUMED,
        record=order.serial,
    )


def _joined(reason: str, detail: str) -> str:
    return f"{reason}: {detail}" if detail else str(reason)
