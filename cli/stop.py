"""`ouroboros stop` and `resume`. They import little and read no settings, so they always work."""

import time
from typing import Annotated

import typer

from cli.common import DONE, HERE, NO_ANSWER, Answer, Config, Repo, Why
from cli.repository import as_argument, open_without_settings
from ouroboros.campaign import control
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import StopAsked
from ouroboros.report.blocks import Paragraph

WAIT_S = 60


def stop(
    repo: Repo = HERE,
    reason: Why = "",
    wait: Annotated[bool, typer.Option("--wait", help="Until the cycle has ended.")] = False,
    config: Config = None,
) -> Answer:
    """Rollback still works."""
    root, ledger = open_without_settings(repo)
    running = control.stop(root, ledger, reason)
    ended = running is None or (wait and _has_ended(ledger, running))
    heard = running is not None and ledger.last(StopAsked, cycle=running) is not None
    state = "has acknowledged it" if heard else "has ended" if ended else "is ending"
    blocks = [
        Paragraph(f"Stopped. Cycle {running} {state}." if running else "Stopped.", bold=True),
        Paragraph(f"No cycle runs until you give `ouroboros resume{as_argument(root)}`."),
    ]
    data = {"stopped": True, "cycle": running, "acknowledged": heard}
    return Answer(data, blocks, NO_ANSWER if wait and not ended else DONE)


def resume(repo: Repo = HERE, config: Config = None) -> Answer:
    was_stopped = control.resume(*open_without_settings(repo))
    if was_stopped:
        text = "Resumed. The next cycle goes on where the last one was."
    else:
        text = "It was not stopped. `ouroboros run` starts a cycle."
    return Answer({"stopped": False, "was_stopped": was_stopped}, [Paragraph(text)])


def _has_ended(ledger: Ledger, cycle: int) -> bool:
    deadline = time.monotonic() + WAIT_S
    while (running := control.running_cycle(ledger) == cycle) and time.monotonic() < deadline:
        time.sleep(0.1)
    return not running
