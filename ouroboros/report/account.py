"""How a cycle accounts for itself: its ending, each claim with its proof, and its score."""

from collections.abc import Iterator, Sequence

import psutil

from ouroboros import wording
from ouroboros.campaign import control, idle
from ouroboros.campaign.score import score
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.conduct import Checkpoint, Claim, Reported, Scored, StateChecked
from ouroboros.ledger.entries import (
    Checked,
    ContestHeld,
    CycleEnded,
    CycleStarted,
    CycleStatus,
    GatesChecked,
    Judged,
    StopAsked,
    Switched,
)
from ouroboros.ledger.parts import admits
from ouroboros.records.release import Move
from ouroboros.report.cycle import UNTIL_RESUMED, Fate, Report, Summaries, Summary, report_of

NEXT = {
    CycleStatus.PROMOTED: "The next cycle starts from the new release.",
    CycleStatus.BLOCKED: "Verified work waits, and the next cycle tries again.",
    CycleStatus.ROLLED_BACK: "What was taken back is not offered again.",
    CycleStatus.STOPPED: "Finished work is kept, and the next cycle goes on from there.",
}
GO_ON = "The next cycle goes on with what is left."
REST = "Nothing is left to do until the code, its tests or the agents change."


def close(
    ledger: Ledger, ending: CycleEnded, idle_cycles: int, ideas: Sequence[str] = ()
) -> Report:
    """End the ledger's cycle. Only its first ending counts."""
    if not ledger.last(CycleEnded, cycle=ledger.cycle):
        ledger.append(ending)
        if ending.idle:
            idle.escalate(ledger, idle_cycles, ideas)
    return report_of(ledger, _settle(ledger))


def close_last(ledger: Ledger) -> CycleEnded | None:
    """How the last cycle ended. If it died, that is written now, so hold the cycle's lock."""
    started = ledger.last(CycleStarted)
    if started is None:
        return None
    ledger = ledger.within(started.cycle or 0)
    if not ledger.last(CycleEnded, cycle=ledger.cycle):
        ledger.append(_death(ledger, started))
        (ended,) = ledger.all(CycleEnded, cycle=ledger.cycle)
        ledger.append(score(ledger, ended))
    return _settle(ledger)


def _death(ledger: Ledger, started: CycleStarted) -> CycleEnded:
    checkpoint = ledger.last(Checkpoint, cycle=ledger.cycle)
    seen = (checkpoint or started).at
    suspicion = "it was killed, by a person or for want of memory"
    if psutil.boot_time() > seen.timestamp():
        suspicion = "the machine went down, as it has started again since"
    return CycleEnded(
        status=CycleStatus.CRASHED,
        reason="its process died",
        seconds=(seen - started.at).total_seconds(),
        step=checkpoint.step if checkpoint else "",
        suspicion=suspicion,
    )


def _settle(ledger: Ledger) -> CycleEnded:
    """Write the report and the score of a cycle that has ended, unless it has them."""
    ended = ledger.all(CycleEnded, cycle=ledger.cycle)[0]
    if ledger.last(Scored, cycle=ledger.cycle):
        return ended
    if not ledger.last(Reported, cycle=ledger.cycle):
        report = report_of(ledger, ended)
        ledger.append(
            Reported(
                claims=(*_of_state(ledger, ended, report), *_of_work(ledger, report)),
                failures=tuple(failure.record for failure in report.failures),
                next=_next(ledger, ended, report),
            )
        )
    ledger.append(score(ledger, ended))
    return ended


def _next(ledger: Ledger, ended: CycleEnded, report: Report) -> str:
    if control.is_stopped(ledger):
        return UNTIL_RESUMED
    if any(gate.blocks for gate in report.gates):
        return "Verified work waits until the gate holds or is waived."
    return ended.fix or NEXT.get(ended.status, REST if ended.idle else GO_ON)


def _of_state(ledger: Ledger, ended: CycleEnded, report: Report) -> Iterator[Claim]:
    if checked := ledger.first(StateChecked, cycle=ended.cycle):
        good, total = sum(check.ok for check in checked.checks), len(checked.checks)
        text = f"{good} of {total} state checks passed, in {checked.seconds:.1f} s"
        yield Claim(text=text, records=(checked.serial,))
    if stop := ledger.last(StopAsked, cycle=ended.cycle):
        text = f"The stop was acknowledged after {(stop.at - stop.asked).total_seconds():.1f} s"
        yield Claim(text=text, records=(stop.serial,))
    if switched := ledger.last(Switched):
        release = switched.release
        rewrites = wording.count(len(release.rewrites), "rewrite")
        text = f"Live is in the {switched.slot} slot, with {rewrites} on {release.base[:10]}"
        yield Claim(text=text, records=(switched.serial,), commit=release.commit)
        if suite := ledger.last(Checked, after=switched.serial):
            passed = wording.count(suite.parity.passed, "test")
            result = f"{passed} passed" if suite.parity.holds else wording.regressions(suite.parity)
            yield Claim(text=f"On the live slot, {result}", records=(suite.serial,))
    if gates := ledger.last(GatesChecked, cycle=ended.cycle):
        for gate in gates.gates:
            state = "is waived" if gate.state == "waived" else gate.state
            yield Claim(text=f"The gate of {gate.name} {state}", records=(gates.serial,))
    if refused := sum(summary.fate == Fate.REFUSED for summary in report.rejected):
        held = ledger.all(ContestHeld, cycle=ended.cycle)
        text = f"The Forge refused {wording.count(refused, 'candidate')}"
        yield Claim(text=text, records=tuple(each.serial for each in held if each.refused))


def _of_work(ledger: Ledger, report: Report) -> Iterator[Claim]:
    for switched in ledger.all(Switched, cycle=report.cycle, outcome=Move.PROMOTE):
        commits = {rewrite.id: rewrite.commit for rewrite in switched.release.rewrites}
        for summary in Summaries(ledger).all(sorted(queries.added_by(ledger, switched))):
            judged = ledger.last(Judged, subject=summary.id, before=switched.serial)
            proved = (judged.serial,) if judged and admits(ledger, judged) else ()
            text = f"{summary.unit} was promoted: {wording.gain(summary.gain)}"
            records = (*proved, switched.serial)
            yield Claim(text=text, about=summary.id, records=records, commit=commits[summary.id])
    others = (*report.waiting, *report.merged, *report.rejected)
    yield from (_of_summary(summary) for summary in others if summary.fate != Fate.REFUSED)


def _of_summary(summary: Summary) -> Claim:
    text = f"A rewrite of {summary.unit} is {summary.fate}: {summary.reason}"
    return Claim(text=text, about=summary.id, records=(summary.record,))
