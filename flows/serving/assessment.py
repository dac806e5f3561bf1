"""The weekly assessment: trends, the two weakest points, and what a person could change."""

import statistics
from collections.abc import Iterator
from datetime import timedelta

from flows.serving.period import Period
from handoff import evaluate_gates
from ouroboros import clock
from ouroboros.campaign import score
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.conduct import Scored
from ouroboros.ledger.entries import (
    COMPLETE,
    CycleEnded,
    Drilled,
    Judged,
    Proposed,
    Surveyed,
    Switched,
)
from ouroboros.ledger.serving import Assessed, Share, Trend, Weakness
from ouroboros.records import Verdict
from ouroboros.records.release import Move
from ouroboros.settings import Settings

WEEK = timedelta(days=7)


def assess(ledger: Ledger, settings: Settings) -> Assessed:
    start = clock.now() - WEEK
    earlier, week = Period(ledger, start - WEEK, start), Period(ledger, start)
    scores = score.scores(ledger, earlier.start)
    recent = [scored for scored in scores if scored.at >= start]
    before = _figures(earlier, [scored for scored in scores if scored.at < start])
    trends = (Trend(name=n, before=before[n], now=now) for n, now in _figures(week, recent).items())
    measured = (each for each in _points(week, recent, settings) if each.share.whole)
    weakest = (
        each if each.share.rate < 1 else each.but(suggestion="Nothing needs to change.")
        for each in sorted(measured, key=lambda each: each.share.rate)[:2]
    )
    return Assessed(trends=tuple(trends), weakest=tuple(weakest))


def _figures(period: Period, scores: list[Scored]) -> dict[str, float | None]:
    ledger, switches = period.ledger, period.all(Switched)
    promotions = (switched for switched in switches if switched.move == Move.PROMOTE)
    live, verdicts = ledger.last(Switched, until=period.end), period.tally(Judged)
    survey = ledger.last(Surveyed, subject=live.release.commit) if live else None
    ended, seconds = period.tally(CycleEnded), period.cycle_seconds
    return {
        "cycles": sum(ended.values()),
        "cycles that did not complete": sum(n for s, n in ended.items() if s not in COMPLETE),
        "mean score out of 6": statistics.mean(s.total for s in scores) if scores else None,
        "median seconds of a cycle": statistics.median(seconds) if seconds else None,
        "rewrites promoted": sum(len(queries.added_by(ledger, each)) for each in promotions),
        "rollbacks and reverts": sum(s.move in (Move.ROLLBACK, Move.REVERT) for s in switches),
        **{f"verdicts {verdict}": verdicts.get(verdict, 0) for verdict in Verdict},
        "SLOC of live": survey.size.sloc if survey else None,
        "excess complexity of live": survey.size.excess if survey else None,
        "tokens": period.spent.tokens,
        "money": period.spent.money,
    }


def _points(week: Period, scores: list[Scored], settings: Settings) -> Iterator[Weakness]:
    """Each is a share that should be all. Among equals, the first is taken for the weaker."""
    yield Weakness(
        share=week.share("cycles that completed", CycleEnded, *COMPLETE),
        suggestion="See `ouroboros failures` for the cause and the correction of each.",
    )
    yield Weakness(
        share=week.share("switches that went forward", Switched, Move.ADVANCE, Move.PROMOTE),
        suggestion="Add tests for what was taken back, or raise `crucible.mutation_score`.",
    )
    yield Weakness(
        share=week.share("drills that passed", Drilled, "passed"),
        suggestion="Repair the way back before it is needed: `ouroboros drill` shows what fails.",
    )
    decided = (Verdict.PRESERVED, Verdict.DIVERGED, Verdict.BROKEN)
    yield Weakness(
        share=week.share("verdicts that were decided", Judged, *decided),
        suggestion="Add tests for the unproven functions, name a `workload`, or raise "
        "`crucible.executions`.",
    )
    yield Weakness(
        share=week.share("candidates that the Forge ranked", Proposed, "RANKED"),
        suggestion="A cycle's details say why each was refused. Replace the agent with most.",
    )
    for agent, each in week.usage.items():
        usable, asked = sum(u.usable for u in each), sum(u.asked for u in each)
        yield Weakness(
            share=Share(name=f"usable answers of {agent}", part=usable, whole=asked),
            suggestion=f"Check the server or command of `{agent}`, or give it a stronger model.",
        )
    for point in score.POINTS:
        missed = [f"cycle {s.cycle}, {s.missed[point]}" for s in scores if point in s.missed]
        name, earned = f"cycles with the point for {point}", len(scores) - len(missed)
        yield Weakness(
            share=Share(name=name, part=earned, whole=len(scores)),
            suggestion=f"Look into {missed[-1]}." if missed else "",
        )
    for gate in evaluate_gates(week.ledger, settings):
        lacking = gate.failing if gate.due else [r for r in gate.readings if r.expected is False]
        name = f"criteria of day {gate.day} that {'hold' if gate.due else 'are not at risk'}"
        whole = len(gate.readings)
        needs = " ".join(reading.complaint for reading in lacking)
        yield Weakness(
            share=Share(name=name, part=whole - len(lacking), whole=whole),
            suggestion=f"{needs} Meet that, or change the gate in settings.",
        )
