"""What is live, and the switch that changes it.

A switch fills the idle slot, records its intent, and renames the `current` link. That rename is
the commit point: the ledger and the branch follow it, now or at the next `reconcile`.
"""

import contextlib
import logging
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from handoff import branch
from handoff.commits import version_of
from handoff.slots import Slots
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import Switched, Switching
from ouroboros.locks import locked
from ouroboros.records import Version
from ouroboros.release import Move, Release
from ouroboros.target.clone import Clone

log = logging.getLogger(__name__)

Fill = Callable[[Version, Path], None]


class Overtaken(Exception):
    """Live changed while its successor was being made, as when someone rolls back in mid-cycle."""


@dataclass(frozen=True)
class Live:
    clone: Clone
    ledger: Ledger
    fill: Fill
    """Makes a folder a checkout that can run."""

    @property
    def slots(self) -> Slots:
        return Slots(self.clone.path.with_name("releases"))

    @property
    def release(self) -> Release | None:
        switched = self.ledger.last(Switched)
        return switched.release if switched else None

    @contextlib.contextmanager
    def filled(self, release: Release) -> Iterator[Path]:
        """A folder that holds the release. A slot is only ever replaced by a whole one."""
        parent = self.clone.path.with_name("scratch")
        parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f"{os.getpid()}-", dir=parent) as scratch:
            folder = Path(scratch, "release")
            self.fill(version_of(self.clone, release), folder)
            yield folder

    def switch(
        self,
        old: Release | None,
        new: Release,
        move: Move,
        *,
        reason: str = "",
        taken_back: Iterable[str] = (),
        filled: Path | None = None,
    ) -> None:
        with self._lock():
            self._finish_switch()
            if self.release != old:
                raise Overtaken
            slot = self.slots.idle
            branch.keep(self.clone, new.commit)
            if filled:
                self.slots.put(slot, filled, new.commit)
            else:
                self._ensure(slot, new)
            intent = Switching(
                release=new, slot=slot, move=move, reason=reason, taken_back=tuple(taken_back)
            )
            self.ledger.append(intent)
            self.slots.point_at(slot)
            self.ledger.append(Switched(**dict(intent)))
            self._publish(new)

    def reconcile(self) -> None:
        """Bring link, ledger and branch into agreement after whatever happened last."""
        with self._lock():
            self._finish_switch()
            if switched := self.ledger.last(Switched):
                self._ensure(switched.slot, switched.release)
                if self.slots.live != switched.slot:
                    self.slots.point_at(switched.slot)
                self._publish(switched.release)

    def _finish_switch(self) -> None:
        intent, done = self.ledger.last(Switching), self.ledger.last(Switched)
        pending = intent is not None and intent.serial > (done.serial if done else 0)
        if intent and pending and self.slots.live == intent.slot:
            log.warning("Finishing a switch to %s that was cut short", intent.release.commit[:10])
            self.ledger.append(Switched(**dict(intent)))

    def _ensure(self, slot: str, release: Release) -> None:
        if self.slots.commit_in(slot) != release.commit:
            with self.filled(release) as folder:
                self.slots.put(slot, folder, release.commit)

    def _publish(self, release: Release) -> None:
        if branch.tip(self.clone) != release.commit:
            ours = {switched.release.commit for switched in self.ledger.all(Switched)}
            branch.publish(self.clone, release.commit, ours)

    def _lock(self) -> contextlib.AbstractContextManager[None]:
        # Not the cycle's lock: a rollback must not wait for a cycle.
        return locked(self.clone.path.with_name("switch.lock"))
