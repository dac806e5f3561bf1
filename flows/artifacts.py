"""What a run shows in the Prefect UI. It renders raw HTML, so all text is escaped."""

import re
from collections.abc import Iterable, Sequence

from prefect.artifacts import create_markdown_artifact

from flows.state import Cycle, Incumbent
from ouroboros import wording
from ouroboros.campaign.report import Report

MOST_ROWS = 50


def publish_hotspots(cycle: Cycle, incumbent: Incumbent) -> None:
    rows = [(spot.unit, f"{spot.score:.1f}") for spot in incumbent.spec.hotspots]
    _publish(cycle, "hotspots", _table("Hotspots", ("unit", "score"), rows) or "No hotspots.")


def publish_report(cycle: Cycle, report: Report) -> None:
    parts = [f"# Cycle {report.cycle}: {report.status}", _text(report.reason)]
    for title, stories in (("Promoted", report.rewrites), ("Waiting", report.waiting)):
        rows = [(s.id, s.unit, s.agent, wording.gain(s.gain), s.reason) for s in stories]
        parts.append(_table(title, ("id", "unit", "agent", "gain", "evidence"), rows))
    rows = [(s.id, s.unit, s.agent, s.fate, s.reason) for s in report.rejected]
    parts.append(_table("Rejected", ("id", "unit", "agent", "fate", "why"), rows))
    for gate in report.gates:
        read = [(r.criterion, "yes" if r.holds else "NO", r.value, r.wanted) for r in gate.readings]
        parts.append(
            _table(f"Gate of {gate.name}", ("criterion", "holds", "value", "wanted"), read)
        )
    _publish(cycle, "report", "\n\n".join(filter(None, parts)))


def _publish(cycle: Cycle, name: str, markdown: str) -> None:
    create_markdown_artifact(markdown, key=f"{cycle.ledger.target}-{name}")


def _table(title: str, header: Sequence[str], rows: Sequence[Iterable[object]]) -> str:
    if not rows:
        return ""
    lines = [header, ["---"] * len(header), *([*map(_text, row)] for row in rows[:MOST_ROWS])]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    more = f"\n\nAnd {len(rows) - MOST_ROWS} more." * (len(rows) > MOST_ROWS)
    return f"## {_text(title)}\n\n{table}{more}"


def _text(value: object) -> str:
    return re.sub(r"[^\w ,]|_", lambda match: f"&#{ord(match[0])};", " ".join(str(value).split()))
