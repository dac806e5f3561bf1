"""What is live, and the switch that changes it.

A switch fills the idle slot, warms it, records its intent, and renames the `current` link. That
rename is the commit point: traffic, ledger and branch follow it, now or at the next `reconcile`.
"""

import contextlib
import logging
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from handoff.history.commits import version_of
from handoff.releases import branch
from handoff.releases.front import Front
from handoff.releases.sleep import Check, carry_on
from handoff.releases.slots import Slots
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.commits import keep_commits, restore_commits
from ouroboros.ledger.entries import Dropped, Switched, Switching
from ouroboros.ledger.handoffs import Leaving
from ouroboros.ledger.recovery import copy_orders
from ouroboros.records import Version
from ouroboros.records.release import Move, Release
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
    front: Front | None = None
    check: Check = carry_on

    @property
    def slots(self) -> Slots:
        return Slots(self.clone.path.with_name("releases"))

    @property
    def release(self) -> Release | None:
        return queries.live(self.ledger)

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
        dropped: Iterable[Dropped] = (),
    ) -> None:
        with self._lock():
            self._finish_switch()
            if self.release != old:
                raise Overtaken
            self.check()
            slot = self.slots.idle
            branch.keep(self.clone, new.commit)
            keep_commits(self.ledger, self.clone, new)
            if filled:
                self.slots.put(slot, filled, new.commit)
            else:
                self._ensure(slot, new)
            if self.front:
                self.front.prepare(slot, new, move, self.check)
            intent = Switching(
                release=new, slot=slot, move=move, reason=reason, taken_back=tuple(taken_back)
            )
            leaving = tuple(dropped)
            self.check()
            self.ledger.append(intent, *([Leaving(dropped=leaving)] if leaving else []))
            self._point_at(slot, old, new)
            self._record(intent, leaving)
            self._publish(new)

    def reconcile(self) -> None:
        """Bring link, traffic, ledger and branch into agreement after whatever happened last."""
        with self._lock():
            restore_commits(self.ledger, self.clone)
            self._finish_switch()
            if switched := self.ledger.last(Switched):
                self._ensure(switched.slot, switched.release)
                if self.slots.live != switched.slot:
                    self.slots.point_at(switched.slot)
                self._publish(switched.release)
                if self.front:
                    self.front.follow(switched.slot, switched.release)

    def refill(self) -> None:
        """Replace the live slot's files with a fresh copy of the same release."""
        with self._lock():
            if slot := self.slots.live:
                self.slots.distrust(slot)
        self.reconcile()

    def _point_at(self, slot: str, old: Release | None, new: Release) -> None:
        """If the traffic will not follow, the link goes back and the intent never comes true."""
        was = self.slots.live
        self.slots.point_at(slot)
        if self.front is None:
            return
        try:
            self.front.follow(slot, new)
        except CannotRun:
            if was and old:
                self.slots.point_at(was)
                with contextlib.suppress(CannotRun):  # the next `reconcile` tries again
                    self.front.follow(was, old)
            else:
                self.slots.current.unlink()
            raise

    def _finish_switch(self) -> None:
        intent, done = self.ledger.last(Switching), self.ledger.last(Switched)
        if intent is None or intent.serial < (done.serial if done else 0):
            return
        commit = intent.release.commit
        if self.slots.live == intent.slot and self.slots.commit_in(intent.slot) == commit:
            log.warning("Finishing a switch to %s that was cut short", commit[:10])
            leaving = self.ledger.last(Leaving, after=intent.serial)
            self._record(intent, leaving.dropped if leaving else ())

    def _record(self, intent: Switching, dropped: Iterable[Dropped]) -> None:
        self.ledger.append(Switched(**dict(intent)), *dropped)
        copy_orders(self.ledger)  # what was taken back stays so if an older ledger is restored

    def _ensure(self, slot: str, release: Release) -> None:
        if self.slots.commit_in(slot) != release.commit:
            with self.filled(release) as folder:
                self.slots.put(slot, folder, release.commit)

    def _publish(self, release: Release) -> None:
        if (tip := branch.tip(self.clone)) != release.commit:
            was_live = tip and self.ledger.last(Switched, mentioning=tip)
            branch.publish(self.clone, release.commit, [tip] if tip and was_live else [])

    def _lock(self) -> contextlib.AbstractContextManager[None]:
        # Not the cycle's lock: a rollback must not wait for a cycle.
        return self.ledger.lock("switch")
