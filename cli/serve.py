"""`ouroboros serve`, and `deploy` and `job`, by which other schedulers run the same jobs."""

import contextlib
import os
import signal
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli import transfer
from cli.common import HERE, Config, Json, Repo, emit
from cli.terminal import heading, say, table, warn
from cli.ui import Host, Port
from ouroboros.errors import CannotRun

if TYPE_CHECKING:
    from flows.serving.jobs import ServedTarget

Repos = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[REPO]...", help="The git checkouts to work on.", show_default=False),
]
Itself = Annotated[
    bool,
    typer.Option("--self", help="The target is Ouroboros: run its cycles from its own releases."),
]
Name = Annotated[
    str, typer.Argument(metavar="JOB", help="cycle, gates, drill, self-check or assessment.")
]
Pool = Annotated[str, typer.Option(metavar="NAME", help="A work pool of PREFECT_API_URL's server.")]
Tied = Annotated[bool, typer.Option("--tied", hidden=True, help="Stop when standard input ends.")]


def register(app: typer.Typer) -> None:
    for command in (serve, deploy, job, transfer.export):
        app.command()(command)
    app.command("import")(transfer.import_)


def serve(
    repos: Repos = None,
    port: Port = None,
    host: Host = None,
    itself: Itself = False,
    config: Config = None,
    json: Json = False,
) -> None:
    """Run cycles and checks on a schedule, with the Prefect UI. Ctrl-C ends it."""
    from flows.engine.server import server_for_serving
    from ouroboros.home import target_home
    from ouroboros.locks import Busy, locked

    targets = _targets(repos, config, itself)
    with contextlib.ExitStack() as stack:
        for served in targets:
            try:
                stack.enter_context(locked(target_home(served.repo) / "serve.lock", wait=False))
            except Busy:
                fix = "End the other `ouroboros serve` first."
                raise CannotRun(f"{served.repo} is already being served.", fix) from None
        server = stack.enter_context(server_for_serving(port, host))
        from flows.serving import dispatcher

        dispatcher.serve(server, targets, lambda: _announce(server.ui, targets, json))


def deploy(
    pool: Pool,
    repos: Repos = None,
    itself: Itself = False,
    config: Config = None,
    json: Json = False,
) -> None:
    """Hand those schedules to a Prefect work pool."""
    from flows.engine.server import server_for_serving

    targets = _targets(repos, config, itself)
    if not os.environ.get("PREFECT_API_URL"):
        fix = "Set PREFECT_API_URL to it. For one machine, `ouroboros serve` needs no pool."
        raise CannotRun("No server is named that has the work pool.", fix)
    with server_for_serving(None, None) as server:
        from flows.serving import deployments

        deployments.deploy_to_pool(targets, pool)
        _announce(server.ui, targets, json)


def job(
    name: Name,
    repo: Repo = HERE,
    itself: Itself = False,
    config: Config = None,
    json: Json = False,
    tied: Tied = False,
) -> None:
    """Run one of the jobs that `serve` schedules, now."""
    from flows.engine.server import GIVEN_RUN, server_for_cycle
    from flows.serving.jobs import JOBS

    given = GIVEN_RUN in os.environ
    known = [each.name for each in JOBS.values() if given or not each.order]
    if name not in known:
        fix = f"Run `ouroboros {name}`." if name in JOBS else f"Name one of {', '.join(known)}."
        raise CannotRun(f"`{name}` is not a job.", fix)
    if tied:
        threading.Thread(target=_stop_when_input_ends, daemon=True).start()
    # A given run must get its ending, so it meets bad input only once Prefect is there to hear.
    served = _named(repo, config, itself) if given else _targets([repo], config, itself)[0]
    with server_for_cycle() as server:
        from flows.serving.job_process import SKIPPED, STOPPED, perform

        server.wait_until_ready()
        try:
            result = perform(server, JOBS[name], served)
        except CannotRun as error:
            if not given:
                raise
            warn(str(error))
            return
    if json:
        tables = [each._asdict() for each in result.tables]
        emit({"job": name, "state": result.name, "message": result.message, "tables": tables})
    else:
        for title, header, rows in (each for each in result.tables if each.rows):
            heading(title)
            table(map(tuple, (header, *rows)))
        say(f"{result.name}. {result.message}".strip(), bold=True, tone=result.name.lower())
    if not given:  # a worker would take any other status for a crash
        raise typer.Exit(3 if result.name in (SKIPPED, STOPPED) else int(not result.good))


def _named(repo: Path, config: Path | None, itself: bool) -> "ServedTarget":
    from flows.serving.jobs import ServedTarget

    return ServedTarget(repo.resolve(), config and config.absolute(), itself)


def _targets(
    repos: Sequence[Path] | None, config: Path | None, itself: bool
) -> list["ServedTarget"]:
    """Bad input is found here, before any server is started."""
    from flows.serving.generations import is_ouroboros
    from ouroboros.target import open_clone
    from ouroboros.target.git import find_repository

    roots = dict.fromkeys(map(find_repository, repos or [HERE]))
    targets = [_named(root, config, itself and is_ouroboros(root)) for root in roots]
    if itself and not any(served.itself for served in targets):
        raise CannotRun("--self needs a checkout of Ouroboros.", "Name one, or leave it out.")
    for served in targets:
        served.settings()
        open_clone(served.repo)
        served.ledger()
    return targets


def _announce(ui: str, targets: Sequence["ServedTarget"], json: bool) -> None:
    from flows.serving.jobs import timetable

    times = {str(served.repo): timetable(served.settings()) for served in targets}
    if json:
        emit({"ui": ui, "targets": times})
    else:
        say(f"The Prefect UI is at {ui}", bold=True)
        for repo, jobs in times.items():
            heading(repo)
            table((name, when["cron"], f"next at {when['next']}") for name, when in jobs.items())
    print(end="", flush=True)


def _stop_when_input_ends() -> None:
    """Whoever started us has died, and nobody is left who could stop us."""
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
