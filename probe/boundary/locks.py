"""Locks: when the project takes and releases them, and what if another caller gets in first.

A lock may be kept anywhere: in a closure, in a dictionary, behind a helper. So the methods of the
classes are watched, and not the objects.
"""

from __future__ import annotations

import asyncio
import gc
import sys
import threading
from collections.abc import Iterator
from typing import Any

from ..values.standins import attempt
from .calls import Change, VariedCall, held_by
from .steps import either_order
from .traffic import TRAFFIC, is_projects

LOCK_CLASSES = (
    *(type(threading.Lock()), type(threading.RLock()), threading.Condition),
    *(threading.Semaphore, threading.BoundedSemaphore),
    *(asyncio.Lock, asyncio.Condition, asyncio.Semaphore, asyncio.BoundedSemaphore),
)
LOCK_METHODS = {
    **dict.fromkeys(("acquire", "__enter__", "__aenter__"), "takes"),
    **dict.fromkeys(("release", "__exit__", "__aexit__"), "releases"),
}
# The interpreter's caches point at these without owning them, also after a patch is undone.
LOCK_WRAPPERS: list[Any] = []


def is_lock(value: Any) -> bool:
    return issubclass(type(value), LOCK_CLASSES)


def watch_locks(patch: Any) -> None:
    def watched(method: Any, name: str) -> Any:
        def wrapper(lock: Any, *args: Any, **kwargs: Any) -> Any:
            if TRAFFIC.listeners and is_projects(sys._getframe(1)):
                action = LOCK_METHODS[name]
                for listener in TRAFFIC.lock_listeners:
                    listener(action)
                options = (*args, *kwargs.values()) if name == "acquire" else ()
                TRAFFIC.note("lock", (action, TRAFFIC.lock_name(lock), *options))
            return method(lock, *args, **kwargs)

        LOCK_WRAPPERS.append(wrapper)
        return wrapper

    for kind in {base: None for each in LOCK_CLASSES for base in each.__mro__}:
        members = gc.get_referents(vars(kind))[0]  # `setattr` refuses a built-in class
        for name in LOCK_METHODS.keys() & members.keys():
            patch.setitem(members, name, watched(members[name], name))
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()


def name_locks(call: VariedCall) -> None:
    """By where the call keeps them, so that one lock cannot pass for another."""

    def at_hand() -> Iterator[tuple[Any, str]]:
        values = [value for _, _, value in held_by(call)]
        values += (v for each in call.arguments.values() for v in vars(type(each)).values())
        for number, lock in enumerate({id(v): v for v in values if is_lock(v)}.values()):
            yield lock, f"lock {number}"
        for table in (each for each in values if isinstance(each, dict)):
            yield from ((v, f"the lock for {k!r}") for k, v in [*table.items()] if is_lock(v))

    def name(lock: Any) -> str:
        return next((name for each, name in at_hand() if each is lock), "another lock")

    call.patch.setattr(TRAFFIC, "lock_name", name)


def rival(number: int) -> Change:
    """Another thread makes the whole call just before this one takes its lock, or else after it."""

    def change(call: VariedCall) -> None:
        run, others = call.run, list[Any]()
        held = taken = 0

        def listener(action: str) -> None:
            nonlocal held, taken
            if action == "takes" and not held:
                taken += 1
                if taken == number + 1:
                    others.append(attempt(run))
            held += 1 if action == "takes" else -1

        def both() -> Any:
            nonlocal taken
            outcome = attempt(run)
            taken = number + 1
            return either_order([outcome, *(others or [attempt(run)])])

        TRAFFIC.lock_listeners.append(listener)
        call.run = both

    return change
