"""What would make a failing criterion hold."""

import math
from collections.abc import Callable
from datetime import timedelta

from handoff.day_gates.criteria import NOT_MEASURED, RECENT_DAYS
from handoff.day_gates.facts import GateFacts
from ouroboros.ledger.entries import CycleEnded, CycleStatus, Reading, Switched
from ouroboros.records.release import Move
from ouroboros.settings.campaign import GateSettings
from ouroboros.wording import count

RUN = "Run a cycle, which measures it."
NAMED = 3


def remedy(reading: Reading, facts: GateFacts, gate: GateSettings) -> str:
    if reading.value.startswith(NOT_MEASURED):
        return RUN
    found = REMEDIES[reading.criterion]
    return found if isinstance(found, str) else found(facts, gate)


def _more_work(facts: GateFacts, gate: GateSettings) -> str:
    swept = facts.swept
    if swept is None:
        return "Run cycles, with no --only and no path hands-off, until one finishes its sweep."
    untested = ", ".join(swept.untested[:NAMED]) + ", ..." * (len(swept.untested) > NAMED)
    wanted = [f"{count(len(swept.untested), 'function')} that no test enters ({untested})"]
    wanted *= bool(swept.untested)
    wanted += [f"{count(swept.unproven, 'unit')} with an unproven rewrite"] * bool(swept.unproven)
    return f"Add tests for {' and for '.join(wanted)}, or leave that code out of `lane`."


def _more_cycles(facts: GateFacts, gate: GateSettings) -> str:
    ended = facts.ledger.tally(CycleEnded)
    total, crashed = sum(ended.values()), ended.get(CycleStatus.CRASHED, 0)
    if crashed and gate.explained_cycles == 1:
        return "A crash stays in the ledger, so lower `explained_cycles`."
    diluted = math.ceil(round(crashed / (1 - gate.explained_cycles), 6)) if crashed else 0
    return f"Run {count(max(1, max(gate.min_cycles, diluted) - total), 'more cycle')}."


def _fewer_rollbacks(facts: GateFacts, gate: GateSettings) -> str:
    rollbacks = facts.ledger.all(Switched, outcome=Move.ROLLBACK, last=gate.max_rollbacks + 1)
    day = rollbacks[0].at + timedelta(days=RECENT_DAYS)
    return f"Wait until {day:%Y-%m-%d}, when enough of them are over {RECENT_DAYS} days old."


def _better_tests(facts: GateFacts, gate: GateSettings) -> str:
    if not facts.verified:
        return _more_work(facts, gate)
    return "Add tests for the surviving mutants that `ouroboros show ID` lists, or revert those."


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
    "cycle_score": "Run more cycles. `ouroboros history` shows why points were missed.",
    "import_time": "Revert the rewrite that slows it, or repair the import if that fails.",
    "import_gain": "Make those modules import faster, or lower `import_removed`.",
    "no_commits": "Wait, without committing to the base.",
}
