"""The limits within which a script runs, and the bare process that it finds."""

from __future__ import annotations

import io
import os
import random
import resource
import shutil
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Callable

from ..boundary.traffic import own_traffic
from .marks import Overrun

# A varied number may ask for any amount of memory, and should fail quickly.
MEMORY_HEADROOM_BYTES = 1 << 30


def limit_memory() -> None:
    used = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    wanted = 4 * used + MEMORY_HEADROOM_BYTES
    if soft == resource.RLIM_INFINITY or wanted < soft:
        resource.setrlimit(resource.RLIMIT_DATA, (wanted, hard))


def allow(seconds: float) -> None:
    """In CPU time, so that a busy machine changes nothing. It repeats, in case it is swallowed."""
    signal.setitimer(signal.ITIMER_PROF, seconds, 0.05)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Inside it, `allow` starts the count anew."""
    allow(seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def overrun(number: int, frame: object) -> None:
    raise Overrun


@contextmanager
def variables_set(given: Sequence[tuple[str, str]]) -> Iterator[None]:
    data = vars(os.environ)["_data"]
    before = dict(data)
    data.update((name.encode(), value.encode(errors="replace")) for name, value in given)
    try:
        yield
    finally:
        data.clear()
        data.update(before)


class Output(io.TextIOWrapper):
    """Like the real one, it also takes bytes through its `buffer`."""

    def __init__(self) -> None:
        self._written = io.BytesIO()
        vars(self._written).update(close=lambda: None)  # a wrapper around it does that as it goes
        super().__init__(self._written, "utf-8", "surrogatepass", "", write_through=True)

    def getvalue(self) -> str:
        return self._written.getvalue().decode("utf-8", "backslashreplace")


def empty_input(on_read: Callable[[], None]) -> io.TextIOWrapper:
    class Empty(io.RawIOBase):
        def readable(self) -> bool:
            return True

        def readinto(self, buffer: Any) -> int:
            on_read()
            return 0

    return io.TextIOWrapper(io.BufferedReader(Empty()), "utf-8")


def scatter_addresses(seed: int) -> list[bytes]:
    """Leave gaps at random among small objects: a set of objects is ordered by their addresses."""
    rng = random.Random(seed)
    blocks = [bytes(rng.randrange(2, 100)) for _ in range(2000)]
    rng.shuffle(blocks)
    del blocks[::2]
    return blocks


def open_files() -> int:
    return len(os.listdir("/dev/fd"))


def empty(folder: str) -> None:
    os.makedirs(folder, exist_ok=True)
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            with own_traffic():
                shutil.rmtree(entry.path, ignore_errors=True)
        else:
            os.unlink(entry.path)
