"""The failure log. It is read from the ledger, so that nothing can fail without being in it."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any

from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.conditions import JudgeChanged
from ouroboros.ledger.conduct import Reported
from ouroboros.ledger.entries import (
    COMPLETE,
    Checked,
    CycleEnded,
    CycleStarted,
    CycleStatus,
    Drilled,
    Entry,
    Judged,
    StopAsked,
    Switched,
)
from ouroboros.records import Record
from ouroboros.records.reasons import Reason
from ouroboros.records.release import BY_HAND, Move

WENT_WELL = (CycleStatus.PROMOTED, CycleStatus.UNCHANGED, CycleStatus.BLOCKED)


class Failure(Record):
    record: int
    at: datetime
    cycle: int | None
    kind: str
    what: str
    cause: str
    hypothesis: bool = False
    """Whether the cause goes beyond the evidence."""
    correction: str
    times: int = 1
    """How often it happened before anything showed it corrected."""
    verified: datetime | None = None
    verified_by: int | None = None
    """The record that shows it."""
    ordered: bool = False
    """A person took live back on purpose, so nothing waits to be put right."""


def failures(ledger: Ledger, since: datetime | None = None, after: int = 0) -> list[Failure]:
    """Oldest first."""
    where: dict[str, Any] = {"since": since, "after": after}

    def completed(after: int) -> Entry | None:
        found = (ledger.first(CycleEnded, outcome=status, after=after) for status in COMPLETE)
        return min(filter(None, found), key=lambda ended: ended.serial, default=None)

    def healthy(after: int) -> Entry | None:
        """A cycle does not run the suite again on a release that has passed it."""
        checked = next((c for c in ledger.all(Checked, after=after) if c.parity.holds), None)
        ended = (ledger.first(CycleEnded, outcome=status, after=after) for status in WENT_WELL)
        return min(filter(None, (checked, *ended)), key=lambda entry: entry.serial, default=None)

    def drilled(after: int) -> Entry | None:
        return ledger.first(Drilled, outcome="passed", after=after)

    def obeyed(after: int) -> Entry | None:
        later = ledger.all(StopAsked, after=after)
        return next((stop for stop in later if not queries.effect_after(ledger, stop)), None)

    def mended(after: int) -> Entry | None:
        return ledger.first(JudgeChanged, after=after)

    suspects = ledger.all(Judged, mentioning=Reason.PROVER_FAULT.value, **where)
    endings = (
        ended
        for status in (CycleStatus.CRASHED, CycleStatus.ABORTED)
        for ended in ledger.all(CycleEnded, outcome=status, **where)
    )
    moves = (
        s for m in (Move.ROLLBACK, Move.REVERT) for s in ledger.all(Switched, outcome=m, **where)
    )
    found = [
        *_verified(map(_of_cycle, endings), completed),
        *_verified(map(_of_switch, moves), healthy),
        *_verified(map(_of_drill, ledger.all(Drilled, outcome="failed", **where)), drilled),
        *_verified(map(_of_prover, filter(_is_prover_fault, suspects)), mended),
        *_verified(_ignored_stops(ledger, queries.stops(ledger, **where)), obeyed),
    ]
    return sorted(found, key=lambda failure: failure.record)


def carried_by(ledger: Ledger, ended: CycleEnded) -> list[Failure]:
    """What a cycle's report must carry: all that no earlier one showed to be corrected."""
    earlier = ledger.last(Reported, before=ended.serial)
    began = ledger.last(CycleStarted, cycle=earlier.cycle) if earlier else None
    oldest = min((began.serial, *earlier.failures)) if earlier and began else 1
    return [
        failure
        if failure.verified_by and failure.verified_by <= ended.serial
        else failure.but(verified=None, verified_by=None)
        for failure in failures(ledger, after=oldest - 1)
        if failure.record <= ended.serial
        and not (earlier and failure.verified_by and failure.verified_by < earlier.serial)
    ]


def _verified(found: Iterable[Failure], proof: Callable[[int], Entry | None]) -> list[Failure]:
    """Each with the first proof after it. A failure that repeats until then is one."""
    merged: dict[tuple[object, ...], Failure] = {}
    shown: Entry | None = None
    for failure in sorted(found, key=lambda each: each.record):
        if not merged or (shown and shown.serial < failure.record):
            shown = proof(failure.record)
        if shown:
            failure = failure.but(verified=shown.at, verified_by=shown.serial)
        key = (failure.what, failure.cause, failure.verified_by)
        merged[key] = merged[key].but(times=merged[key].times + 1) if key in merged else failure
    return list(merged.values())


def _of_cycle(ended: CycleEnded) -> Failure:
    what = f"The cycle {ended.status}" + (f" in `{ended.step}`" if ended.step else "")
    return _failure(
        ended,
        "crash" if ended.status == CycleStatus.CRASHED else "abort",
        f"{what}: {ended.reason}" if ended.suspicion else what,
        ended.suspicion or ended.reason,
        ended.fix or "The next cycle resumes from the ledger.",
    ).but(hypothesis=bool(ended.suspicion))


def _of_switch(switched: Switched) -> Failure:
    what = "Live was rolled back" if switched.move == Move.ROLLBACK else "A rewrite was reverted"
    by_hand = switched.reason in ("", BY_HAND)
    correction = f"Live went to {switched.release.commit[:10]}."
    if switched.taken_back:
        correction += f" Not offered again: {', '.join(switched.taken_back)}."
    cause = "a person ordered it, and the ledger does not say why" if by_hand else switched.reason
    return _failure(switched, switched.move, what, cause, correction).but(
        ordered=switched.is_ordered
    )


def _of_drill(drilled: Drilled) -> Failure:
    correction = "The drill is repeated, and a gate that needs it blocks until it passes."
    return _failure(drilled, "drill", "A rollback drill failed", drilled.detail, correction)


def _is_prover_fault(judged: Judged) -> bool:
    found = judged.judgement
    return Reason.PROVER_FAULT in (found.code, *(finding.code for finding in found.functions))


def _of_prover(judged: Judged) -> Failure:
    what = f"The prover proved {judged.candidate}, which then differed"
    correction = "It was not promoted. Please report it, with `ouroboros show` of that id."
    return _failure(judged, "prover", what, "a fault in Ouroboros's prover", correction)


def _ignored_stops(ledger: Ledger, stops: Iterable[StopAsked]) -> Iterator[Failure]:
    for stop in stops:
        if effect := queries.effect_after(ledger, stop):
            cause = f"the cycle still acted after the stop of {stop.asked:%Y-%m-%d %H:%M:%S}"
            correction = "Please report it. A gate that counts stops blocks for 30 days."
            yield _failure(effect, "stop", "A stop was ignored", cause, correction)


def _failure(entry: Entry, kind: str, what: str, cause: str, correction: str) -> Failure:
    return Failure(
        record=entry.serial,
        at=entry.at,
        cycle=entry.cycle,
        kind=kind,
        what=what,
        cause=cause,
        correction=correction,
    )
