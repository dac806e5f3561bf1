"""Rolling back and reverting outside a cycle, even when the target's environment is broken."""

import functools
import logging
from pathlib import Path

from handoff.health import Staging
from handoff.live import Live, Overtaken
from handoff.undo import revert, roll_back
from ouroboros.errors import CannotRun
from ouroboros.home import target_home
from ouroboros.ledger import Ledger
from ouroboros.records import Parity, Version
from ouroboros.release import Release
from ouroboros.settings import Settings
from ouroboros.target import Target, open_target
from ouroboros.target.clone import Clone

log = logging.getLogger(__name__)


def undo(
    repo: Path, settings: Settings, ledger: Ledger, rewrite: str | None
) -> tuple[Release, Release]:
    """Revert one rewrite, or with None roll back. Returns what was live, and what is."""
    clone = Clone(repo, target_home(repo) / "clone.git")  # not `open_clone`: a low disk is no bar

    @functools.cache
    def target_at(base: str) -> Target:
        return open_target(clone, base, settings)

    def fill(version: Version, folder: Path) -> None:
        try:
            target = target_at(version.base)
        except CannotRun as error:
            log.warning("The slot gets no generated files. %s", error.cause)
            clone.check_out(version, folder)
        else:
            target.fill(version, folder)

    def check(release: Release) -> Parity:
        with Staging(target_at(release.base), live) as staging:
            return staging.check(release)

    live = Live(clone, ledger, fill)
    live.reconcile()
    old = live.release
    if old is None:
        raise CannotRun(f"Nothing is live yet for {repo}.", "Start with `ouroboros run`.")
    try:
        if rewrite is None:
            return old, roll_back(live, old, "by hand")
        return old, revert(live, old, rewrite, check).release
    except Overtaken:
        fix = "See `ouroboros status`, and try again."
        raise CannotRun("A cycle switched live in the meantime.", fix) from None
