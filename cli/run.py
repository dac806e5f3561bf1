"""`ouroboros run`."""

from pathlib import PurePosixPath
from typing import Annotated

import typer

from cli.common import HERE, Config, Json, Repo, emit
from ouroboros.errors import CannotRun

EXIT_STATUS = {"promoted": 0, "unchanged": 0, "blocked": 1, "rolled-back": 1, "stopped": 3}

Only = Annotated[
    str | None,
    typer.Option(metavar="PATH[::QUALNAME]", help="Work on one folder, file, class or function."),
]
Budget = Annotated[
    str | None,
    typer.Option(metavar="10m", help="End within this time, and promote what is verified by then."),
]


def run(
    repo: Repo = HERE,
    only: Only = None,
    budget: Budget = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Simplify the code, and put what is shown to be safe on ouroboros/live."""
    from cli.repository import open_handoff
    from cli.summary import summarise
    from flows.run import run_cycle
    from ouroboros.records import Unit

    handoff = open_handoff(repo, config, fetch=True)
    root, settings = handoff.repo, handoff.settings
    if budget is not None:
        limits = settings.cycle.model_copy(update={"budget": _seconds(budget)})
        settings = settings.model_copy(update={"cycle": limits})
    unit = None
    if only is not None:
        unit = Unit.parse(only)
        unit = unit.but(path=str(PurePosixPath(unit.path.removeprefix(f"{root}/"))))
    report = run_cycle(root, settings, unit)
    if json:
        emit(report.model_dump(mode="json"))
    else:
        summarise(report, root)
    raise typer.Exit(EXIT_STATUS[report.status])


def _seconds(budget: str) -> float | None:
    from ouroboros.settings.campaign import CycleSettings

    try:
        return CycleSettings.model_validate({"budget": budget}).budget
    except ValueError as error:
        fix = "Give a time above zero, such as 45s, 10m or 1h30m."
        raise CannotRun(f"`{budget}` is not a budget.", fix) from error
