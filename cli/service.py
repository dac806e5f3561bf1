"""The commands of a running service, the drill, delivery and the handoff note."""

import contextlib
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from cli.common import HERE, Config, Json, Repo, emit
from cli.terminal import heading, say, warn
from ouroboros.errors import CannotRun

NO, NO_ANSWER = 1, 3


def register(app: typer.Typer) -> None:
    for command in (service, record, drill, deliver, note):
        app.command()(command)


def service(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """Run live as a web service, and roll back a release that fails. Ctrl-C ends it."""
    import sys

    from cli.repository import open_repo
    from handoff import Handoff
    from handoff.service.daemon import Daemon
    from handoff.service.factory import Targets
    from ouroboros.campaign.stop import SIGNALS, Stopped

    root, settings, ledger = open_repo(repo, config)
    if settings.service is None:
        fix = 'Add [service], with start = ["python", "app.py", "{port}"]: see docs/services.md.'
        raise CannotRun("Settings name no service.", fix)
    if settings.service.commands:
        cause = "With [service.commands], your own platform runs the service."
        raise CannotRun(cause, "Just use `ouroboros run`, which calls those commands.")
    targets, ending = Targets(root, settings), threading.Event()
    Handoff(root, settings, ledger).put_base_live()

    def check() -> None:
        if ending.is_set():
            raise Stopped

    def announce(url: str) -> None:
        emit({"url": url}) if json else say(f"The service is at {url} (Ctrl-C ends it)")
        sys.stdout.flush()

    for number in SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # nohup
            signal.signal(number, lambda *_: ending.set())
    with contextlib.suppress(Stopped):
        Daemon(targets, settings.service, ledger, check).run(announce)


def record(
    file: Annotated[Path, typer.Argument(help="Where to add the requests.", show_default=False)],
    repo: Repo = HERE,
    requests: Annotated[int, typer.Option(min=1, help="End after so many.")] = 200,
    seconds: Annotated[float, typer.Option(min=0, help="End after so long.")] = 600,
    config: Config = None,
    json: Json = False,
) -> None:
    """Record the service's requests, to try new releases on.

    Only safe ones, without credentials, are kept for `shadow.traffic`.
    """
    from cli.repository import open_repo
    from handoff.service import traffic
    from handoff.service.control import Control, Down
    from ouroboros.home import target_home
    from ouroboros.wording import count

    control, number = Control(target_home(open_repo(repo, config)[0])), 0
    if not control.running:
        raise CannotRun("The service is not running.", "Start it with `ouroboros service`.")
    with file.open("a", encoding="utf-8", buffering=1) as lines:
        try:
            for line in traffic.record(control, requests, seconds, lambda: None):
                lines.write(f"{line}\n")
                number += 1
        except Down:
            warn("The service has gone away.")
    if json:
        emit({"recorded": number, "file": file})
    else:
        say(f"Added {count(number, 'request')} to {file}.")
    raise typer.Exit(0 if number else NO_ANSWER)


def drill(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """Rehearse a rollback, without disturbing live. The day-30 gate asks for one."""
    from cli.repository import open_handoff

    result = open_handoff(repo, config).drill()
    if json:
        emit(result.model_dump(mode="json"))
    else:
        say(
            f"The drill {result.outcome}: {result.detail}.", tone="ok" if result.passed else "fails"
        )
    raise typer.Exit(0 if result.passed else NO)


def deliver(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """Merge live's rewrites, or update their pull request. Each cycle does this too."""
    from dataclasses import replace

    from cli.repository import open_handoff
    from ouroboros.campaign.stop import Stop, Stopped
    from ouroboros.ledger.handoffs import PullRequestChanged
    from ouroboros.records.release import LIVE_BRANCH

    handoff = open_handoff(repo, config, fetch=True)
    ledger = handoff.ledger
    mode, stop = handoff.settings.delivery.mode, Stop(ledger)
    try:
        stop.check()
        waits = replace(handoff, check=stop.check).deliver()
    except Stopped:
        waits = "the pipeline is stopped, until `ouroboros resume`"
    pull = ledger.last(PullRequestChanged) if mode == "pull-request" else None
    if json:
        about = {"url": pull.url, "state": pull.state, "rewrites": pull.rewrites} if pull else None
        emit({"mode": mode, "waits": waits, "pull_request": about})
    elif waits:
        say(f"Delivery waits: {waits}.")
    elif mode == "branch":
        say(f"Delivery is by branch: merge or cherry-pick from {LIVE_BRANCH}.")
    else:
        say("Delivery is up to date." + (f" {pull.url} is {pull.state}." if pull else ""))
    raise typer.Exit(NO_ANSWER if stop.asked else NO if waits else 0)


def note(
    repo: Repo = HERE,
    last: Annotated[int, typer.Option(min=1, help="How many, oldest first.")] = 1,
    config: Config = None,
    json: Json = False,
) -> None:
    """Show what the last release or rollback did, and left undone."""
    from cli.repository import open_repo
    from ouroboros.ledger.handoffs import Noted

    notes = open_repo(repo, config)[2].all(Noted, last=last)
    if json:
        emit({"notes": [{"at": each.at, **each.model_dump(mode="json")} for each in notes]})
        return
    if not notes:
        say("There is no note yet: each promotion and rollback writes one.")
    for number, each in enumerate(notes):
        (heading if number else say)(f"{each.title} ({each.at:%Y-%m-%d %H:%M} UTC)")
        for name, lines in each.parts().items():
            heading(name)
            for line in lines:
                say(f"  - {line}")
