"""What a run shows in the Prefect UI."""

import logging
from collections.abc import Iterable, Sequence
from typing import cast
from uuid import UUID

import httpx
from prefect.artifacts import create_markdown_artifact

from flows import review
from flows.engine import runs
from flows.pages import campaign, chart, contests
from flows.stages.state import Cycle
from ouroboros.ledger import queries
from ouroboros.ledger.entries import CycleEnded
from ouroboros.ledger.handoffs import Noted
from ouroboros.report import markdown, sections
from ouroboros.report.answers import answers, headline
from ouroboros.report.blocks import Block, Links, Paragraph, Prose, Section, shown
from ouroboros.report.cycle import Report

log = logging.getLogger(__name__)

MOST_ROWS = 50


def publish_report(cycle: Cycle, report: Report) -> None:
    """The summary, and all that it links to."""
    number = report.cycle
    ledger, settings = cycle.ledger, cycle.target.settings
    earlier = ledger.last(CycleEnded, before=report.record)
    notes = ledger.all(Noted, after=earlier.serial if earlier else 0)  # a rollback's too
    boards, winners = contests.leaderboards(ledger, number), (*report.rewrites, *report.waiting)
    results = cycle.handoff.gates()
    offered = review.on_live(cycle.target.repo, ledger, review.offered(ledger))
    spec = cycle.incumbent.spec if cycle.is_surveyed else None  # waking rolled back
    strategy = campaign.strategy(ledger) if shown(boards) else []
    pages: dict[str, tuple[Iterable[Block], str]] = {
        "report": (_whole(report), "The whole report, with its score"),
        "diffs": (contests.winning_diffs(ledger, winners), "The winning diffs"),
        "review": (_for_review(offered), "Rewrites that you may approve"),
        "counterexamples": (contests.counterexamples(ledger, number), "Where rewrites diverged"),
        "gates": ([*map(sections.gate, results)], f"Gates. {campaign.outlook(results)}"),
        "leaderboard": (boards, "Each contest's candidates"),
        "mutants": (contests.surviving_mutants(ledger, number), "Surviving mutants"),
        "handoff": ([*map(sections.note, notes)], "The handoff note"),
        "spec": (campaign.spec_summary(spec) if spec else [], "The spec, and the hotspots"),
        "strategy": (strategy, "The agents, side by side"),
        "chart": (chart.progress(ledger, queries.day_zero(ledger, settings)), "Progress by day"),
    }
    # The UI lists the newest first.
    ids = {
        about: publish(ledger.target, name, blocks, about)
        for name, (blocks, about) in reversed(pages.items())
    }
    links = {about: f"/v2/artifacts/artifact/{ids[about]}" for about in reversed(ids) if ids[about]}
    told, title = answers(ledger, report), f"Cycle {number}: {headline(report)}"
    summary = Section(title, [*sections.answered(told), Links(links)])
    publish(ledger.target, "summary", [summary], f"Start here. {title}")
    runs.lead_with("\n\n".join(f"{question}: {' '.join(told[question])}" for question in told))


def publish(target: str, name: str, blocks: Iterable[Block], description: str = "") -> UUID | None:
    """On the current run's page, unless it is empty. `name` is made of `[a-z0-9-]`."""
    if not (text := markdown.render(blocks, most=MOST_ROWS)):
        return None
    try:
        made = create_markdown_artifact(text, f"{name}-{target}", markdown.escape(description))
        return cast(UUID, made)
    except httpx.HTTPError as error:
        log.warning("Prefect did not take the artifact `%s`: %r. The ledger is whole.", name, error)
        return None


def _whole(report: Report) -> list[Block]:
    ending = Section(
        f"Cycle {report.cycle}: {report.status}", [Paragraph(report.reason or headline(report))]
    )
    after = Section("Next", [Paragraph(Prose(report.next))])
    return [ending, *sections.cycle(report, everything=True), after]


def _for_review(offered: Sequence[review.Item]) -> list[Block]:
    how = Prose("Give a rewrite's id to the deployment `approve` or `reject`.")
    return [Paragraph(how), *map(contests.under_review, offered)] if offered else []
