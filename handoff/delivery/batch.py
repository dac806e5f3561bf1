"""How much of live goes to people at once."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

from handoff.delivery.hosting import Postponed
from ouroboros import wording
from ouroboros.campaign.lanes import Bounds
from ouroboros.records import Parity
from ouroboros.records.release import Release
from ouroboros.target.clone import Clone
from ouroboros.target.git import git_paths


@dataclass(frozen=True)
class Batches:
    """A batch is live's first commits as they are, since a later one may need an earlier."""

    clone: Clone
    bounds: Bounds
    unwanted: Collection[str]
    suite: Callable[[Release], Parity]

    def first(self, live: Release, rewrites: float = math.inf, lines: float = math.inf) -> Release:
        """A rewrite that is over the limit by itself goes alone: it cannot be split."""
        batch = Release(base=live.base)
        for rewrite in live.rewrites:
            changes = self.changes(batch.commit, rewrite.commit)
            lines -= sum(changes.values())
            full = len(batch.rewrites) >= rewrites or (lines < 0 and batch.rewrites)
            if full or rewrite.id in self.unwanted or self.bounds.objection(*changes):
                break
            batch = batch.plus(rewrite)
        return batch

    def require_in_bounds(self, batch: Release, live: Release) -> None:
        """Say what holds back the next rewrite, if a lane or a hands-off order does."""
        for rewrite in live.rewrites[len(batch.rewrites) :][:1]:
            if why := self.bounds.objection(*self.changes(batch.commit, rewrite.commit)):
                raise Postponed(why)

    def changes(self, old: str, new: str) -> dict[str, int]:
        """Lines added and removed, by path."""
        rows = git_paths(self.clone.path, "diff-tree", "-r", "--numstat", "--no-renames", old, new)
        cells = (row.split("\t", 2) for row in rows)
        return {
            self.clone.from_project(path): sum(int(n) for n in counts if n != "-")
            for *counts, path in cells
        }

    def require_sound(self, batch: Release, live: Release) -> None:
        """The suite has passed on live, but not on a part of it."""
        if batch != live and not (parity := self.suite(batch)).holds:
            raise Postponed(f"the suite fails on the next batch: {wording.regressions(parity)}")
