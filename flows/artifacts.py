"""What a run shows in the Prefect UI. `flows.pages` makes the text, and escapes all of it."""

import logging
from typing import cast
from uuid import UUID

import httpx
from prefect.artifacts import create_markdown_artifact

from flows import review
from flows.engine import runs
from flows.pages import campaign, chart, contests
from flows.pages.markdown import escape, tables
from flows.pages.report import report as report_page
from flows.pages.report import summary
from flows.stages.sweep import Sweep
from ouroboros.ledger import queries
from ouroboros.ledger.entries import CycleEnded
from ouroboros.ledger.handoffs import Noted
from ouroboros.redact import without_known_secrets
from ouroboros.report.answers import answers, headline
from ouroboros.report.cycle import Report

log = logging.getLogger(__name__)


def publish_report(sweep: Sweep, report: Report) -> None:
    """The summary, and all that it links to."""
    cycle, number = sweep.cycle, report.cycle
    ledger, settings = cycle.ledger, cycle.target.settings
    earlier = ledger.last(CycleEnded, before=report.record)
    notes = ledger.all(Noted, after=earlier.serial if earlier else 0)  # a rollback's too
    boards, winners = contests.leaderboards(ledger, number), (*report.rewrites, *report.waiting)
    results = cycle.handoff.gates()
    offered = review.on_live(cycle.target.repo, ledger, review.offered(ledger))
    spec = sweep.incumbent.spec if hasattr(sweep, "incumbent") else None  # waking rolled back
    pages = {
        "report": (report_page(report), "The whole report, with its score"),
        "diffs": (contests.winning_diffs(ledger, winners), "The winning diffs"),
        "review": (contests.under_review(offered), "Rewrites that you may approve"),
        "counterexamples": (contests.counterexamples(ledger, number), "Where rewrites diverged"),
        "gates": (tables(*campaign.gates(results)), f"Gates. {campaign.outlook(results)}"),
        "leaderboard": (boards, "Each contest's candidates"),
        "mutants": (contests.surviving_mutants(ledger, number), "Surviving mutants"),
        "handoff": (campaign.handoff_notes(notes), "The handoff note"),
        "spec": (campaign.spec_summary(spec) if spec else "", "The spec, and the hotspots"),
        "strategy": (boards and tables(*campaign.strategy(ledger)), "The agents, side by side"),
        "chart": (chart.progress(ledger, queries.day_zero(ledger, settings)), "Progress by day"),
    }
    # The UI lists the newest first.
    ids = {
        about: publish(ledger.target, name, text, about)
        for name, (text, about) in reversed(pages.items())
    }
    links = {about: f"/v2/artifacts/artifact/{ids[about]}" for about in reversed(ids) if ids[about]}
    told, title = answers(ledger, report), f"Cycle {number}: {headline(report)}"
    publish(ledger.target, "summary", summary(title, told, links), f"Start here. {title}")
    runs.lead_with("\n\n".join(f"{question}: {' '.join(told[question])}" for question in told))


def publish(target: str, name: str, markdown: str, description: str = "") -> UUID | None:
    """On the current run's page, unless it is empty. `name` is made of `[a-z0-9-]`."""
    if not markdown:
        return None
    text = without_known_secrets(str(markdown))
    try:
        return cast(
            UUID, create_markdown_artifact(text, f"{name}-{target}", str(escape(description)))
        )
    except httpx.HTTPError as error:
        log.warning("Prefect did not take the artifact `%s`: %r. The ledger is whole.", name, error)
        return None
