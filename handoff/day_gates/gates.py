"""Gates: from its day on, each must hold before anything is promoted."""

import math

from handoff.day_gates.criteria import CRITERIA
from handoff.day_gates.facts import GateFacts
from handoff.day_gates.forecast import foretold, outlook
from handoff.day_gates.remedies import complaint, remedy
from ouroboros.campaign import control
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import GateResult, Reading
from ouroboros.settings import Settings
from ouroboros.settings.campaign import GateSettings


def gates_of(settings: Settings) -> list[GateSettings]:
    return settings.campaign.all_gates


def evaluate(
    ledger: Ledger, settings: Settings, *, due_only: bool = False, within: float = math.inf
) -> list[GateResult]:
    """The gates that fall due `within` so many days. One that is not due comes with a forecast.

    Reads the ledger, and measures nothing.
    """
    today, facts = queries.today(ledger, settings), GateFacts(ledger)
    for gate in gates_of(settings):
        if gate.day <= today + (0 if due_only else within):
            facts.gates.append(_result(facts, gate, today))
    return facts.gates


def _result(facts: GateFacts, gate: GateSettings, today: int) -> GateResult:
    due = gate.day <= today
    readings = tuple(_read(name, facts, gate) for name in gate.criteria or ())
    if not due:
        readings = tuple(foretold(reading, facts, gate, today) for reading in readings)
    return GateResult(
        name=f"day {gate.day}: {gate.name}" if gate.name else f"day {gate.day}",
        day=gate.day,
        due=due,
        readings=readings,
        days_left=max(0, gate.day - today),
        forecast="" if due else outlook(readings),
        waiver=control.waiver_of(facts.ledger, gate.day),
    )


def _read(criterion: str, facts: GateFacts, gate: GateSettings) -> Reading:
    holds, value, wanted = CRITERIA[criterion](facts, gate)
    reading = Reading(criterion=criterion, holds=holds, value=value, wanted=wanted)
    if holds:
        return reading
    return reading.but(why=complaint(reading, gate), fix=remedy(reading, facts, gate))
