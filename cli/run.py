"""`ouroboros run`."""

from typing import Annotated

import typer

from cli.common import DONE, HERE, NO, NO_ANSWER, Answer, Config, Only, Repo
from cli.repository import open_handoff, unit_in
from cli.summary import summarise
from flows.run import run_cycle
from ouroboros.errors import CannotRun
from ouroboros.settings.campaign import CycleSettings

EXIT_STATUS = {
    "promoted": DONE,
    "unchanged": DONE,
    "blocked": NO,
    "rolled-back": NO,
    "stopped": NO_ANSWER,
}
Budget = Annotated[
    str | None,
    typer.Option(metavar="10m", help="End within this time, and promote what is verified by then."),
]


def run(
    repo: Repo = HERE, only: Only = None, budget: Budget = None, config: Config = None
) -> Answer:
    handoff = open_handoff(repo, config, fetch=True)
    root, settings = handoff.repo, handoff.settings
    if budget is not None:
        limits = settings.cycle.model_copy(update={"budget": _seconds(budget)})
        settings = settings.model_copy(update={"cycle": limits})
    report = run_cycle(root, settings, unit_in(root, only))
    data = report.model_dump(mode="json")
    return Answer(data, summarise(report, root), EXIT_STATUS[report.status])


def _seconds(budget: str) -> float | None:
    try:
        return CycleSettings.model_validate({"budget": budget}).budget
    except ValueError as error:
        fix = "Give a time above zero, such as 45s, 10m or 1h30m."
        raise CannotRun(f"`{budget}` is not a budget.", fix) from error
