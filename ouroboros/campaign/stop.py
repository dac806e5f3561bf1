"""Stopping a cycle at once, without believing anything that the stop itself caused."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from datetime import datetime
from typing import TypeVar

from ouroboros.campaign import clock
from ouroboros.target import sandbox

T = TypeVar("T")

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Long enough to wind up, but a call to a model that will not return is left behind.
GRACE_S = 15
POLL_S = 0.05


class Stopped(Exception):
    """The cycle was told to stop."""


class Stop:
    def __init__(self) -> None:
        self.asked: datetime | None = None

    def ask(self) -> None:
        self.asked = self.asked or clock.now()

    def check(self) -> None:
        """Call before any effect. A suite that a stop has killed looks just like a failing one."""
        if self.asked:
            raise Stopped

    def supervise(self, work: Callable[[], T]) -> T:
        """Do the work in another thread, so that signals are ours alone and never cut a write."""
        result = futures.Future[T]()

        def run() -> None:
            try:
                result.set_result(work())
            except BaseException as error:
                result.set_exception(error)

        with self._listening():
            threading.Thread(target=run, name="cycle", daemon=True).start()
            while not result.done() and not self.asked:
                futures.wait([result], POLL_S)
            deadline = time.monotonic() + GRACE_S
            while not result.done() and time.monotonic() < deadline:
                sandbox.end_all()
                futures.wait([result], POLL_S)
        if not result.done() or (self.asked and result.exception()):
            raise Stopped
        return result.result()

    def wait_while(self, condition: Callable[[], bool]) -> None:
        with self._listening():
            while condition():
                self.check()
                time.sleep(POLL_S)

    @contextlib.contextmanager
    def _listening(self) -> Iterator[None]:
        main = threading.current_thread() is threading.main_thread()
        heeded = [n for n in SIGNALS if main and signal.getsignal(n) is not signal.SIG_IGN]  # nohup
        before = {number: signal.signal(number, lambda *_: self.ask()) for number in heeded}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
