"""`ouroboros agents` and `ouroboros agents bench`."""

from datetime import timedelta
from typing import Annotated

import typer

from cli.common import HERE, Answer, Config, Only, Repo
from cli.repository import open_repo, unit_in
from flows.bench import bench as run_bench
from ouroboros import clock, wording
from ouroboros.errors import CannotRun
from ouroboros.learning import comparison
from ouroboros.report.blocks import Block, Paragraph, Table

Days = Annotated[int | None, typer.Option(min=1, max=36_500, help="Only the last so many days.")]
Names = Annotated[
    list[str] | None,
    typer.Option("--agent", metavar="NAME", help="Only this agent. May be repeated."),
]
Units = Annotated[int, typer.Option(min=1, help="How many hotspots to take, from the top.")]
Processes = Annotated[
    list[str] | None,
    typer.Option(
        "--process",
        metavar="AGENT=PROCESS",
        help="Measure this agent's local server, given by name or id. May be repeated.",
    ),
]


def list_agents(repo: Repo = HERE, days: Days = None, config: Config = None) -> Answer:
    """Compare the agents on what they did in cycles. This is the default."""

    since = clock.now() - timedelta(days=days) if days else None
    showings = comparison.from_ledger(open_repo(repo, config)[2], since)
    data = {"agents": [showing.model_dump(mode="json") for showing in showings]}
    if not showings:
        none = "No contest to compare on. Run a cycle, or `ouroboros agents bench`."
        return Answer(data, [Paragraph(none)])
    hint = "Runners-up get no verdict in a cycle. `ouroboros agents bench` gives each agent one."
    return Answer(data, [Table(rows=comparison.rows(showings)), Paragraph(hint)])


def bench(
    repo: Repo = HERE,
    names: Names = None,
    units: Units = 5,
    only: Only = None,
    processes: Processes = None,
    config: Config = None,
) -> Answer:
    """Give each agent the same units of HEAD, and judge its best. Nothing is promoted."""

    servers = dict(map(_pair, processes or ()))
    root, settings, ledger = open_repo(repo, config)
    result = run_bench(root, settings, ledger, names or (), units, unit_in(root, only), servers)
    title = f"{wording.count(len(result.units), 'unit')} at {result.commit[:10]}"
    blocks: list[Block] = [Paragraph(title, bold=True), Table(rows=comparison.rows(result.agents))]
    return Answer(result.model_dump(mode="json"), blocks)


def _pair(text: str) -> tuple[str, str]:
    agent, _, process = text.rpartition("=")
    if not (agent and process):
        fix = "Give AGENT=PROCESS, such as local=llama-server."
        raise CannotRun(f"`--process {text}` does not say whose server it is.", fix)
    return agent, process


COMMANDS = {"list": list_agents, "bench": bench}
