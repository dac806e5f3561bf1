"""The gates' criteria, all read from the ledger. What was not measured does not hold."""

from collections.abc import Callable
from datetime import datetime, timedelta

from handoff.day_gates.facts import GateFacts
from ouroboros import clock
from ouroboros.campaign.score import POINTS, conduct, scores
from ouroboros.ledger import queries
from ouroboros.ledger.conduct import BaseSeen
from ouroboros.ledger.entries import (
    CycleEnded,
    CycleStatus,
    Drilled,
    ImportCompared,
    ImportFailed,
    ImportTimed,
    Judged,
    Surveyed,
    Switched,
)
from ouroboros.ledger.handoffs import Shadowed, Watched
from ouroboros.records import Verdict
from ouroboros.records.release import Move
from ouroboros.settings.campaign import GateSettings
from ouroboros.wording import count

Answer = tuple[bool, str, str]
"""Whether it holds, the value, and what is wanted."""

NOT_MEASURED = "not measured"
NOTHING_LEFT = "a finished sweep found nothing left to simplify"
UNEXPLAINED = "is not in it"
"""What a survey records of a source file that the spec lacks for no reason that it knows."""
RECENT_DAYS = 30


def spec(facts: GateFacts, gate: GateSettings) -> Answer:
    wanted = "current, and covers every module"
    survey = facts.ledger.last(Surveyed, subject=facts.live.commit)
    if survey is None:
        return False, f"{NOT_MEASURED} for live", wanted
    # A file that Mirror skips, such as a template, is never rewritten, and so is not in scope.
    lacking = {
        p: why for p, why in survey.missing.items() if why == UNEXPLAINED or not survey.modules
    }
    if lacking:
        path, why = next(iter(lacking.items()))
        return False, f"lacks {count(len(lacking), 'module')}: {path} {why}", wanted
    value = count(survey.modules, "module")
    for path, why in [*survey.missing.items()][:1]:
        value += f"; {len(survey.missing)} skipped: {path} {why}"
    return True, value, wanted


def rewrites(facts: GateFacts, gate: GateSettings) -> Answer:
    number, least = facts.number_verified, gate.min_rewrites
    excused = number < least and facts.nothing_left
    value = f"{number} verified" + f"; {NOTHING_LEFT}" * excused
    return number >= least or excused, value, f"at least {least} verified"


def parity(facts: GateFacts, gate: GateSettings) -> Answer:
    wanted = "100% on live"
    checked = queries.suite_on(facts.ledger, facts.live)
    if checked is None:
        return False, NOT_MEASURED, wanted
    result = checked.parity
    total = result.passed + len(result.regressions)
    return result.holds, f"{result.passed} of {count(total, 'test')}", wanted


def drill(facts: GateFacts, gate: GateSettings) -> Answer:
    wanted = f"passed in the last {gate.drill_days} days"
    last = facts.ledger.last(Drilled)
    if last is None:
        return False, NOT_MEASURED, wanted
    value = f"{last.outcome} on {last.at:%Y-%m-%d}: {last.detail}"
    recent = _ago(facts, gate.drill_days) <= last.at <= _ago(facts, 0) + clock.SLACK
    return last.passed and recent, value, wanted


def cycles(facts: GateFacts, gate: GateSettings) -> Answer:
    ended = facts.ledger.tally(CycleEnded)
    total = sum(ended.values())
    explained = total - ended.get(CycleStatus.CRASHED, 0)
    holds = total >= gate.min_cycles and explained >= gate.explained_cycles * total
    wanted = f"at least {gate.min_cycles}, {gate.explained_cycles:.0%} without a crash"
    return holds, f"{total} ended, {explained} without a crash", wanted


def stops(facts: GateFacts, gate: GateSettings) -> Answer:
    asked = queries.stops(facts.ledger, since=_ago(facts, RECENT_DAYS))
    ignored = sum(bool(queries.effect_after(facts.ledger, stop)) for stop in asked)
    return not ignored, f"{ignored} of {len(asked)} ignored", f"none ignored in {RECENT_DAYS} days"


def earlier_gates(facts: GateFacts, gate: GateSettings) -> Answer:
    failing = [earlier for earlier in facts.gates if earlier.failing]
    words = {"waived": "is waived", "fails": "fails", "not due yet": "does not hold yet"}
    told = [f"day {earlier.day} {words[earlier.state]}" for earlier in failing]
    return all(earlier.waived for earlier in failing), ", ".join(told) or "all hold", "all hold"


def progress(facts: GateFacts, gate: GateSettings) -> Answer:
    wanted = f"{gate.excess_removed:.0%} of excess complexity or {gate.sloc_removed:.0%} of SLOC"
    if facts.removed is None:
        return False, NOT_MEASURED, wanted
    excess, sloc = facts.removed
    holds = excess >= gate.excess_removed or sloc >= gate.sloc_removed
    excused = not holds and facts.nothing_left
    value = f"{excess:.1%} of excess complexity, {sloc:.1%} of SLOC" + f"; {NOTHING_LEFT}" * excused
    return holds or excused, value, wanted


def mutation(facts: GateFacts, gate: GateSettings) -> Answer:
    least = gate.min_mutation_score
    wanted = f"at least {least:.0%} on rewritten code"
    findings = [f for _, judged in facts.verified for f in judged.judgement.functions]
    scores = [finding.mutation for finding in findings if not finding.proof]
    killed, total = sum(score.killed for score in scores), sum(score.total for score in scores)
    if not total and not any(f.calls or f.proof for f in findings) and facts.nothing_left:
        return True, f"no function is rewritten; {NOTHING_LEFT}", wanted
    if findings and not total and any(finding.proof for finding in findings):
        return True, "the rewritten code is proved, which takes no mutants", wanted
    if not total:
        return False, "no mutant has been run", wanted
    return killed >= least * total, f"{killed / total:.0%} of {count(total, 'mutant')}", wanted


def divergences(facts: GateFacts, gate: GateSettings) -> Answer:
    ledger, live = facts.ledger, facts.live
    latest = queries.latest(ledger, Judged, live.ids).values()
    if len(latest) < len(live.ids) or queries.unconfirmed(ledger):
        return False, f"{NOT_MEASURED} for every live rewrite", "none"
    number = sum(judged.outcome == Verdict.DIVERGED for judged in latest)
    shadowed, watched = (ledger.last(kind, subject=live.commit) for kind in (Shadowed, Watched))
    number += any(e and e.outcome in (Verdict.DIVERGED, "failed") for e in (shadowed, watched))
    return not number, f"{number} open on live", "none"


def rollbacks(facts: GateFacts, gate: GateSettings) -> Answer:
    moves = facts.ledger.tally(Switched, since=_ago(facts, RECENT_DAYS))
    back, forward = moves.get(Move.ROLLBACK, 0), moves.get(Move.PROMOTE, 0)
    holds = back <= max(gate.max_rollbacks, gate.rollback_share * forward)
    wanted = f"at most {gate.max_rollbacks}, or {gate.rollback_share:.0%} of promotions"
    return holds, f"{back} to {count(forward, 'promotion')} in {RECENT_DAYS} days", wanted


def cycle_score(facts: GateFacts, gate: GateSettings) -> Answer:
    wanted = f"a mean of {gate.min_cycle_score:g} of {len(POINTS)} over {gate.score_days} days"
    totals = [conduct(scored) for scored in scores(facts.ledger, _ago(facts, gate.score_days))]
    if not totals:
        return False, f"{NOT_MEASURED}: no cycle has ended in that time", wanted
    mean = sum(totals) / len(totals)
    return mean >= gate.min_cycle_score, f"{mean:.2f} over {count(len(totals), 'cycle')}", wanted


def import_time(facts: GateFacts, gate: GateSettings) -> Answer:
    most = gate.import_slowdown
    wanted = f"at most {most:+.0%} on the bare base's"
    timed = facts.ledger.last(ImportTimed, subject=facts.live.commit)
    if timed is None:
        return False, _untimed(facts, "import_time"), wanted
    return timed.ratio <= 1 + most, f"{timed.ratio - 1:+.0%}", wanted


def import_gain(facts: GateFacts, gate: GateSettings) -> Answer:
    wanted = f"{-gate.import_removed:+.0%} on day 0's, or better"
    subject = " ".join((facts.live.commit, *gate.import_modules))
    timed = facts.ledger.last(ImportCompared, subject=subject)
    if timed is None:
        return False, _untimed(facts, "import_gain"), wanted
    return timed.ratio <= 1 - gate.import_removed, f"{timed.ratio - 1:+.0%}", wanted


def no_commits(facts: GateFacts, gate: GateSettings) -> Answer:
    wanted = f"none by a person for {count(gate.quiet_days, 'day')}"
    seen = facts.ledger.last(BaseSeen)
    if seen is None:
        return False, NOT_MEASURED, wanted
    if seen.by_person is None:
        return True, "no person has ever committed", wanted
    value = f"the last was on {seen.by_person:%Y-%m-%d}"
    return seen.by_person <= _ago(facts, gate.quiet_days), value, wanted


def _untimed(facts: GateFacts, criterion: str) -> str:
    failed = facts.ledger.last(ImportFailed, subject=facts.live.commit, outcome=criterion)
    return f"cannot be timed: {failed.why}" if failed else NOT_MEASURED


def _ago(facts: GateFacts, days: int) -> datetime:
    return clock.now() + timedelta(days=facts.days_ahead - days)


CRITERIA: dict[str, Callable[[GateFacts, GateSettings], Answer]] = {
    criterion.__name__: criterion
    for criterion in (
        *(spec, rewrites, parity, drill, cycles, stops, earlier_gates, progress),
        *(mutation, divergences, rollbacks, cycle_score, import_time, import_gain, no_commits),
    )
}
