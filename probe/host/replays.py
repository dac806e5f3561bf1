"""The part of a host that runs scripts: on the code as it is, on marked code and on mutants."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from .. import functions
from ..boundary import sqlite
from ..forks import Fork, Json, in_fork
from ..messages import Glance, Held, Killed, Mutant, Place, Replayed, Script, Sheet, with_effects
from ..observe import identities
from ..observe.replayer import Replayer, compiled
from ..observe.screener import Screener
from ..values import names
from ..values.state import State

# How long a replay may be silent before it is taken to be blocked for good.
PATIENCE_S = 8
# A new fork copies pages and fills caches again. An old one gathers state that is not put back.
REPLAYS_A_FORK = 1000
# An observation is thousands of lists, and no cycle.
ALLOCATIONS_A_COLLECTION = 50_000
WORN = b"null"
UNLIMITED = sys.maxsize


class ReplayHost:
    def __init__(self) -> None:
        self.marked: list[Any] = []
        self.pool: list[Held] = []
        self._search: Fork | None = None
        """Where marked code is replayed, batch after batch."""
        self._replayer: Replayer | None = None
        self._screening: Fork | None = None
        self._screener: Screener | None = None

    def prepare(self, shared: list[str], marked: list[tuple[Place, str]]) -> bool:
        """Returns whether the marked code can be put in place."""
        names.shared.update(shared)
        names.at_import.update(name for name, *_ in names.definitions())
        self.marked = marked
        self.singletons, self.state = names.singletons(), State()
        identities.askers()  # once, and not in every fork
        gc.collect()
        sqlite.remember_connections()
        gc.set_threshold(ALLOCATIONS_A_COLLECTION)
        gc.freeze()  # so that a fork's collector does not copy every page

        def trial() -> Iterator[bool]:
            self._mark()
            yield True

        return bool(next(in_fork(trial, 60), False))

    def replay(
        self, scripts: list[Script], marked: bool, whole: bool, steps: int, seconds: float
    ) -> Any:
        """A list of `Replayed`."""
        replies: list[bytes] = []
        fork = self._search if marked else None
        while len(replies) < len(scripts):
            is_fresh, fork = fork is None, fork or Fork(partial(self._replayed, marked))
            order = scripts[len(replies) :], whole, steps, seconds
            batch = [*fork.ask(order, PATIENCE_S + 4 * seconds)]
            replies += (each for each in batch if each != WORN)
            was_lost = len(replies) < len(scripts) and batch[-1:] != [WORN]
            if was_lost or batch[-1] == WORN:
                fork.end()
                fork = None
            # An old fork may have died of an earlier script.
            if was_lost and (is_fresh or batch):
                replies.append(b'{"status": "endless"}')
        if marked:
            self._search = fork
        elif fork:
            fork.end()
        return Json(b"[%b]" % b",".join(replies))

    def _replayed(self, marked: bool, order: Any) -> Iterator[Replayed | None]:
        """In a fork. It yields None when it wants a fresh one."""
        scripts, whole, steps, seconds = order
        if self._replayer is None:
            if marked:
                self._mark()
            self._replayer = Replayer(self.state, self.singletons, marked)
        for script in scripts:
            yield self._replayer.run(script, steps, seconds, whole)
            if self._replayer.spoiled:
                break
        if self._replayer.is_worn(REPLAYS_A_FORK):
            yield None

    def screen(self, sheets: list[Sheet], steps: int, seconds: float) -> Any:
        """A list of `Glance` for each. It is empty for those that a spoiled fork did not run."""
        fork = self._screening = self._screening or Fork(self._screened)
        replies: list[bytes] = [*fork.ask((sheets, steps, seconds), PATIENCE_S)]
        if len(replies) <= len(sheets):
            fork.end()
            self._screening = None
        return Json(b"[%b]" % b",".join([*replies, *[b"[]"] * len(sheets)][: len(sheets)]))

    def _screened(self, order: Any) -> Iterator[list[Glance]]:
        """In a fork. One more reply says that it can go on."""
        sheets, steps, seconds = order
        if self._screener is None:
            self._mark()
            self._screener = Screener(self.state, self.singletons)
        for sheet in sheets:
            yield self._screener.screen(sheet, steps, seconds)
            if self._screener.is_worn(REPLAYS_A_FORK):
                return
        yield []

    def hold(self, scripts: list[Held]) -> None:
        """Add scripts to the pool that mutants are run on."""
        self.pool += scripts
        for held in scripts:
            with suppress(SyntaxError):
                compiled(held["script"]["setup"], "exec")

    def shadow_mutants(self, mutants: list[Mutant]) -> list[Killed]:
        """For each mutant, the index of the first of its scripts that tells it apart, or None."""
        is_traced = any(held["is_traced"] for held in self.pool)

        def job(remaining: list[Mutant]) -> Iterator[Killed]:
            replayer = Replayer(self.state, self.singletons)
            for mutant in remaining:
                if is_traced:
                    self._mark()
                with mutated(mutant, replayer.state) as valid:
                    killed = self._killer(replayer, mutant) if valid else Killed(invalid=True)
                yield {**killed, "spoiled": replayer.spoiled}
                if replayer.spoiled:
                    return

        replies: list[Killed] = []
        pending = mutants
        while pending:
            batch: list[Killed] = [*in_fork(partial(job, pending), 3 * PATIENCE_S)]
            if len(batch) < len(pending) and not (batch and batch[-1]["spoiled"]):
                batch.append({"killer": -1})
            last, pending = pending[len(batch) - 1], pending[len(batch) :]
            if left := batch[-1].get("left"):
                batch.pop()
                pending.insert(0, {**last, "scripts": left})
            replies += batch
        return replies

    def show_mutant(self, mutant: Mutant, script: Script, seconds: float) -> Replayed:
        def job() -> Iterator[Any]:
            replayer = Replayer(self.state, self.singletons)
            with mutated(mutant, replayer.state):
                yield replayer.run(script, UNLIMITED, seconds, whole=True)

        return next(in_fork(job, 3 * PATIENCE_S), Replayed(status="endless"))

    def _killer(self, replayer: Replayer, mutant: Mutant) -> Killed:
        for turn, index in enumerate(mutant["scripts"], 1):
            held = self.pool[index]
            reply = replayer.run(held["script"], UNLIMITED, held["seconds"])
            if reply["status"] == "endless" or ("digest" in reply and _differs(reply, held)):
                return {"killer": index}
            if replayer.spoiled:
                return {"killer": None, "left": mutant["scripts"][turn:]}
        return {"killer": None}

    def _mark(self) -> None:
        for place, source in self.marked:
            functions.swap(place, source)


def _differs(reply: Replayed, held: Held) -> bool:
    return (with_effects(reply) if held["is_traced"] else reply["digest"]) != held["digest"]


@contextmanager
def mutated(mutant: Any, state: State) -> Iterator[bool]:
    """Yields whether the mutant could be put in place."""
    if mutant is None:
        yield True
    elif "place" in mutant:
        try:
            functions.swap(mutant["place"], mutant["source"])
        except Exception:
            yield False
        else:
            yield True
        functions.swap(mutant["place"], None)
    else:
        yield from _with_constant(mutant, state)


def _with_constant(mutant: Any, state: State) -> Iterator[bool]:
    module = sys.modules[mutant["name"].split(":")[0]]
    try:
        owner, key, original = state.variables[mutant["name"]]
        setattr(owner, key, eval(mutant["source"], vars(module), dict(vars(owner))))
    except Exception:
        yield False
        return
    state.mark()
    yield True
    setattr(owner, key, original)
    state.mark()
