"""Work that a call hands to another thread. What it sends is a part of the call's traffic."""

from __future__ import annotations

import concurrent.futures
import sys
import threading
from typing import Any

from .calls import VariedCall
from .traffic import TRAFFIC, is_projects

# A job for the background ends well within this. A server or a timer does not end at all.
THREAD_SECONDS = 1.0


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
