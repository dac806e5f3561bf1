"""One cycle from the outside: the lock, bad input, the Prefect server, and how it ended."""

import contextlib
import functools
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from flows import steps
from flows.server import server_for_cycle
from flows.state import Cycle, require_trustworthy
from handoff import branch
from handoff.advance import is_held_back
from handoff.base import base_branch, fetch_base
from handoff.commits import version_of
from handoff.live import Live
from ouroboros.campaign.report import Report, report_of
from ouroboros.campaign.stop import Stop, Stopped
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger, open_ledger
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.entries import (
    Began,
    CycleEnded,
    CycleStarted,
    Status,
    StopAsked,
    Switched,
)
from ouroboros.locks import Busy, locked
from ouroboros.records import Unit, Version
from ouroboros.redact import redact
from ouroboros.settings import Settings
from ouroboros.target import open_clone, open_target
from ouroboros.target.clone import Clone
from ouroboros.target.git import has_uncommitted_changes

log = logging.getLogger(__name__)


def run_cycle(repo: Path, settings: Settings, only: Unit | None = None) -> Report:
    clone = open_clone(repo)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locked(clone.path.with_name("cycle.lock"), wait=False))
        except Busy:
            fix = "Wait for it to end, or stop it with Ctrl-C or SIGTERM."
            raise CannotRun(f"A cycle is already running on {repo}.", fix) from None
        return _Run(clone, _begin(open_ledger(repo), only), settings, only).through()


def _begin(ledger: Ledger, only: Unit | None) -> Ledger:
    """Close the last cycle if it died, and open the next."""
    last = ledger.last(CycleStarted)
    number = (last.cycle or 0) if last else 0
    if last and not ledger.last(CycleEnded, cycle=number):
        log.warning("Cycle %d was cut short. Its finished work is kept.", number)
        ledger.within(number).append(CycleEnded(status=Status.CRASHED, reason="its process died"))
    ledger = ledger.within(number + 1)
    ledger.append(CycleStarted(only=str(only) if only else None))
    return ledger


class _Run:
    def __init__(self, clone: Clone, ledger: Ledger, settings: Settings, only: Unit | None) -> None:
        self.clone, self.ledger, self.settings, self.only = clone, ledger, settings, only
        self.started = time.monotonic()
        self.stop = Stop()
        self.cycle: Cycle | None = None

    def through(self) -> Report:
        try:
            with server_for_cycle() as server:
                self.stop.supervise(functools.partial(self._work, server.wait_until_ready))
        except Stopped:
            assert self.stop.asked
            self.ledger.append(StopAsked(asked=self.stop.asked))
            if self.cycle:
                Live(self.clone, self.ledger, self.cycle.target.fill).reconcile()
            return report_of(self.ledger, self._end(Status.STOPPED, "it was told to stop"))
        except Exception as error:
            explained = isinstance(error, CannotRun | OSError)
            reason = error.cause if isinstance(error, CannotRun) else repr(error)
            with contextlib.suppress(CannotRun):  # the ledger may be what failed
                self._end(Status.ABORTED if explained else Status.CRASHED, reason)
            raise
        if ended := self.ledger.last(CycleEnded, cycle=self.ledger.cycle):
            return report_of(self.ledger, ended)
        raise CannotRun("Prefect did not run the cycle.", "See its state in the Prefect UI.")

    def _work(self, wait_for_server: Callable[[Callable[[], None]], None]) -> None:
        """Bad input is found, and the suite is run, while the server starts."""
        cycle = self.cycle = self._open()
        release, version = cycle.live.release, Version(base=cycle.base)
        if release and release.base == cycle.base:
            version = version_of(self.clone, release)
        if self.only:
            steps.require_unit(cycle.target, version, self.only)
        baseline_of(cycle.target, cycle.ledger, version)
        log.info("Starting Prefect")
        from flows.cycle import run_flow

        wait_for_server(self.stop.check)
        run_flow(cycle, self._end)

    def _open(self) -> Cycle:
        clone, settings = self.clone, self.settings
        ledger = replace(self.ledger, guard=functools.partial(require_trustworthy, self.stop))
        branch.require_room(clone)
        followed = base_branch(clone, ledger, settings)
        base = fetch_base(clone, followed)
        if has_uncommitted_changes(clone.repo):
            log.warning("Uncommitted changes are left alone: the cycle works on %s.", followed)
        if (switched := ledger.last(Switched)) and is_held_back(ledger, base):
            log.warning("%s was rolled back, and waits until %s moves.", base[:10], followed)
            base = switched.release.base
        target = open_target(clone, base, settings)
        if not ledger.last(Began):
            ledger.append(Began(repo=str(clone.repo), branch=followed))
        deadline = self.started + settings.cycle.budget if settings.cycle.budget else None
        return Cycle(target, ledger, base, self.stop, self.only, deadline)

    def _end(self, status: Status, reason: str) -> CycleEnded:
        """Only the first ending counts."""
        number = self.ledger.cycle
        if not self.ledger.last(CycleEnded, cycle=number):
            ready = tuple(self.cycle.ready if self.cycle else ())
            seconds = time.monotonic() - self.started
            reason = redact(reason)
            self.ledger.append(
                CycleEnded(status=status, reason=reason, seconds=seconds, waiting=ready)
            )
        return self.ledger.all(CycleEnded, cycle=number)[0]
