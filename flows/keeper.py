"""Keeps the UI's overviews current, whoever writes to the ledger.

`serve` and `ui` watch it. A command refreshes its own target's, unless `serve` does.
"""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from flows import artifacts
from flows.engine.server import Server, server_for_cycle
from handoff import Handoff
from ouroboros.errors import CannotRun
from ouroboros.home import target_home
from ouroboros.ledger import Ledger, open_ledger
from ouroboros.locks import is_locked
from ouroboros.redact import redact
from ouroboros.target.git import find_repository

log = logging.getLogger(__name__)

LOOK_S = 2
ANYWAY_S = 60
"""Days pass, and waivers expire, without an entry in the ledger."""
Overviews = dict[str, str]
"""The address of each target's overview, by its checkout."""


@dataclass
class Watched:
    repo: Path
    config: Path | None = None
    serial: int = -1
    due: float = 0
    trouble: str = ""

    @cached_property
    def ledger(self) -> Ledger:
        return open_ledger(self.repo)

    def keep_up(self, server: Server) -> str | None:
        """Returns the overview's address, if there was reason to refresh it."""
        try:
            serial = self.ledger.newest_serial()
            if serial == self.serial and time.monotonic() < self.due:
                return None
            self.serial, self.due = serial, time.monotonic() + ANYWAY_S
            return self.refresh(server)
        except Exception as error:  # told once, and tried again
            if (trouble := redact(" ".join(str(error).split()))) != self.trouble:
                log.warning("The overview is not up to date. %s", trouble)
            self.trouble = trouble
            return None

    def refresh(self, server: Server) -> str | None:
        artifacts.signal_stop(server, self.ledger)  # first, as it needs no settings
        return artifacts.refresh(server, Handoff.open(self.repo, self.config))


@contextlib.contextmanager
def keeping_up(server: Server, targets: Sequence[Watched]) -> Iterator[Overviews]:
    over = threading.Event()

    def look() -> None:
        while not over.wait(LOOK_S):
            for target in targets:
                target.keep_up(server)

    addresses = {str(each.repo): page for each in targets if (page := each.keep_up(server))}
    thread = threading.Thread(target=look, name="overview", daemon=True)
    thread.start()
    try:
        yield addresses
    finally:
        over.set()
        thread.join(LOOK_S)


def refresh_after_command(path: Path, config: Path | None) -> None:
    """On a server that is up. The command's own answer or error has said all that matters."""
    with contextlib.suppress(CannotRun, OSError):
        target = Watched(find_repository(path), config and config.absolute())
        if not is_locked(target_home(target.repo) / "serve.lock"):
            with server_for_cycle() as server:
                target.refresh(server)
