"""Work that a call hands to another thread. What it sends is a part of the call's traffic."""

from __future__ import annotations

import concurrent.futures
import contextlib
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from typing import Any

from .calls import VariedCall
from .traffic import TRAFFIC, is_projects

# A job for the background ends well within this. A server or a timer does not end at all.
THREAD_SECONDS = 1.0
STRANDED_SECONDS = 0.2


def watch_threads(patch: Any) -> None:
    def watched(method: Any) -> Any:
        def wrapper(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
            future = method(owner, *args, **kwargs)
            if TRAFFIC.listeners and is_projects(sys._getframe(1)):
                TRAFFIC.note("thread", future or owner)
            return future

        return wrapper

    pool = concurrent.futures.ThreadPoolExecutor
    patch.setattr(threading.Thread, "start", watched(threading.Thread.start))
    patch.setattr(pool, "submit", watched(pool.submit))


@contextlib.contextmanager
def unless_stranded(call: VariedCall) -> Iterator[None]:
    """End a test that joins threads which wait for the one that its varied call has ended."""

    def end_the_test() -> None:
        stack = traceback.walk_stack(sys._current_frames()[main.ident or 0])
        if any(frame.f_code is threading.Thread.join.__code__ for frame, _ in stack):
            signal.setitimer(signal.ITIMER_REAL, 0.001, 1)

    def done() -> None:
        if threading.current_thread() is not main:
            timer.start()

    main, timer = threading.main_thread(), threading.Timer(STRANDED_SECONDS, end_the_test)
    call.when_done.append(done)
    try:
        yield
    finally:
        timer.cancel()


def wait_for_threads(call: VariedCall) -> None:
    def wait() -> None:
        started = call.sent("thread")
        futures = [each for each in started if not isinstance(each, threading.Thread)]
        threads = [each for each in started if each not in futures]
        for thread in threads:
            thread.join(THREAD_SECONDS)
        unfinished = concurrent.futures.wait(futures, THREAD_SECONDS).not_done
        running = [each for each in threads if each.is_alive()]
        if running or unfinished:
            TRAFFIC.note("lost", "it leaves work running in another thread")
        if TRAFFIC.varied:
            TRAFFIC.strays.update(running)
            for future in unfinished:
                future.cancel()

    call.endings.append(wait)
