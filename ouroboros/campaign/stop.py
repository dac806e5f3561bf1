"""Stopping work at once, without believing anything that the stop itself caused."""

import contextlib
import contextvars
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from datetime import datetime
from typing import TypeVar

import psutil

from ouroboros import clock
from ouroboros.campaign import control, processes
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger
from ouroboros.ledger.orders import StopOrdered
from ouroboros.target import sandbox

T = TypeVar("T")

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# A stop has 2 s. Work that takes longer to wind up, such as a call to a model, is left behind.
GRACE_S = 0.8
# For git and ruff to end by themselves, as they nearly always will.
TOOL_GRACE_S = 0.25
# Python's own 5 ms, paid at each query to threads that only compute, adds up to seconds.
HURRIED_SWITCH_S = 0.0002
POLL_S = 0.05
LEDGER_POLL_S = 0.15


class Stopped(Exception):
    """The work was told to stop."""


class Stop:
    """Hears signals and `ask`. Given a ledger, it also hears `ouroboros stop`."""

    def __init__(self, ledger: Ledger | None = None) -> None:
        self.asked: datetime | None = None
        self.by = ""
        self.left_behind = False
        """Whether the work failed to wind up in time. It can start and write nothing."""
        self._ledger = ledger
        # An order counts even if `resume` follows before we have seen it.
        self._resumed = control.last_resumed(ledger) if ledger else 0

    def ask(self, by: str = "a signal", at: datetime | None = None) -> None:
        if not self.asked:
            self.by, self.asked = by, at or clock.now()

    def check(self) -> None:
        """Call before any effect. A suite that a stop has killed looks just like a failing one."""
        self.read_orders()
        if self.asked:
            raise Stopped

    def explain(self, error: Exception) -> Exception:
        """What a stop has killed fails in many ways, and all of them mean `Stopped`."""
        with contextlib.suppress(CannotRun):
            self.read_orders()
        return Stopped() if self.asked else error

    def supervise(self, work: Callable[[], T], tick: Callable[[], None] = lambda: None) -> T:
        """Do the work in another thread, so that signals are ours alone and never cut a write.

        `tick` is called a few times a second while it goes on.
        """
        result, earlier = futures.Future[T](), processes.tools()
        sandbox.reopen()

        def run() -> None:
            try:
                self.check()
                result.set_result(work())
            except BaseException as error:
                result.set_exception(error)

        with self.listening():
            context = contextvars.copy_context()  # so that its tasks belong to the current flow
            threading.Thread(target=context.run, args=[run], name="cycle", daemon=True).start()
            while not self.asked and not futures.wait([result], LEDGER_POLL_S).done:
                with contextlib.suppress(CannotRun):  # the work meets a broken ledger itself
                    self.read_orders()
                    tick()
            if self.asked:
                _wind_up(result, earlier)
        self.left_behind = not result.done()
        if self.left_behind or (self.asked and result.exception()):
            raise Stopped
        return result.result()

    def wait_while(self, condition: Callable[[], bool]) -> None:
        with self.listening():
            while condition():
                self.check()
                time.sleep(POLL_S)

    def read_orders(self) -> None:
        if self.asked or self._ledger is None:
            return
        if order := self._ledger.first(StopOrdered, after=self._resumed):
            self.ask("`ouroboros stop`" + f" ({order.reason})" * bool(order.reason), order.at)

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Take signals as requests to stop."""
        main = threading.current_thread() is threading.main_thread()
        heeded = [n for n in SIGNALS if main and signal.getsignal(n) is not signal.SIG_IGN]  # nohup
        before = {number: signal.signal(number, lambda *_: self.ask()) for number in heeded}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def _wind_up(work: "futures.Future[T]", spared: set[psutil.Process]) -> None:
    began = time.monotonic()
    sandbox.shut()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(HURRIED_SWITCH_S)
    work.add_done_callback(lambda _: sandbox.reopen())  # work that is left behind stays shut out
    work.add_done_callback(lambda _: sys.setswitchinterval(interval))
    while not work.done() and time.monotonic() < began + GRACE_S:
        sandbox.end_all()
        if (waited := time.monotonic() - began) > TOOL_GRACE_S:
            processes.terminate(processes.tools() - spared, kill=waited > 2 * TOOL_GRACE_S)
        futures.wait([work], POLL_S)
    sandbox.end_all()
