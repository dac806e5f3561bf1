"""What a cycle did, and what became of a candidate, as the ledger tells it."""

from datetime import datetime
from enum import StrEnum

from ouroboros import wording
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import (
    CycleEnded,
    Drop,
    Dropped,
    GateResult,
    GatesChecked,
    Judged,
    Proposed,
    Status,
    Switched,
)
from ouroboros.records import Counterexample, Record, Size, Verdict
from ouroboros.release import Move


class Fate(StrEnum):
    LIVE = "live"
    MERGED = "merged"
    TAKEN_BACK = "taken-back"
    DROPPED = "dropped"
    WAITING = "waiting"
    UNJUDGED = "unjudged"
    REFUSED = "refused"
    UNPROVEN = "unproven"
    DIVERGED = "diverged"
    BROKEN = "broken"


REJECTED = (Fate.DIVERGED, Fate.BROKEN, Fate.UNPROVEN, Fate.DROPPED, Fate.TAKEN_BACK, Fate.REFUSED)


class Story(Record):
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


class Report(Record):
    cycle: int
    status: Status
    reason: str
    ended: datetime
    seconds: float
    base: str | None
    live: str | None
    advanced: bool
    """Whether people's new commits went live."""
    rewrites: tuple[Story, ...]
    waiting: tuple[Story, ...]
    rejected: tuple[Story, ...]
    merged: tuple[Story, ...]
    gates: tuple[GateResult, ...]


class Stories:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        switched = ledger.last(Switched)
        self.release = switched.release if switched else None
        self._live = {r.id: r.commit for r in self.release.rewrites} if self.release else {}
        self._taken_back = queries.taken_back(ledger)

    def of(self, rewrite: str) -> Story:
        proposed = self._ledger.last(Proposed, subject=rewrite)
        assert proposed is not None, "whatever has an id was proposed"
        judged, candidate = self._ledger.last(Judged, subject=rewrite), proposed.candidate
        fate, reason = self._fate(proposed, judged)
        findings = judged.judgement.functions if judged and fate != Fate.LIVE else ()
        return Story(
            id=candidate.id,
            unit=str(candidate.unit),
            agent=candidate.agent,
            hypothesis=candidate.hypothesis,
            gain=candidate.gain,
            fate=fate,
            reason=reason,
            commit=self._live.get(rewrite),
            counterexample=next((f.counterexample for f in findings if f.counterexample), None),
        )

    def _fate(self, proposed: Proposed, judged: Judged | None) -> tuple[Fate, str]:
        candidate = proposed.candidate
        if judged and candidate.id in self._live:
            return Fate.LIVE, wording.evidence(judged.judgement)
        if candidate.id in self._taken_back:
            return Fate.TAKEN_BACK, "it was rolled back or reverted, and is not offered again"
        dropped = self._ledger.last(Dropped, subject=candidate.id)
        if dropped and dropped.serial > (judged or proposed).serial:
            fate = Fate.MERGED if dropped.reason == Drop.MERGED else Fate.DROPPED
            return fate, _joined(dropped.reason, dropped.detail)
        if candidate.refusal and (not judged or judged.serial < proposed.serial):
            return Fate.REFUSED, _joined(candidate.refusal, candidate.detail)
        if judged is None:
            return Fate.UNJUDGED, "it passed the tests, and has not been before the Crucible"
        if judged.judgement.verdict == Verdict.PRESERVED:
            return Fate.WAITING, wording.evidence(judged.judgement)
        return Fate(judged.judgement.verdict), judged.judgement.reason


def report_of(ledger: Ledger, ended: CycleEnded) -> Report:
    cycle, stories = ended.cycle or 0, Stories(ledger)
    switches = ledger.all(Switched, cycle=cycle)
    # Whatever the status: a cycle can be stopped after its switch.
    promoted = set[str]()
    if switches and switches[-1].move == Move.PROMOTE:
        promoted = _added(ledger, switches[-1])
    touched = promoted.union(
        *(ledger.subjects(kind, cycle=cycle) for kind in (Proposed, Judged, Dropped)),
        *(switched.taken_back for switched in switches),
        ended.waiting,
    )
    told = sorted(map(stories.of, touched), key=lambda story: (story.unit, story.id))
    checked = ledger.last(GatesChecked, cycle=cycle)
    release = stories.release
    return Report(
        cycle=cycle,
        status=ended.status,
        reason=ended.reason,
        ended=ended.at,
        seconds=round(ended.seconds, 1),
        base=release.base if release else None,
        live=release.commit if release else None,
        advanced=any(s.move == Move.ADVANCE and not s.reason for s in switches),
        rewrites=tuple(story for story in told if story.id in promoted),
        waiting=tuple(story for story in told if story.fate == Fate.WAITING),
        rejected=tuple(story for fate in REJECTED for story in told if story.fate == fate),
        merged=tuple(story for story in told if story.fate == Fate.MERGED),
        gates=checked.gates if checked else (),
    )


def _added(ledger: Ledger, switched: Switched) -> set[str]:
    (before,) = ledger.all(Switched, before=switched.serial, last=1)
    return {*switched.release.ids} - {*before.release.ids}


def _joined(reason: str, detail: str) -> str:
    return f"{reason}: {detail}" if detail else str(reason)
