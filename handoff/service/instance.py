"""A release that is kept running, and what its requests came to."""

import collections
import logging
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from handoff.releases.sleep import Check, carry_on, pause
from handoff.service.http_client import health_trouble
from handoff.service.messages import Request
from handoff.service.process import Process
from ouroboros.errors import CannotRun
from ouroboros.records.release import Release
from ouroboros.settings.handoff import ServiceSettings

log = logging.getLogger(__name__)

Start = Callable[[Release, Check], AbstractContextManager[Process]]

HISTORY = 5000
POLL_S = 0.02
HEALTH_EVERY_S = 1.0
HEALTH_AGAIN_S = 0.2
HEALTH_TIMEOUT_S = 1.0
HEALTH_FAILURES = 3
LONGEST_PAUSE_S = 30


class Served(NamedTuple):
    request: Request
    """Without its body."""
    repeatable: bool
    status: int
    seconds: float
    """Until the answer began."""


class _Retired(Exception):
    pass


class Instance:
    """Its thread starts the process, checks its health, and starts it again if it dies."""

    def __init__(self, release: Release, service: ServiceSettings, start: Start) -> None:
        self.release, self._service, self._start = release, service, start
        self.process: Process | None = None
        self.death: str | None = None
        """The first, if it has ever died."""
        self.in_flight = 0
        self.unanswered: dict[float, Request] = {}
        """Requests that could be repeated, by the time at which they were sent."""
        self.history = collections.deque[Served](maxlen=HISTORY)
        self.unseen = collections.deque[Served](maxlen=HISTORY)
        """For a watch to take from."""
        self._answered_at = 0.0
        self._sick: str | None = None
        self._error: Exception | None = None
        self._tried, self._retired = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._supervise, name="instance", daemon=True)
        self._thread.start()

    @property
    def trouble(self) -> str | None:
        process = self.process
        return (process.death or self._sick) if process else "its process is starting"

    @property
    def gone(self) -> bool:
        return not self._thread.is_alive()

    def wait_until_ready(self, check: Check = carry_on) -> None:
        while not self._tried.is_set():
            pause(POLL_S, check)
        if self._error:
            raise self._error

    def served(self, served: Served) -> None:
        self.history.append(served)
        self.unseen.append(served)
        if 0 < served.status < 500:
            self._answered_at = time.monotonic()

    def retire(self) -> None:
        """Let the requests in flight finish, and then end the process."""
        self._retired.set()

    def join(self) -> None:
        self._thread.join()

    def _supervise(self) -> None:
        rest = 0.0
        while not self._retired.wait(rest):
            began = time.monotonic()
            try:
                self._run()
            except Exception as error:
                if not self._tried.is_set():
                    self._error = error
                    break
                if isinstance(error, _Retired):
                    break
                log.warning("%s", error.cause if isinstance(error, CannotRun) else repr(error))
            brief = time.monotonic() - began < LONGEST_PAUSE_S
            rest = min(max(2 * rest, 0.1), LONGEST_PAUSE_S) if brief else 0
        self._tried.set()

    def _run(self) -> None:
        with self._start(self.release, self._unless_retired) as process:
            self.process, self._sick = process, None
            self._tried.set()
            try:
                self._attend(process)
                if death := process.death:
                    self.death = self.death or death
                    log.warning("%s is down: %s", self.release.commit[:10], death)
                else:
                    self._drain()
                    process.end_gently()
            finally:
                self.process = None

    def _attend(self, process: Process) -> None:
        failures, due = 0, time.monotonic() + HEALTH_EVERY_S
        while not process.death and not self._retired.wait(POLL_S):
            if (asked := time.monotonic()) < due:
                continue
            trouble = health_trouble(process.port, self._service.health, HEALTH_TIMEOUT_S)
            busy = time.monotonic() - asked >= HEALTH_TIMEOUT_S and self._answered_at > asked
            failures = failures + 1 if trouble and not busy else 0
            self._sick = trouble if failures >= HEALTH_FAILURES else None
            due = asked + (HEALTH_AGAIN_S if 0 < failures < HEALTH_FAILURES else HEALTH_EVERY_S)

    def _drain(self) -> None:
        deadline = time.monotonic() + self._service.drain
        time.sleep(POLL_S)  # for a request that chose this instance just before the switch
        while self.in_flight and time.monotonic() < deadline:
            time.sleep(POLL_S)

    def _unless_retired(self) -> None:
        if self._retired.is_set():
            raise _Retired
