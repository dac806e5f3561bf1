"""`ouroboros status` and `ouroboros gates`."""

from collections.abc import Iterator

from cli.common import DONE, HERE, NO, Answer, Config, Repo
from cli.repository import as_argument, open_handoff
from flows.overview import Overview, overview_of
from flows.pages.overview import details, standing
from ouroboros.report import sections
from ouroboros.report.blocks import Block, Paragraph, Table


def status(repo: Repo = HERE, config: Config = None) -> Answer:
    """Any stop or hands-off is shown too."""
    handoff = open_handoff(repo, config)
    overview = overview_of(handoff)
    if handoff.settings.service:
        overview = overview.but(service=handoff.health().detail)
    return Answer(overview.model_dump(mode="json"), _blocks(overview, as_argument(handoff.repo)))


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


def _blocks(overview: Overview, where: str) -> Iterator[Block]:
    yield Paragraph(f"{overview.repo}, day {overview.day}", bold=True)
    yield from standing(overview, where)
    yield Table("On this machine", rows=[*_places(overview)])
    yield from details(overview, where)


def _places(overview: Overview) -> Iterator[tuple[str, str]]:
    if overview.live:
        yield "Release", f"{overview.live[:10]} in the {overview.slot} slot: {overview.current}"
        yield "Spec", str(overview.spec)
    if overview.candidates:
        judged = "".join(f", {number} {verdict}" for verdict, number in overview.verdicts.items())
        yield "Candidates", f"{overview.candidates} proposed{judged}"
    if overview.service:
        yield "Service", overview.service
