"""`ouroboros service`: serves whatever the link leads to, and watches each switch.

It needs neither Prefect nor a cycle. Others only ask it to warm a release before they move the
link, so a crash of theirs cannot leave it serving something else.
"""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from pathlib import Path

from handoff.releases.front import Unhealthy
from handoff.releases.live import Live
from handoff.releases.notes import write_notes
from handoff.releases.pending_watch import conclude, unwatched, watch_of
from handoff.releases.sleep import Check, pause
from handoff.releases.undo import way_back
from handoff.service.control import Control, Message
from handoff.service.factory import Targets
from handoff.service.instance import Instance
from handoff.service.process import Process, running
from handoff.service.proxy import Proxy, listen
from handoff.service.router import Router
from handoff.service.watch import Watch
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import Switched, Switching
from ouroboros.locks import Busy, locked
from ouroboros.records.release import Move, Release
from ouroboros.settings.handoff import ServiceSettings
from ouroboros.target.git import GitFailed

log = logging.getLogger(__name__)

POLL_S = 0.05
AFTER_AN_ERROR_S = 2
LOG_BYTES = 20_000_000
LOGS = 10


class Daemon:
    def __init__(
        self, targets: Targets, service: ServiceSettings, ledger: Ledger, check: Check
    ) -> None:
        self._targets, self._service, self._ledger, self._check = targets, service, ledger, check
        self._live = Live(targets.clone, ledger, targets.fill)
        self._control = Control(targets.clone.path.parent)
        self._logs = self._control.lock.with_name("logs")
        self._router = Router(service, self._start)
        self._proxy = Proxy(self._router, service)
        self._following = threading.Lock()
        self._shunned: str | None = None
        """A commit that has lost the traffic, though the link may still lead to it."""
        self._watching = False
        self._url = ""

    def run(self, announce: Callable[[str], None]) -> None:
        """Until the check raises."""
        host = self._service.host
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(locked(self._control.lock, wait=False))
            except Busy:
                cause = f"The service of {self._targets.clone.repo} is running already."
                raise CannotRun(cause, "End that one first, with Ctrl-C or SIGTERM.") from None
            self._control.forget()
            listener = stack.enter_context(listen(host, self._service.port))
            self._url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
            stack.callback(self._router.close)
            self._begin()
            stack.enter_context(self._proxy.serving(listener, self._control.serving(self._obey)))
            announce(self._url)
            self._keep()

    def _begin(self) -> None:
        self._reconcile()
        switched = unwatched(self._ledger)
        if switched and (failed := watch_of(self._ledger, switched)):
            conclude(self._live, switched, False, failed.detail)
            write_notes(self._ledger, self._targets.settings)
        try:
            self._follow()
        except Unhealthy as error:
            switched = unwatched(self._ledger)
            if not switched or not (old := self._warm(switched)):
                raise
            self._turn_back(switched, old, error.cause.rstrip("."))

    def _keep(self) -> None:
        settled = 0
        while True:
            try:
                self._follow()
                if (turns := self._router.turns) != settled:
                    self._reconcile()
                    if switched := unwatched(self._ledger):
                        self._watch(switched)
                    settled = turns
                self._router.tidy(settled)
                self._trim_log()
            except Exception as error:  # serving goes on, whatever else is broken
                self._check()
                log.warning("%s", error.cause if isinstance(error, CannotRun) else repr(error))
                pause(AFTER_AN_ERROR_S, self._check)
            pause(POLL_S, self._check)

    def _reconcile(self) -> None:
        """Whoever moved the link may have died just then. A broken checkout bars no watch."""
        try:
            self._live.reconcile()
        except GitFailed as error:
            log.warning("%s", error.cause)

    def _follow(self) -> None:
        with self._following:
            commit, router = self._live.slots.commit_in("current"), self._router
            if commit == self._shunned or not commit:
                return
            self._shunned = None
            if router.live is None or router.live.release.commit != commit:
                router.route_to(router.ready(self._release_of(commit), self._check))
                log.info("Serving %s", commit[:10])

    def _release_of(self, commit: str) -> Release:
        if instance := self._router.find(commit):
            return instance.release
        intents = reversed(self._ledger.all(Switching, last=20))
        for release in (intent.release for intent in intents):
            if release.commit == commit:
                return release
        cause = f"The link leads to {commit[:10]}, which the ledger does not have as live."
        raise CannotRun(cause, "`ouroboros run` repairs that.")

    def _watch(self, switched: Switched) -> None:
        new, seconds = self._router.live, self._service.watch.seconds
        if new is None or new.release.commit != switched.release.commit:
            return None
        old = self._warm(switched)
        watch, deadline = Watch(new, old, self._service), time.monotonic() + seconds
        compared = switched.move == Move.PROMOTE  # people's own commits are meant to differ
        self._watching, trouble = True, None
        try:
            while self._router.live is new:
                over = time.monotonic() >= deadline
                trouble = trouble or watch.sickness()
                trouble = trouble or (watch.regression(last_look=over) if compared else None)
                if trouble and old:
                    return self._turn_back(switched, old, trouble)
                if trouble and (old := self._warm(switched)):
                    continue
                if over and not trouble and not new.trouble:
                    detail = f"healthy for {seconds:g} s" + watch.summary
                    log.info("The watch has passed: %s", detail)
                    return conclude(self._live, switched, True, detail, watch.requests)
                pause(AFTER_AN_ERROR_S if trouble else POLL_S, self._check)
                self._follow()
            return None
        finally:
            self._watching = False

    def _warm(self, switched: Switched) -> Instance | None:
        """The way back, running."""
        if earlier := way_back(self._ledger, switched.release):
            try:
                old = self._router.ready(earlier, self._check)
            except Unhealthy as error:
                log.warning("There is no way back: %s", error.cause)
            else:
                self._router.release(old)
                return old
        return None

    def _turn_back(self, switched: Switched, old: Instance, why: str) -> None:
        """The traffic first: the ledger may be slow, or away."""
        with self._following:
            self._shunned = switched.release.commit
            self._router.route_to(old)
        while True:
            try:
                conclude(self._live, switched, False, why)
                return write_notes(self._ledger, self._targets.settings)
            except CannotRun as error:
                log.warning("The rollback cannot be recorded yet. %s", error.cause)
                pause(AFTER_AN_ERROR_S, self._check)

    async def _obey(self, order: Message, line: asyncio.StreamReader) -> AsyncGenerator[Message]:
        match order.get("order"):
            case "tap":
                async with contextlib.aclosing(self._proxy.taps.flow(line)) as batches:
                    async for batch in batches:
                        yield batch
                return
            case "prepare":
                release = Release.model_validate(order.get("release"))
                await asyncio.to_thread(self._router.ready, release, self._check)
            case "follow":
                await asyncio.to_thread(self._follow)
        live = self._router.live
        assert live is not None, "orders are taken only once something is served"
        yield {
            "commit": live.release.commit,
            "url": self._url,
            "trouble": live.trouble,
            "watching": self._watching,
        }

    @contextlib.contextmanager
    def _start(self, release: Release, check: Check) -> Iterator[Process]:
        self._logs.mkdir(parents=True, exist_ok=True)
        for old in sorted(self._logs.iterdir(), key=lambda file: -file.stat().st_mtime)[LOGS:]:
            old.unlink(missing_ok=True)
        target, file = self._targets.at(release.base), self._log_of(release)
        with running(target, self._service, release, check, log=file, trusted=True) as process:
            yield process

    def _log_of(self, release: Release) -> Path:
        return self._logs / f"{release.commit[:10]}.log"

    def _trim_log(self) -> None:
        file = self._log_of(self._router.live.release) if self._router.live else None
        if file and file.exists() and file.stat().st_size > LOG_BYTES:
            file.write_bytes(file.read_bytes()[-LOG_BYTES // 10 :])
