"""Waiting in a way that a stop can end."""

import time
from collections.abc import Callable

Check = Callable[[], None]
"""Raises if the work is to stop. It is called before each effect, and often in every wait."""

POLL_S = 0.1


def carry_on() -> None:
    """The check of work that is never stopped."""


def pause(seconds: float, check: Check) -> None:
    deadline = time.monotonic() + seconds
    check()
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(left, POLL_S))
        check()
