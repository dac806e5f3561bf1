"""What the Prefect UI shows: each run's summary, and one overview for each target.

Runs are history, and stay as they were written. Whatever can change later is in the overview,
which is made anew from the ledger by whoever may have changed that. Nothing here imports Prefect.
"""

from collections.abc import Iterator, Mapping, Sequence

from flows.engine.server import RUNS, Server
from flows.engine.site import SUMMARY, Json, Site, title_of, visiting
from flows.overview import Overview, gain_history, overview_of
from flows.pages import chart
from flows.pages import cycle as cycle_page
from flows.pages import overview as overview_page
from handoff import Handoff
from ouroboros import wording
from ouroboros.campaign import control
from ouroboros.campaign.failures import failures
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import COMPLETE, CycleEnded
from ouroboros.ledger.orders import StopOrdered
from ouroboros.records.spec import Spec
from ouroboros.report import markdown, sections
from ouroboros.report.answers import answers, headline
from ouroboros.report.blocks import Block, Links, Paragraph, Section, Table
from ouroboros.report.cycle import Report, report_of

Told = Mapping[str, Sequence[str]]
"""Sentences, by the question that they answer."""

LATEST_CYCLES = 3
STOPPED_TAG = "stopped"
STOPPED_SIGN = "**Stopped** since "


def publish_cycle(server: Server, handoff: Handoff, report: Report, spec: Spec | None) -> None:
    with visiting(server, handoff.ledger.target) as site:
        _summarise_cycle(site, handoff, report, spec)
        _show_overview(site, handoff)


def publish_job(
    server: Server, target: str, run_id: str, title: str, told: Told, tables: Sequence[Table]
) -> None:
    with visiting(server, target) as site:
        run = site.run(run_id)
        links = Links({"The overview": site.overview_page})
        blocks = [Paragraph(title, bold=True), *sections.answered(told), links, *tables]
        page = site.publish(run, SUMMARY, blocks, title)
        site.lead_with([run], _for_the_log(site, told, page))


def refresh(server: Server, handoff: Handoff) -> str | None:
    """Bring the UI up to date with the ledger. Returns the overview's address."""
    ledger = handoff.ledger
    with visiting(server, ledger.target) as site:
        for ended in ledger.all(CycleEnded, last=LATEST_CYCLES):
            if ended.status not in COMPLETE:  # its own process had no time for this, or died
                _summarise_cycle(site, handoff, report_of(ledger, ended), None)
        _show_overview(site, handoff)
        return site.in_full(site.overview_page)
    return None


def _summarise_cycle(site: Site, handoff: Handoff, report: Report, spec: Spec | None) -> None:
    """Once. Its stages come first in the list of runs, so their logs open with it too."""
    name = title_of(handoff.repo, report.cycle)
    runs = site.runs_named(name)
    run = next((each for each in runs if not each["parent_task_run_id"]), None)
    if run is None or site.summaries([run]):
        return
    title, told = f"{name}: {headline(report)}", answers(handoff.ledger, report)
    site.rename(run, title)
    details = site.publish(run, "details", cycle_page.details(handoff, report, spec), "Details")
    links = Links({"The overview": site.overview_page, "This cycle's details": details})
    blocks = [Paragraph(title, bold=True), *cycle_page.summary(handoff, report, told, links)]
    page = site.publish(run, SUMMARY, blocks, f"Start here: {headline(report)}")
    site.lead_with(runs, _for_the_log(site, told, page))


def _for_the_log(site: Site, told: Told, summary_page: str) -> str:
    lines = [f"{question}: {' '.join(sentences)}" for question, sentences in told.items()]
    text = markdown.CODE_SPAN.sub(lambda span: _as_address(site, span[2]), "\n\n".join(lines))
    summary, overview = site.in_full(summary_page), site.in_full(site.overview_page)
    return f"{text}\n\nSummary: {summary}\nOverview: {overview}"


def _as_address(site: Site, code: str) -> str:
    if link := site.link_for(code):
        words, page = link
        return f"{words} ({site.in_full(page)})"
    return f"`{code}`"


def _show_overview(site: Site, handoff: Handoff) -> None:
    site.show_overview(_overview(site, handoff, overview_of(handoff)))


def _overview(site: Site, handoff: Handoff, overview: Overview) -> Iterator[Block]:
    ledger = handoff.ledger
    yield Paragraph(f"{handoff.repo.name}, day {overview.day}", bold=True)
    yield from overview_page.standing(overview)
    yield Links({**_latest_summary(site, handoff), "All runs": RUNS, **_orders(site, overview)})
    yield from overview_page.details(overview)
    yield from chart.progress(gain_history(ledger), overview.day_zero)
    yield Section("Each gate's criteria", [*map(sections.gate, overview.gates)], folded=True)
    yield Section("Failure log", sections.failures(failures(ledger)[::-1]), folded=True)


def _latest_summary(site: Site, handoff: Handoff) -> dict[str, str]:
    ended = handoff.ledger.last(CycleEnded)
    runs = site.runs_named(title_of(handoff.repo, ended.cycle)) if ended else []
    pages = [*site.summaries(runs).values()] if runs else []
    return {"Last cycle": pages[0]} if pages else {}


def _orders(site: Site, overview: Overview) -> dict[str, str]:
    """Those that would do something now."""
    useful = {
        "cycle": not overview.stopped,
        "resume" if overview.stopped else "stop": True,
        "rollback": bool(overview.live),
        "revert": bool(overview.rewrites),
        "withdraw-waiver": any(gate.waived for gate in overview.gates),
    }
    return {job: form for job, wanted in useful.items() if wanted and (form := site.form_of(job))}


def signal_stop(server: Server, ledger: Ledger) -> None:
    """While a stop stands, each schedule is paused and says why. A person's own pause is left."""
    with visiting(server, ledger.target) as site:
        for deployment in site.deployments.values():
            _signal(site, deployment, control.standing_stop(ledger))


def _signal(site: Site, deployment: Json, stop: StopOrdered | None) -> None:
    tags, about = deployment["tags"], deployment["description"] or ""
    if stop and deployment["schedules"] and not deployment["paused"]:
        why = f": {markdown.escape(stop.reason)}" if stop.reason else ""
        sign = f"{STOPPED_SIGN}{wording.moment(stop.at)}{why}. `resume` ends that.\n\n"
        tags, about = [*{*tags, STOPPED_TAG}], sign + _without_sign(about)
        site.change_deployment(deployment, paused=True, tags=tags, description=about)
    elif not stop and STOPPED_TAG in tags:
        tags, about = [tag for tag in tags if tag != STOPPED_TAG], _without_sign(about)
        site.change_deployment(deployment, paused=False, tags=tags, description=about)


def _without_sign(description: str) -> str:
    return description.partition("\n\n")[2] if description.startswith(STOPPED_SIGN) else description
