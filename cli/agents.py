"""`ouroboros agents` and `ouroboros agents bench`."""

from datetime import timedelta
from pathlib import PurePosixPath
from typing import Annotated

import typer

from cli.common import HERE, Config, Json, Repo, emit
from cli.run import Only
from cli.terminal import say, table
from ouroboros.errors import CannotRun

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


def list_agents(
    repo: Repo = HERE, days: Days = None, config: Config = None, json: Json = False
) -> None:
    """Compare the agents on what they did in cycles. This is the default."""
    from cli.repository import open_repo
    from ouroboros import clock
    from ouroboros.learning import comparison

    since = clock.now() - timedelta(days=days) if days else None
    showings = comparison.from_ledger(open_repo(repo, config)[2], since)
    if json:
        emit({"agents": [showing.model_dump(mode="json") for showing in showings]})
    elif showings:
        table(comparison.rows(showings))
        say(
            "\nRunners-up get no verdict in a cycle. `ouroboros agents bench` gives each agent one."
        )
    else:
        say("No contest to compare on. Run a cycle, or `ouroboros agents bench`.")


def bench(
    repo: Repo = HERE,
    names: Names = None,
    units: Units = 5,
    only: Only = None,
    processes: Processes = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Give each agent the same units of HEAD, and judge its best. Nothing is promoted."""
    from cli.repository import open_repo
    from flows.bench import bench as run_bench
    from ouroboros import wording
    from ouroboros.learning import comparison
    from ouroboros.records import Unit

    servers = dict(map(_pair, processes or ()))
    root, settings, ledger = open_repo(repo, config)
    unit = None if only is None else Unit.parse(only.removeprefix(f"{root}/"))
    unit = unit and unit.but(path=str(PurePosixPath(unit.path)))
    result = run_bench(root, settings, ledger, names or (), units, unit, servers)
    if json:
        emit(result.model_dump(mode="json"))
        return
    say(f"{wording.count(len(result.units), 'unit')} at {result.commit[:10]}", bold=True)
    table(comparison.rows(result.agents))


def _pair(text: str) -> tuple[str, str]:
    agent, _, process = text.rpartition("=")
    if not (agent and process):
        fix = "Give AGENT=PROCESS, such as local=llama-server."
        raise CannotRun(f"`--process {text}` does not say whose server it is.", fix)
    return agent, process
