"""The commands of a running service, the drill and delivery."""

import contextlib
import signal
import threading
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cli.common import DONE, HERE, NO, NO_ANSWER, Answer, Config, Repo, Tell
from cli.repository import open_handoff, open_repo
from cli.terminal import warn
from handoff import Handoff
from handoff.service import traffic
from handoff.service.control import Control, Down
from handoff.service.daemon import Daemon
from handoff.service.factory import Targets
from ouroboros.campaign.stop import SIGNALS, Stop, Stopped
from ouroboros.errors import CannotRun
from ouroboros.home import target_home
from ouroboros.ledger.handoffs import PullRequestChanged
from ouroboros.records.release import LIVE_BRANCH
from ouroboros.report.blocks import Paragraph
from ouroboros.wording import count


def service(tell: Tell, repo: Repo = HERE, config: Config = None) -> None:
    """Ctrl-C ends it."""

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
        tell(Answer({"url": url}, [Paragraph(f"The service is at {url} (Ctrl-C ends it)")]))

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
) -> Answer:
    """Only safe ones, without credentials, are kept for `shadow.traffic`."""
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
    added = Paragraph(f"Added {count(number, 'request')} to {file}.")
    return Answer({"recorded": number, "file": file}, [added], DONE if number else NO_ANSWER)


def drill(repo: Repo = HERE, config: Config = None) -> Answer:
    """The day-30 gate asks for one."""

    result = open_handoff(repo, config).drill()
    tone, status = ("ok", DONE) if result.passed else ("fails", NO)
    outcome = Paragraph(f"The drill {result.outcome}: {result.detail}.", tone)
    return Answer(result.model_dump(mode="json"), [outcome], status)


def deliver(repo: Repo = HERE, config: Config = None) -> Answer:
    """Each cycle does this too."""

    handoff = open_handoff(repo, config, fetch=True)
    ledger = handoff.ledger
    mode, stop = handoff.settings.delivery.mode, Stop(ledger)
    try:
        stop.check()
        waits = replace(handoff, check=stop.check).deliver()
    except Stopped:
        waits = "the pipeline is stopped, until `ouroboros resume`"
    pull = ledger.last(PullRequestChanged) if mode == "pull-request" else None
    if waits:
        text = f"Delivery waits: {waits}."
    elif mode == "branch":
        text = f"Delivery is by branch: merge or cherry-pick from {LIVE_BRANCH}."
    else:
        text = "Delivery is up to date." + (f" {pull.url} is {pull.state}." if pull else "")
    about = {"url": pull.url, "state": pull.state, "rewrites": pull.rewrites} if pull else None
    data = {"mode": mode, "waits": waits, "pull_request": about}
    return Answer(data, [Paragraph(text)], NO_ANSWER if stop.asked else NO if waits else DONE)
