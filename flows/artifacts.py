"""What a run shows in the Prefect UI. It renders raw HTML, so all text is escaped."""

from prefect.artifacts import create_markdown_artifact

from flows.markdown import escape, fence, heading, page, table
from flows.state import Cycle, Incumbent
from ouroboros import wording
from ouroboros.campaign.report import Report

__all__ = ["escape", "fence", "heading", "page", "publish", "table"]


def publish_hotspots(cycle: Cycle, incumbent: Incumbent) -> None:
    rows = [(spot.unit, f"{spot.score:.1f}") for spot in incumbent.spec.hotspots]
    publish(
        cycle.ledger.target,
        "hotspots",
        table("Hotspots", ("unit", "score"), rows) or "No hotspots.",
    )


def publish_report(cycle: Cycle, report: Report) -> None:
    parts = [f"# Cycle {report.cycle}: {report.status}", escape(report.reason)]
    for title, stories in (("Promoted", report.rewrites), ("Waiting", report.waiting)):
        rows = [(s.id, s.unit, s.agent, wording.gain(s.gain), s.reason) for s in stories]
        parts.append(table(title, ("id", "unit", "agent", "gain", "evidence"), rows))
    rows = [(s.id, s.unit, s.agent, s.fate, s.reason) for s in report.rejected]
    parts.append(table("Rejected", ("id", "unit", "agent", "fate", "why"), rows))
    for gate in report.gates:
        read = [(r.criterion, "yes" if r.holds else "NO", r.value, r.wanted) for r in gate.readings]
        parts.append(table(f"Gate of {gate.name}", ("criterion", "holds", "value", "wanted"), read))
    publish(cycle.ledger.target, "report", "\n\n".join(filter(None, parts)))


def publish(target: str, name: str, markdown: str, description: str = "") -> None:
    """`target` is `ledger.target`, and `name` is made of `[a-z0-9-]`. Call it inside a flow."""
    create_markdown_artifact(markdown, key=f"{target}-{name}", description=description or None)
