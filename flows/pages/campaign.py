"""The spec and the agents, as tables."""

from collections import Counter
from datetime import timedelta

from ouroboros import clock
from ouroboros.learning import comparison, versions
from ouroboros.ledger import Ledger
from ouroboros.records import Size
from ouroboros.records.spec import Spec
from ouroboros.report.blocks import Block, Table

MOST_HOTSPOTS = 20
WEEK = timedelta(days=7)


def spec_summary(spec: Spec) -> list[Block]:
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
    return [
        Table("The spec", ("modules", "functions", "tested", *sizes), [totals]),
        Table("Top hotspots", ("unit", "score", "recent commits", "blast radius"), hotspots),
        Table("Modules", ("module", *sizes, "summary"), modules),
        Table("Gaps", ("kind", "how many"), Counter(gap.kind for gap in spec.gaps).most_common()),
        Table("Not read", ("file", "why"), [*spec.skipped.items()]),
    ]


def strategy(ledger: Ledger) -> list[Table]:
    """The agents side by side over the last week, and the versions once there are two."""
    header, *agents = comparison.rows(comparison.from_ledger(ledger, clock.now() - WEEK)) or [()]
    rows = versions.Versions.of(ledger).rows()
    return [
        Table("The agents, over the last week", header, agents),
        Table("Versions of the strategy", versions.HEADER, rows if len(rows) > 1 else []),
    ]
