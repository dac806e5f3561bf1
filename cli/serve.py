"""`ouroboros serve`, and `deploy` and `job`, by which other schedulers run the same jobs.

What imports Prefect is imported late, once its server's settings are in place.
"""

import contextlib
import os
import signal
import threading
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cli.common import DONE, HERE, NO, NO_ANSWER, Answer, Config, Repo, Tell
from cli.terminal import warn
from cli.ui import Host, Port, way_in
from flows.engine.server import GIVEN_RUN, Server, server_for_cycle, server_for_serving
from flows.keeper import Overviews
from flows.serving.generations import is_ouroboros
from flows.serving.jobs import JOBS, ServedTarget, timetable
from ouroboros.errors import CannotRun
from ouroboros.home import target_home
from ouroboros.locks import Busy, locked
from ouroboros.report.blocks import Paragraph, Table
from ouroboros.target import open_clone
from ouroboros.target.git import find_repository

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


def serve(
    tell: Tell,
    repos: Repos = None,
    port: Port = None,
    host: Host = None,
    itself: Itself = False,
    config: Config = None,
) -> None:
    """Ctrl-C ends it."""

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

        dispatcher.serve(server, targets, lambda pages: tell(_schedules(server, targets, pages)))


def deploy(
    pool: Pool,
    repos: Repos = None,
    itself: Itself = False,
    config: Config = None,
) -> Answer:

    targets = _targets(repos, config, itself)
    if not os.environ.get("PREFECT_API_URL"):
        fix = "Set PREFECT_API_URL to it. For one machine, `ouroboros serve` needs no pool."
        raise CannotRun("No server is named that has the work pool.", fix)
    with server_for_serving(None, None) as server:
        from flows.serving import deployments

        deployments.deploy_to_pool(targets, pool)
        return _schedules(server, targets, {})


def job(
    name: Name,
    repo: Repo = HERE,
    itself: Itself = False,
    config: Config = None,
    tied: Tied = False,
) -> Answer | None:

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
            return None
    status = DONE  # of a given run, as a worker would take any other for a crash
    if not given:
        status = NO_ANSWER if result.name in (SKIPPED, STOPPED) else DONE if result.good else NO
    tables = [*map(asdict, result.tables)]
    data = {"job": name, "state": result.name, "message": result.message, "tables": tables}
    ending = Paragraph(f"{result.name}. {result.message}", result.name.lower(), bold=True)
    return Answer(data, [*result.tables, ending], status)


def _named(repo: Path, config: Path | None, itself: bool) -> ServedTarget:

    return ServedTarget(repo.resolve(), config and config.absolute(), itself)


def _targets(repos: Sequence[Path] | None, config: Path | None, itself: bool) -> list[ServedTarget]:
    """Bad input is found here, before any server is started."""

    roots = dict.fromkeys(map(find_repository, repos or [HERE]))
    targets = [_named(root, config, itself and is_ouroboros(root)) for root in roots]
    if itself and not any(served.itself for served in targets):
        raise CannotRun("--self needs a checkout of Ouroboros.", "Name one, or leave it out.")
    for served in targets:
        served.settings()
        open_clone(served.repo)
        served.ledger()
    return targets


def _schedules(server: Server, targets: Sequence[ServedTarget], overviews: Overviews) -> Answer:
    times = {str(served.repo): timetable(served.settings()) for served in targets}
    ui = way_in(server, overviews)
    blocks = list(ui.blocks)
    for repo, jobs in times.items():
        rows = [(name, when["cron"], f"next at {when['next']}") for name, when in jobs.items()]
        blocks.append(Table(repo, rows=rows))
    return Answer({**(ui.data or {}), "targets": times}, blocks)


def _stop_when_input_ends() -> None:
    """Whoever started us has died, and nobody is left who could stop us."""
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
