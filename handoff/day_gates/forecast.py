"""What to expect of a criterion on its gate's day. A forecast never opens or closes a gate."""

import copy
import math
from collections.abc import Callable

from handoff.day_gates.criteria import CRITERIA, NOT_MEASURED
from handoff.day_gates.facts import GateFacts
from ouroboros.ledger.entries import CycleEnded, CycleStatus, Reading
from ouroboros.settings.campaign import GateSettings

Forecast = tuple[bool | None, str]
"""Whether it will hold, if that can be told, and why."""

ON_TRACK, AT_RISK, TOO_EARLY = "on track", "at risk", "too early to tell"
# What these count ages out of their window.
AGEING = ("stops", "rollbacks", "no_commits")
# These cost a cycle time. It takes them a week early, so that a failure is no surprise.
MEASURED = ("drill", "import_time", "import_gain")
MEASURED_AHEAD_DAYS = 7


def foretold(reading: Reading, facts: GateFacts, gate: GateSettings, today: int) -> Reading:
    expected, why = _forecast(reading, facts, gate, today)
    return reading.but(expected=expected, forecast=why)


def outlook(readings: tuple[Reading, ...]) -> str:
    expected = {reading.expected for reading in readings}
    return AT_RISK if False in expected else TOO_EARLY if None in expected else ON_TRACK


def _forecast(reading: Reading, facts: GateFacts, gate: GateSettings, today: int) -> Forecast:
    name = reading.criterion
    if name == "earlier_gates":
        return _earlier_gates(facts)
    if name in AT_PACE and not reading.holds:
        if today < 1:
            return None, "there is no pace yet"
        return AT_PACE[name](facts, gate, gate.day / today)
    if reading.holds:
        return True, "holds today"
    if reading.value.startswith(NOT_MEASURED):
        return None, "a cycle measures it" + " in the week before" * (name in MEASURED)
    if name == "drill" and reading.value.startswith("passed"):
        return True, "a cycle repeats it once the gate is due"
    if name == "cycle_score" and gate.day - today >= gate.score_days:
        return None, "only later cycles will count"
    then = copy.copy(facts)
    then.days_ahead = gate.day - today
    if name in AGEING and CRITERIA[name](then, gate)[0]:
        return True, "will hold by then, unless there is another"
    return False, "will fail unless something changes"


def _earlier_gates(facts: GateFacts) -> Forecast:
    doubtful = [g for g in facts.gates if g.forecast == AT_RISK or g.blocks]
    if doubtful:
        return False, f"day {doubtful[0].day} {'fails' if doubtful[0].due else 'is at risk'}"
    if any(gate.forecast == TOO_EARLY for gate in facts.gates):
        return None, TOO_EARLY
    return True, "they hold, or are on track"


def _rewrites(facts: GateFacts, gate: GateSettings, growth: float) -> Forecast:
    number = math.floor(facts.number_verified * growth)
    return number >= gate.min_rewrites, f"{number} by then at this pace"


def _cycles(facts: GateFacts, gate: GateSettings, growth: float) -> Forecast:
    ended = facts.ledger.tally(CycleEnded)
    number, crashed = math.floor(sum(ended.values()) * growth), ended.get(CycleStatus.CRASHED, 0)
    holds = number >= gate.min_cycles and number - crashed >= gate.explained_cycles * number
    return holds, f"{number} by then at this pace" + ", if no more crash" * bool(crashed)


def _progress(facts: GateFacts, gate: GateSettings, growth: float) -> Forecast:
    if facts.removed is None:
        return None, "a cycle measures it"
    excess, sloc = (min(1, share * growth) for share in facts.removed)
    holds = excess >= gate.excess_removed or sloc >= gate.sloc_removed
    return holds, f"{excess:.1%} and {sloc:.1%} by then at this pace"


AT_PACE: dict[str, Callable[[GateFacts, GateSettings, float], Forecast]] = {
    "rewrites": _rewrites,
    "cycles": _cycles,
    "progress": _progress,
}
