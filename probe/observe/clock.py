"""A clock and a source of randomness that are the same in every replay."""

from __future__ import annotations

import asyncio
import contextlib
import datetime
import gc
import importlib
import itertools
import os
import random
import selectors
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from typing import Any, Callable

from ..orders import SOURCES
from ..values.standins import note_sleep
from .marks import Overrun

# A weekday morning, a leap day's last second, a weekend night, a new year, a change of clocks.
INSTANTS = (1_700_038_800.25, 1_709_251_199.5, 1_720_314_000.0, 1_735_689_600.0, 1_711_846_800.75)
TIMERS = ("monotonic", "perf_counter", "process_time", "thread_time")
PROCESS_ID = 4242
TEMPORARY_NAME = "ouro{:04}"
# A steady clock has to move, or a loop that waits for it would never end.
TICK_SECONDS, STILL_READINGS = 0.001, 1000
# The real dictionaries of these built-in types.
DATETIME, DATE = (gc.get_referents(vars(kind))[0] for kind in (datetime.datetime, datetime.date))
REAL = [(space, dict(space)) for space in (vars(time), DATETIME, DATE)]


class World:
    frozen = False
    now = began = 0.0
    slept = 0.0
    read = False
    entropy = random.Random(0)
    steady = False
    """Whether only the target's clocks and entropy are ours, as in a test with real threads."""
    seeded = False
    """Whether entropy alone is ours."""
    importing = False
    still = 0
    """For how many more readings a steady clock stands still."""


# For our own measurements, which go on while the world is frozen.
# While a CPU timer is set, Linux moves the clock of the whole process only once a tick.
cpu_seconds = time.thread_time


class Switch:
    """Stands where a function stood, and is that function until the world is frozen.

    It is put there before the target is imported, as `from time import time` keeps what it found.
    """

    def __init__(self, real: Any, frozen: Any) -> None:
        self.real, self.frozen = real, frozen
        self.__name__ = self.__qualname__ = real.__name__

    def __call__(self, *args: Any) -> Any:
        World.read = True
        if World.seeded and self.__name__ == "urandom":
            return self.frozen(*args)
        if World.importing and self.__name__ in ("sleep", "urandom"):
            World.now += args[0] if self.__name__ == "sleep" else 0
        elif World.steady and not self.__name__.startswith(TIMERS):
            return self._steadily(*args)
        elif World.steady and not World.importing and _is_ours(sys._getframe(1)):
            return self._steadily()  # a library's timers stay real, as its threads wait on them
        return self.frozen(*args) if World.frozen else self.real(*args)

    def _steadily(self, *args: Any) -> Any:
        if self.__name__ == "sleep" and not (World.still and _is_ours(sys._getframe(2))):
            World.now += 0 if World.still else args[0]
            return self.real(*args)
        if World.still:
            World.still -= 1
        else:
            World.now += TICK_SECONDS
        return self.frozen(*args)

    def __reduce__(self) -> str:
        return str(self.__name__)


def install() -> None:
    # time-machine edits the real clock's C functions, and crashes on a stand-in. It looks them up
    # as it is imported or, before version 3, when a test first travels.
    with contextlib.suppress(ImportError):
        machine = vars(importlib.import_module("_time_machine"))
        for name in machine.keys() & {"patch_if_needed", "patch", "unpatch"}:
            machine[name] = _real_clock()(machine[name])

    def now() -> float:
        return World.now + World.slept

    def timer() -> float:
        return 1000 + World.slept + (World.now - World.began if World.steady else 0)

    def sleep(seconds: float) -> None:
        if seconds < 0:
            raise ValueError("sleep length must be non-negative")
        World.slept += seconds
        if World.frozen:
            note_sleep(seconds)

    local, utc, format_time = time.localtime, time.gmtime, time.strftime
    clocks = dict.fromkeys(TIMERS, timer)
    clocks["time"] = now
    frozen: dict[str, Any] = {
        **clocks,
        **{f"{name}_ns": lambda read=read: int(read() * 1e9) for name, read in clocks.items()},
        "sleep": sleep,
        "localtime": lambda at=None: local(now() if at is None else at),
        "gmtime": lambda at=None: utc(now() if at is None else at),
        "strftime": lambda pattern, at=None: format_time(pattern, at or local(now())),
    }
    for name, function in frozen.items():
        _switch(time, name, function)
    _switch(os, "urandom", lambda size: World.entropy.randbytes(size))
    vars(random)["_urandom"] = os.urandom


def freeze() -> None:
    """For good, so only in a fork."""
    World.frozen = True
    vars(os).update(getpid=lambda: PROCESS_ID, getppid=lambda: 1)
    _patch_datetime()
    vars(asyncio.events)["new_event_loop"] = lambda: asyncio.SelectorEventLoop(_Impatient())


def steady() -> None:
    """Give both versions the same time of day and the same entropy. Only in a fork."""
    World.steady = True
    _patch_datetime()


def stand_still_for_imports(now: float) -> None:
    """So that a value which a module takes from the clock is the same in both versions."""
    World.importing = True
    steady()
    World.now, World.still = now, sys.maxsize


def end_imports() -> None:
    World.importing = World.steady = False
    World.still = 0
    _put([(space, real) for space, real in REAL if space is not vars(time)])


def rewind_steady(now: float) -> None:
    World.now, World.began, World.slept, World.still = now, now, 0.0, 0
    World.entropy.seed(0)
    number_temporary_files()


def seed_entropy(seed: str) -> None:
    """So that both versions draw the same ids. Only in a fork."""
    World.seeded = True
    World.entropy.seed(seed)


def number_temporary_files() -> None:
    vars(tempfile)["_name_sequence"] = map(TEMPORARY_NAME.format, itertools.count())


@contextlib.contextmanager
def standing_still() -> Iterator[Callable[[], float]]:
    """How often a call reads the clock is no behaviour. Yields how long it has slept."""
    World.now, World.still, slept = World.now // 1 + 1.5, STILL_READINGS, World.slept
    try:
        yield lambda: World.slept - slept
    finally:
        World.still = 0


def _is_ours(caller: Any) -> bool:
    """A library sleeps while it waits for something real, such as the end of a process."""
    return caller.f_code.co_filename in SOURCES


def _patch_datetime() -> None:
    # A subclass, as freezegun uses, would show in every type and repr.
    def now(cls: Any, tz: Any = None) -> Any:
        return cls.fromtimestamp(time.time(), tz)

    def utcnow(cls: Any) -> Any:
        return now(cls, datetime.timezone.utc).replace(tzinfo=None)

    def today(cls: Any) -> Any:
        return cls.fromtimestamp(time.time())

    def methods(kind: str, *functions: Any) -> dict[str, Any]:
        for each in functions:  # a module may keep one as a default, under its real name
            each.__module__, each.__qualname__ = "datetime", f"{kind}.{each.__name__}"
        return {each.__name__: classmethod(each) for each in functions}

    _put([(DATETIME, methods("datetime", now, utcnow)), (DATE, methods("date", today))])


def rewind(seed: int) -> None:
    World.now, World.slept = INSTANTS[seed % len(INSTANTS)], 0.0
    World.read = False
    World.entropy.seed(seed)
    random.seed(seed)
    number_temporary_files()
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed)


class _Impatient(selectors.SelectSelector):
    """Moves the clock on instead of waiting."""

    def select(self, timeout: float | None = None) -> Any:
        # The loop always listens to a pipe of its own, to which only a thread could write.
        if timeout is None and len(self.get_map()) == 1 and threading.active_count() == 1:
            raise Overrun
        World.slept += timeout or 0
        return super().select(None if timeout is None else 0)


@contextlib.contextmanager
def _real_clock() -> Iterator[None]:
    ours = [(space, {name: space[name] for name in real}) for space, real in REAL]
    _put(REAL)
    try:
        yield
    finally:
        _put(ours)


def _put(members: list[tuple[dict[str, Any], dict[str, Any]]]) -> None:
    for space, functions in members:
        space.update(functions)
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()


def _switch(module: Any, name: str, frozen: Any) -> None:
    switch = Switch(getattr(module, name), frozen)
    switch.__module__ = module.__name__
    setattr(module, name, switch)
