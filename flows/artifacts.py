"""What a run shows in the Prefect UI. `flows.pages` makes the text, and escapes all of it."""

import logging

import httpx
import prefect
from prefect.client.schemas.actions import ArtifactCreate

from flows import review
from flows.engine import wrappers
from flows.pages import campaign, chart, contests
from flows.pages.markdown import escape, tables
from flows.pages.report import report as report_page
from flows.stages.state import Cycle, Incumbent
from ouroboros.campaign.report import Report
from ouroboros.ledger import queries
from ouroboros.ledger.entries import CycleEnded
from ouroboros.ledger.handoffs import Noted
from ouroboros.redact import without_known_secrets

log = logging.getLogger(__name__)


def publish_hotspots(cycle: Cycle, incumbent: Incumbent) -> None:
    summary = campaign.spec_summary(incumbent.spec)
    publish(cycle.ledger.target, "spec", summary, "The spec's summary, and the hotspots")


def publish_report(cycle: Cycle, report: Report) -> None:
    """With all else that there is to show."""
    ledger, settings, number = cycle.ledger, cycle.target.settings, report.cycle
    earlier = ledger.last(CycleEnded, before=report.record)
    notes = ledger.all(Noted, after=earlier.serial if earlier else 0)  # a rollback's too
    boards, winners = contests.leaderboards(ledger, number), (*report.rewrites, *report.waiting)
    results = cycle.handoff.gates()
    offered = review.on_live(cycle.target.repo, ledger, review.offered(ledger))
    pages = {
        "review": (contests.under_review(offered), "Rewrites that a person may approve"),
        "strategy": (boards and tables(*campaign.strategy(ledger)), "The agents, side by side"),
        "chart": (
            chart.progress(ledger, queries.day_zero(ledger, settings)),
            "SLOC and complexity over the campaign",
        ),
        "mutants": (contests.surviving_mutants(ledger, number), "Surviving mutants"),
        "counterexamples": (contests.counterexamples(ledger, number), "Where rewrites diverged"),
        "diffs": (contests.winning_diffs(ledger, winners), "The winning diffs"),
        "leaderboard": (boards, "Each contest's leaderboard"),
        "handoff": (campaign.handoff_notes(notes), "The handoff note"),
        "gates": (tables(*campaign.gates(results)), campaign.outlook(results)),
        "report": (report_page(report), f"Cycle {number}: {report.status}"),
    }
    for name, (markdown, description) in pages.items():
        publish(ledger.target, name, markdown, description)


def publish(target: str, name: str, markdown: str, description: str = "") -> None:
    """On the outermost run's page, unless it is empty. `name` is made of `[a-z0-9-]`."""
    if not markdown:
        return
    artifact = ArtifactCreate(
        key=f"{name}-{target}",
        type="markdown",
        data=without_known_secrets(str(markdown)),
        description=str(escape(description)) or None,
        flow_run_id=wrappers.current.get().id,
    )
    try:
        with prefect.get_client(sync_client=True) as client:
            client.create_artifact(artifact)
    except httpx.HTTPError as error:
        log.warning("Prefect did not take the artifact `%s`: %r. The ledger is whole.", name, error)
