"""The gates' criteria, all read from the ledger. What was not measured does not hold."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from ouroboros.campaign import clock
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import (
    Checked,
    CycleEnded,
    Drilled,
    Drop,
    Dropped,
    GateResult,
    ImportTimed,
    Judged,
    Proposed,
    Status,
    StopAsked,
    Surveyed,
    Swept,
    Switched,
    Switching,
)
from ouroboros.records import Size, Verdict
from ouroboros.release import Move, Release
from ouroboros.settings.campaign import GateSettings
from ouroboros.wording import count

Answer = tuple[bool, str, str]
"""Whether it holds, the value, and what is wanted."""

NOT_MEASURED = "not measured"
NOTHING_LEFT = "a finished sweep found nothing left to simplify"
RECENT_DAYS = 30


@dataclass(frozen=True)
class Facts:
    ledger: Ledger
    gate: GateSettings
    earlier: tuple[GateResult, ...]

    @cached_property
    def live(self) -> Release:
        switched = self.ledger.last(Switched)
        return switched.release if switched else Release(base="")

    @cached_property
    def verified(self) -> list[tuple[Proposed, Judged]]:
        """Rewrites that are live, merged or waiting: all count while promotion is blocked."""
        ledger = self.ledger
        kept = {*self.live.ids, *queries.merged(ledger)}
        gone = queries.taken_back(ledger) | ledger.subjects(Dropped, outcome=Drop.FAILS_SUITE.name)
        latest = {judged.subject: judged for judged in ledger.all(Judged, outcome="preserved")}
        survey = ledger.last(Surveyed, subject=self.live.commit)
        found = {}
        for rewrite, judged in latest.items():
            waiting = survey is not None and judged.incumbent == survey.version
            proposed = ledger.last(Proposed, subject=rewrite)
            if proposed and rewrite not in gone and (rewrite in kept or waiting):
                # Two rewrites that wait for one unit are alternatives.
                found[rewrite if rewrite in kept else str(proposed.candidate.unit)] = (
                    proposed,
                    judged,
                )
        return list(found.values())

    @cached_property
    def nothing_left(self) -> bool:
        swept = self.ledger.last(Swept)
        return swept is not None and not swept.unproven


def spec(facts: Facts) -> Answer:
    wanted = "current, and covers every module"
    survey = facts.ledger.last(Surveyed, subject=facts.live.commit)
    if survey is None:
        return False, f"{NOT_MEASURED} for live", wanted
    if survey.missing:
        path, why = next(iter(survey.missing.items()))
        return False, f"lacks {count(len(survey.missing), 'module')}: {path} {why}", wanted
    return True, count(survey.modules, "module"), wanted


def rewrites(facts: Facts) -> Answer:
    number, least = len(facts.verified), facts.gate.min_rewrites
    excused = number < least and facts.nothing_left
    value = f"{number} verified" + f"; {NOTHING_LEFT}" * excused
    return number >= least or excused, value, f"at least {least} verified"


def parity(facts: Facts) -> Answer:
    wanted = "100% on live"
    checked = facts.ledger.last(Checked, subject=facts.live.commit)
    if checked is None:
        return False, NOT_MEASURED, wanted
    result = checked.parity
    total = result.passed + len(result.regressions)
    return result.holds, f"{result.passed} of {count(total, 'test')}", wanted


def drill(facts: Facts) -> Answer:
    wanted = f"passed in the last {facts.gate.drill_days} days"
    last = facts.ledger.last(Drilled)
    if last is None:
        return False, NOT_MEASURED, wanted
    value = f"{last.outcome} on {last.at:%Y-%m-%d}: {last.detail}"
    return last.passed and last.at >= _ago(facts.gate.drill_days), value, wanted


def cycles(facts: Facts) -> Answer:
    gate, ended = facts.gate, facts.ledger.tally(CycleEnded)
    total = sum(ended.values())
    explained = total - ended.get(Status.CRASHED, 0)
    holds = total >= gate.min_cycles and explained >= gate.explained_cycles * total
    wanted = f"at least {gate.min_cycles}, {gate.explained_cycles:.0%} without a crash"
    return holds, f"{total} ended, {explained} without a crash", wanted


def stops(facts: Facts) -> Answer:
    asked = facts.ledger.all(StopAsked, since=_ago(RECENT_DAYS))
    ignored = sum(
        bool(facts.ledger.last(Switching, cycle=stop.cycle, since=stop.asked)) for stop in asked
    )
    return not ignored, f"{ignored} of {len(asked)} ignored", f"none ignored in {RECENT_DAYS} days"


def earlier_gates(facts: Facts) -> Answer:
    failing = [f"day {gate.day}" for gate in facts.earlier if gate.failing]
    return not failing, f"{', '.join(failing)} fails" if failing else "all hold", "all hold"


def progress(facts: Facts) -> Answer:
    gate = facts.gate
    wanted = f"{gate.excess_removed:.0%} of excess complexity or {gate.sloc_removed:.0%} of SLOC"
    survey = facts.ledger.first(Surveyed)
    if survey is None:
        return False, NOT_MEASURED, wanted
    gain = sum((proposed.candidate.gain for proposed, _ in facts.verified), Size())
    excess = gain.excess / survey.size.excess if survey.size.excess else 0
    sloc = gain.sloc / survey.size.sloc if survey.size.sloc else 0
    holds = excess >= gate.excess_removed or sloc >= gate.sloc_removed
    excused = not holds and facts.nothing_left
    value = f"{excess:.1%} of excess complexity, {sloc:.1%} of SLOC" + f"; {NOTHING_LEFT}" * excused
    return holds or excused, value, wanted


def mutation(facts: Facts) -> Answer:
    least = facts.gate.min_mutation_score
    wanted = f"at least {least:.0%} on rewritten code"
    scores = [f.mutation for _, judged in facts.verified for f in judged.judgement.functions]
    killed, total = sum(score.killed for score in scores), sum(score.total for score in scores)
    if not facts.verified and facts.nothing_left:
        return True, f"no code is rewritten; {NOTHING_LEFT}", wanted
    if not total:
        return False, NOT_MEASURED, wanted
    return killed >= least * total, f"{killed / total:.0%} of {count(total, 'mutant')}", wanted


def divergences(facts: Facts) -> Answer:
    latest = (facts.ledger.last(Judged, subject=rewrite) for rewrite in facts.live.ids)
    number = sum(1 for judged in latest if judged and judged.outcome == Verdict.DIVERGED)
    return not number, f"{number} open on live", "none"


def rollbacks(facts: Facts) -> Answer:
    gate, moves = facts.gate, facts.ledger.tally(Switched, since=_ago(RECENT_DAYS))
    back, forward = moves.get(Move.ROLLBACK, 0), moves.get(Move.PROMOTE, 0)
    holds = back <= max(gate.max_rollbacks, gate.rollback_share * forward)
    wanted = f"at most {gate.max_rollbacks}, or {gate.rollback_share:.0%} of promotions"
    return holds, f"{back} to {count(forward, 'promotion')} in {RECENT_DAYS} days", wanted


def cycle_score(facts: Facts) -> Answer:
    return False, f"{NOT_MEASURED}: cycles are not scored", "a mean of 5 of 6 over 14 days"


def import_time(facts: Facts) -> Answer:
    most = facts.gate.import_slowdown
    wanted = f"at most {most:+.0%} on the bare base's"
    timed = facts.ledger.last(ImportTimed, subject=facts.live.commit)
    if timed is None:
        return False, NOT_MEASURED, wanted
    return timed.ratio <= 1 + most, f"{timed.ratio - 1:+.0%}", wanted


def _ago(days: int) -> datetime:
    return clock.now() - timedelta(days=days)


CRITERIA: dict[str, Callable[[Facts], Answer]] = {
    criterion.__name__: criterion
    for criterion in (
        *(spec, rewrites, parity, drill, cycles, stops, earlier_gates, progress),
        *(mutation, divergences, rollbacks, cycle_score, import_time),
    )
}
