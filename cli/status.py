"""`ouroboros status` and `ouroboros gates`."""

import typer

from cli.common import HERE, Config, Json, Repo, emit
from cli.terminal import say


def status(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """Show what is live, and how the last cycle ended. Any stop or hands-off is shown too."""
    from cli.overview import overview_of, show_overview
    from cli.repository import open_repo

    overview = overview_of(*open_repo(repo, config))
    if json:
        emit(overview.model_dump(mode="json"))
    else:
        show_overview(overview)


def gates(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """Show the conditions for promotion, and how they stand. Exits with 1 if a due gate blocks."""
    from cli.repository import open_handoff
    from cli.summary import show_gates

    handoff = open_handoff(repo, config)
    day, results = handoff.day, handoff.gates()
    blocked = any(gate.blocks for gate in results)
    if json:
        listed = [
            gate.model_dump(mode="json") | {"holds": not gate.failing, "state": gate.state}
            for gate in results
        ]
        emit({"day": day, "blocked": blocked, "gates": listed})
    else:
        say(f"Day {day}: promotion is {'blocked' if blocked else 'open'}.", bold=True)
        show_gates(results)
    raise typer.Exit(int(blocked))
