"""Where the campaign stands: the spec, the gates, and what was handed off."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from flows.pages.markdown import FAILS, Alarm, Table, bullets, heading, page, sections, table
from ouroboros import clock
from ouroboros.learning import comparison, versions
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import GateResult, Reading
from ouroboros.ledger.handoffs import Noted
from ouroboros.records import Size
from ouroboros.records.spec import Spec
from ouroboros.wording import count

MOST_HOTSPOTS = 20
WEEK = timedelta(days=7)


def spec_summary(spec: Spec) -> str:
    size, functions = sum((m.size for m in spec.modules), Size()), [*spec.functions()]
    tested = sum(bool(function.tests) for function in functions)
    totals = (len(spec.modules), len(functions), tested, size.sloc, size.cognitive, size.excess)
    sizes = ("SLOC", "cognitive complexity", "excess complexity")
    hotspots = [
        (spot.unit, f"{spot.score:.1f}", spot.churn, spot.blast_radius)
        for spot in spec.hotspots[:MOST_HOTSPOTS]
    ]
    modules = [
        (module.path, module.size.sloc, module.size.cognitive, module.size.excess, module.summary)
        for module in sorted(spec.modules, key=lambda module: -module.size.cognitive)
    ]
    return page(
        table("The spec", ("modules", "functions", "tested", *sizes), [totals]),
        table("Top hotspots", ("unit", "score", "recent commits", "blast radius"), hotspots),
        table("Modules", ("module", *sizes, "summary"), modules),
        table("Gaps", ("kind", "how many"), Counter(gap.kind for gap in spec.gaps).most_common()),
        table("Not read", ("file", "why"), [*spec.skipped.items()]),
    )


def gates(results: Sequence[GateResult]) -> list[Table]:
    return [_gate(gate) for gate in results]


def outlook(results: Sequence[GateResult]) -> str:
    """Short enough for an artifact's card."""
    if gate := next((gate for gate in results if gate.blocks), None):
        return f"Day {gate.day} blocks promotion ({', '.join(r.criterion for r in gate.failing)})"
    if gate := next((gate for gate in results if not gate.due), None):
        return f"Day {gate.day}: {gate.forecast}"
    return "Promotion is open"


def handoff_notes(notes: Sequence[Noted]) -> str:
    return sections(
        [
            page(heading(note.title), *(bullets(*part, level=3) for part in note.parts().items()))
            for note in notes
        ]
    )


def strategy(ledger: Ledger) -> list[Table]:
    """The agents side by side over the last week, and the versions once there are two."""
    header, *agents = comparison.rows(comparison.from_ledger(ledger, clock.now() - WEEK)) or [()]
    rows = versions.Versions.of(ledger).rows()
    return [
        Table("The agents, over the last week", header, agents),
        Table("Versions of the strategy", versions.HEADER, rows if len(rows) > 1 else []),
    ]


def _gate(gate: GateResult) -> Table:
    if not gate.due:
        state = f"{count(gate.days_left, 'day')} left, {gate.forecast}"
    elif gate.waiver and gate.failing:
        state = f"waived until {gate.waiver.until:%Y-%m-%d %H:%M} UTC: {gate.waiver.reason}"
    else:
        state = "blocks promotion" if gate.blocks else "holds"
    header = ("criterion", "state", "value", "threshold", *["forecast"] * (not gate.due))
    rows = [_reading(gate, reading)[: len(header)] for reading in gate.readings]
    title = f"Gate of {gate.name} ({state})"
    return Table(Alarm(title) if gate.blocks else title, header, rows)


def _reading(gate: GateResult, reading: Reading) -> tuple[str, ...]:
    state = "ok" if reading.holds else FAILS if gate.due else "not yet"
    wanted = (
        f"{reading.wanted}. {reading.fix}" if reading.fix and not reading.holds else reading.wanted
    )
    return reading.criterion, state, reading.value, wanted, reading.forecast
