"""Gates: from its day on, each must hold before anything is promoted."""

from handoff.criteria import CRITERIA, Facts
from ouroboros.campaign import clock
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import GateResult, Reading
from ouroboros.settings import Settings
from ouroboros.settings.campaign import GateSettings

DEFAULT_GATES = (
    GateSettings(
        day=30,
        name="it works",
        criteria=("spec", "rewrites", "parity", "drill", "cycles", "stops"),
    ),
    GateSettings(
        day=60,
        name="it pays",
        criteria=(
            "earlier_gates",
            "progress",
            "mutation",
            "divergences",
            "rollbacks",
            "cycle_score",
            "import_time",
        ),
    ),
)


def gates_of(settings: Settings) -> list[GateSettings]:
    gates = {gate.day: gate for gate in DEFAULT_GATES}
    for own in settings.campaign.gates:
        given = own.model_dump(exclude_unset=True)
        gates[own.day] = gates.get(own.day, own).model_copy(update=given)
    return [gates[day] for day in sorted(gates)]


def evaluate(ledger: Ledger, settings: Settings, *, due_only: bool = False) -> list[GateResult]:
    today = clock.days_since(queries.day_zero(ledger, settings))
    results: list[GateResult] = []
    for gate in gates_of(settings):
        if due_only and gate.day > today:
            break
        facts = Facts(ledger, gate, tuple(results))
        readings = tuple(_read(name, facts) for name in gate.criteria or ())
        name = f"day {gate.day}: {gate.name}" if gate.name else f"day {gate.day}"
        results.append(
            GateResult(name=name, day=gate.day, due=gate.day <= today, readings=readings)
        )
    return results


def _read(criterion: str, facts: Facts) -> Reading:
    holds, value, wanted = CRITERIA[criterion](facts)
    return Reading(criterion=criterion, holds=holds, value=value, wanted=wanted)
