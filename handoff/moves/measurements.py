"""Taking the measurements that the gates lack, so that calling `run` is enough to meet them."""

from collections.abc import Sequence

from handoff.day_gates.criteria import NOT_MEASURED
from handoff.day_gates.forecast import MEASURED, MEASURED_AHEAD_DAYS
from handoff.day_gates.gates import evaluate, gates_of
from handoff.history.assembly import stack
from handoff.moves.drill import drill
from handoff.moves.import_time import compare_imports, time_imports
from handoff.releases.live import Live
from ouroboros.ledger.entries import GateResult, GatesChecked
from ouroboros.records.release import Release
from ouroboros.target import Target


def check_gates(target: Target, live: Live, waiting: Sequence[str] = ()) -> list[GateResult]:
    """The gates that are due, as they are recorded. `waiting` names verified rewrites."""
    due = [gate for gate in measured(target, live, waiting) if gate.due]
    if due:
        live.ledger.append(GatesChecked(gates=tuple(due)))
    return due


def measured(target: Target, live: Live, waiting: Sequence[str] = ()) -> list[GateResult]:
    """The gates that are due or soon will be, once what they lack has been measured."""
    ledger, release = live.ledger, live.release
    gates = evaluate(ledger, target.settings, within=MEASURED_AHEAD_DAYS)
    lacking = {
        (gate.day, reading.criterion)
        for gate in gates
        for reading in gate.failing
        if reading.criterion in MEASURED and (gate.due or reading.value == NOT_MEASURED)
    }
    if not (release and lacking):
        return gates
    _measure(target, live, release, waiting, lacking)
    return evaluate(ledger, target.settings, within=MEASURED_AHEAD_DAYS)


def _measure(
    target: Target,
    live: Live,
    release: Release,
    waiting: Sequence[str],
    lacking: set[tuple[int, str]],
) -> None:
    criteria = {criterion for _, criterion in lacking}
    if "drill" in criteria:
        drill(target, live, release)
    if "import_time" in criteria:
        time_imports(target, live.ledger, release)
    gates = gates_of(target.settings)
    for modules in {g.import_modules for g in gates if (g.day, "import_gain") in lacking}:
        # With what waits, or a gate could hold back the very rewrites that would meet it.
        ahead = stack(target.clone, live.ledger, release, waiting, rivals=True).release
        compare_imports(target, live.ledger, release, ahead, modules)
