"""Locks: when they are taken and released, and what if another caller gets in just before."""

from __future__ import annotations

import inspect
from typing import Any

from ..standins import attempt
from .calls import Change, VariedCall, held_by
from .steps import either_order
from .traffic import TRAFFIC, Describers, Facts

LOCK_MODULES = ("_thread", "threading", "asyncio.locks")


def is_lock(value: Any) -> bool:
    return type(value).__module__ in LOCK_MODULES and hasattr(value, "acquire")


class WatchedLock:
    def __init__(self, lock: Any, number: int, call: VariedCall) -> None:
        self.lock, self.number, self.call = lock, number, call

    def __getattr__(self, name: str) -> Any:
        return getattr(self.lock, name)

    def acquire(self, *args: Any, **kwargs: Any) -> Any:
        self._note("takes", *args, *kwargs.values())
        return self.lock.acquire(*args, **kwargs)

    def release(self, *args: Any) -> Any:
        self._note("releases")
        return self.lock.release(*args)

    def __enter__(self) -> Any:
        return self.acquire()

    def __exit__(self, *error: Any) -> None:
        self.release()

    async def __aenter__(self) -> None:
        await self.acquire()

    async def __aexit__(self, *error: Any) -> None:
        self.release()

    def _note(self, action: str, *options: Any) -> None:
        for listener in self.call.plan.get("lock listeners", ()):
            listener(action)
        TRAFFIC.note("lock", (action, self.number, *options))


def watch_locks(call: VariedCall) -> None:
    watched: dict[int, WatchedLock] = {}
    places = [*held_by(call)]
    for kind in {type(value): None for value in call.arguments.values()}:
        places += ((kind, name, value) for name, value in vars(kind).items())
    for space, name, value in places:
        if is_lock(value):
            lock = watched.setdefault(id(value), WatchedLock(value, len(watched), call))
            put = call.patch.setattr if inspect.isclass(space) else call.patch.setitem
            put(space, name, lock)


def rival(number: int) -> Change:
    """Another thread makes the whole call just before this one takes its lock, or else after it."""

    def change(call: VariedCall) -> None:
        run, others = call.run, list[Any]()
        held, taken = [0], [0]

        def listener(action: str) -> None:
            if action == "takes" and not held[0]:
                taken[0] += 1
                if taken[0] == number + 1:
                    others.append(attempt(run))
            held[0] += 1 if action == "takes" else -1

        def both() -> Any:
            outcome = attempt(run)
            taken[0] = number + 1
            return either_order([outcome, *(others or [attempt(run)])])

        call.plan.setdefault("lock listeners", []).append(listener)
        call.run = both

    return change


LOCK_DESCRIBERS: Describers = {
    f"{__name__.partition('.')[0]}:WatchedLock": lambda v: Facts("Lock", {"lock": v.lock})
}
