"""For a criterion that fails: what is wrong, and what would make it hold."""

import math
from collections.abc import Callable
from datetime import timedelta

from handoff.day_gates.criteria import NOT_MEASURED, RECENT_DAYS
from handoff.day_gates.facts import GateFacts
from ouroboros.ledger.entries import CycleEnded, CycleStarted, CycleStatus, Reading, Switched
from ouroboros.records.release import Move
from ouroboros.settings.campaign import GateSettings
from ouroboros.wording import count

RUN = "Run a cycle, which measures it."
NAMED = 3
NEEDS = {
    "spec": "The spec must cover every module",
    "rewrites": "At least {gate.min_rewrites} rewrites must be verified",
    "parity": "Every test must pass on live",
    "drill": "A rollback drill must have passed in the last {gate.drill_days} days",
    "cycles": "At least {gate.min_cycles} cycles must have ended, "
    "{gate.explained_cycles:.0%} of them without a crash",
    "stops": "No stop may have been ignored in the last {recent} days",
    "earlier_gates": "The earlier gates must hold",
    "progress": "Rewrites must have removed {gate.excess_removed:.0%} of the excess complexity "
    "or {gate.sloc_removed:.0%} of the lines",
    "mutation": "Of rewritten code's mutants, {gate.min_mutation_score:.0%} must be killed",
    "divergences": "Nothing in live may be known to behave differently",
    "rollbacks": "Live may be rolled back at most {gate.max_rollbacks} times in {recent} days, "
    "or after {gate.rollback_share:.0%} of promotions",
    "cycle_score": "Cycles must average {gate.min_cycle_score:g} points in {gate.score_days} days",
    "import_time": "Rewrites may slow the import by at most {gate.import_slowdown:.0%}",
    "import_gain": "The import must be {gate.import_removed:.0%} faster than on day 0",
    "no_commits": "No person may have committed in the last {gate.quiet_days} days",
}


def complaint(reading: Reading, gate: GateSettings) -> str:
    need = NEEDS[reading.criterion].format(gate=gate, recent=RECENT_DAYS)
    if reading.value.startswith(NOT_MEASURED):
        return f"{need}, and that is not measured yet."
    return f"{need} (so far: {reading.value})."


def remedy(reading: Reading, facts: GateFacts, gate: GateSettings) -> str:
    if reading.value.startswith(NOT_MEASURED):
        return RUN
    found = REMEDIES[reading.criterion]
    return found if isinstance(found, str) else found(facts, gate)


def _more_work(facts: GateFacts, gate: GateSettings) -> str:
    swept = facts.swept
    if swept is None:
        return "Run cycles, with no --only and no path hands-off, until one finishes its sweep."
    wanted = []
    if swept.untested:
        more = ", ..." if len(swept.untested) > NAMED else ""
        named = ", ".join(swept.untested[:NAMED]) + more
        wanted.append(f"{count(len(swept.untested), 'function')} that no test enters ({named})")
    if swept.unproven:
        wanted.append(f"{count(swept.unproven, 'unit')} with an unproven rewrite")
    return f"Add tests for {' and for '.join(wanted)}, or leave that code out of `lane`."


def _more_cycles(facts: GateFacts, gate: GateSettings) -> str:
    ended = facts.ledger.tally(CycleEnded)
    total, crashed = sum(ended.values()), ended.get(CycleStatus.CRASHED, 0)
    if crashed and gate.explained_cycles == 1:
        return "A crash stays in the ledger, so lower `explained_cycles`."
    diluted = math.ceil(round(crashed / (1 - gate.explained_cycles), 6)) if crashed else 0
    # The cycle that is asking will have ended when a person reads this.
    started = facts.ledger.last(CycleStarted)
    if started and not facts.ledger.last(CycleEnded, cycle=started.cycle):
        total += 1
    return f"Run {count(max(1, max(gate.min_cycles, diluted) - total), 'more cycle')}."


def _fewer_rollbacks(facts: GateFacts, gate: GateSettings) -> str:
    rollbacks = facts.ledger.all(Switched, outcome=Move.ROLLBACK, last=gate.max_rollbacks + 1)
    day = rollbacks[0].at + timedelta(days=RECENT_DAYS)
    return f"Wait until {day:%Y-%m-%d}, when enough of them are over {RECENT_DAYS} days old."


def _better_tests(facts: GateFacts, gate: GateSettings) -> str:
    if not facts.verified:
        return _more_work(facts, gate)
    return "Add tests for the surviving mutants, or take their rewrites out: `ouroboros revert ID`."


REMEDIES: dict[str, str | Callable[[GateFacts, GateSettings], str]] = {
    "spec": "Repair that file, or leave it out of `sources`.",
    "rewrites": _more_work,
    "parity": "Run a cycle, which checks live again and takes back what is to blame.",
    "drill": "Put right what failed, if anything did, and run a cycle or `ouroboros drill`.",
    "cycles": _more_cycles,
    "stops": f"Please report it. It counts for {RECENT_DAYS} days.",
    "earlier_gates": "Meet or waive that gate.",
    "progress": _more_work,
    "mutation": _better_tests,
    "divergences": "Take it out of live with `ouroboros revert ID` or `ouroboros rollback`.",
    "rollbacks": _fewer_rollbacks,
    "cycle_score": "Run more cycles. Each one's report says why points were missed.",
    "import_time": "Revert the rewrite that slows it, or repair the import if that fails.",
    "import_gain": "Make those modules import faster, or lower `import_removed`.",
    "no_commits": "Wait, without committing to the base.",
}
