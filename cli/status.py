"""`ouroboros status` and `ouroboros gates`."""

from collections.abc import Iterator
from pathlib import Path

from cli.common import DONE, HERE, NO, Answer, Config, Repo
from cli.repository import as_argument, open_handoff, open_repo
from flows.overview import LastCycle, Overview, overview_of
from ouroboros import wording
from ouroboros.campaign.score import POINTS
from ouroboros.report import sections
from ouroboros.report.blocks import Block, Paragraph, Section, Table


def status(repo: Repo = HERE, config: Config = None) -> Answer:
    """Any stop or hands-off is shown too."""
    overview = overview_of(*open_repo(repo, config))
    return Answer(overview.model_dump(mode="json"), _blocks(overview))


def gates(repo: Repo = HERE, config: Config = None) -> Answer:
    """Exits with 1 if a due gate blocks."""
    handoff = open_handoff(repo, config)
    day, results = handoff.day, handoff.gates()
    blocked = any(gate.blocks for gate in results)
    listed = [
        gate.model_dump(mode="json") | {"holds": not gate.failing, "state": gate.state}
        for gate in results
    ]
    headline = Paragraph(f"Day {day}: promotion is {'blocked' if blocked else 'open'}.", bold=True)
    data = {"day": day, "blocked": blocked, "gates": listed}
    return Answer(data, [headline, *map(sections.gate, results)], NO if blocked else DONE)


def _blocks(overview: Overview) -> Iterator[Block]:
    if overview.last_cycle is None:
        where = as_argument(Path(overview.repo))
        yield Paragraph(f"No cycle has run on {overview.repo}. Start one: ouroboros run{where}")
        yield Table(rows=[*_orders(overview)])
        return
    yield Paragraph(f"{overview.repo}, day {overview.day}", bold=True)
    yield Table(rows=[*_orders(overview), *_state(overview, overview.last_cycle)])
    yield Section("Live rewrites", sections.candidates(overview.rewrites))
    if overview.question:
        yield sections.question(overview.question)


def _orders(overview: Overview) -> Iterator[tuple[str, str]]:
    if stop := overview.stopped:
        resume = f"ouroboros resume{as_argument(Path(overview.repo))}"
        yield "Stopped", f"since {wording.moment(stop.since)}{_why(stop.reason)}. Go on: {resume}"
    for order in overview.hands_off:
        until = wording.moment(order.until) if order.until else "it is released"
        yield "Hands off", f"{order.path} until {until}{_why(order.reason)}"


def _state(overview: Overview, last: LastCycle) -> Iterator[tuple[str, str]]:
    state = f"{last.status} in `{last.step}`" if last.step else last.status
    if last.score is not None:
        state += f", scored {last.score} of {len(POINTS)}"
    yield "Last cycle", f"{last.cycle}, {state}, {wording.moment(last.started)}"
    judged = "".join(f", {number} {verdict}" for verdict, number in overview.verdicts.items())
    yield "Candidates", f"{overview.candidates} proposed{judged}"
    if overview.live and overview.base:
        rewrites = wording.count(len(overview.rewrites), "rewrite")
        following = f", following {overview.branch}" if overview.branch else ""
        yield "Live", f"{overview.live[:10]} in the {overview.slot} slot: {overview.current}"
        yield "Base", overview.base[:10] + following
        yield "Gain", f"{wording.gain(overview.gain)}, from {rewrites}"
        yield "Spec", str(overview.spec)
    if overview.waiting:
        yield "Waiting", wording.count(len(overview.waiting), "verified rewrite")
    if overview.unconfirmed:
        some = wording.count(len(overview.unconfirmed), "live rewrite")
        yield "To judge again", f"{some}, as the judge or the environment has changed"
    if overview.service:
        yield "Service", overview.service
    if overview.pull_request:
        yield "Pull request", overview.pull_request


def _why(reason: str) -> str:
    return f" ({reason})" if reason else ""
