"""Clearing away what a crash left, and what would otherwise fill the disk."""

import contextlib
import logging
import os
import re
import shutil
import time
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from ouroboros.campaign import processes
from ouroboros.locks import Busy, locked
from ouroboros.records.release import LIVE_BRANCH, Release
from ouroboros.target.bytecode import cached
from ouroboros.target.clone import Clone
from ouroboros.target.git import GitFailed, git, lines, root_of
from ouroboros.wording import count

if TYPE_CHECKING:  # `verify` starts sooner without it
    from ouroboros.ledger import Ledger

log = logging.getLogger(__name__)

# A rollback that goes further back takes its release from the ledger and the repository.
REFS_KEPT = 20
# Live's, the way back's, and one for whoever verifies another branch.
ENVIRONMENTS_KEPT = 3
GIT_LOCKS = ("HEAD.lock", "config.lock", "packed-refs.lock", "shallow.lock", "refs/**/*.lock")
# git holds a lock for milliseconds, and the user's own git may be packing our branch's ref.
STALE_LOCK_S = 1


def clear_abandoned(folder: Path) -> list[str]:
    """End and remove what dead processes left in a target's scratch. Says what it did."""
    scratch = folder / "scratch"
    bytecode = cached(scratch)
    ended = processes.end_orphans(scratch)
    abandoned = [each for each in scratch.glob("[0-9]*-*") if processes.is_abandoned(each)]
    for each in (*abandoned, *filter(processes.is_abandoned, bytecode.glob("[0-9]*-*"))):
        _remove(each)
    return [
        *[f"ended {count(ended, 'orphan')}"] * bool(ended),
        *[f"removed {count(len(abandoned), 'scratch folder')}"] * bool(abandoned),
    ]


def clear_own(folder: Path) -> None:
    """Remove this process's scratch, as it is about to end without waiting for its threads."""
    for each in (folder / "scratch").glob(f"{os.getpid()}-*"):
        _remove(each)


def unlock_git(clone: Clone, ledger: "Ledger") -> list[str]:
    """A git that is killed leaves lock files, and every later one would refuse to work."""
    common = git(clone.repo, "rev-parse", "--git-common-dir")
    found = [lock for pattern in GIT_LOCKS for lock in clone.path.glob(pattern)]
    found += (clone.repo / common).glob(f"refs/heads/{Path(LIVE_BRANCH).parent}/**/*.lock")
    if not found:
        return []
    with (
        contextlib.suppress(Busy),  # then a git of ours is alive, and they may be its own
        ledger.lock("switch", wait=False),
        locked(clone.path / "fetching.lock", wait=False),
    ):
        time.sleep(max(0, STALE_LOCK_S - max(0, min(map(_age, found)))))
        stale = [lock for lock in found if lock.exists() and abs(_age(lock)) >= STALE_LOCK_S]
        for lock in stale:
            lock.unlink(missing_ok=True)
        return [f"removed {count(len(stale), 'lock file')} of git's"] * bool(stale)
    return []


def heal_clone(clone: Clone, live: Release | None, *, thorough: bool = False) -> list[str]:
    """Empty our clone if it is damaged. The repository and the ledger have all that it holds."""
    lock = clone.path / "fetching.lock"
    if not any(each != lock for each in clone.path.glob("*")):
        return []
    with locked(lock):
        if _is_sound(clone, live, thorough):
            return []
        log.warning("Our clone is damaged, and is made anew.")
        for each in [each for each in clone.path.iterdir() if each != lock]:
            _remove(each) if each.is_dir() else each.unlink()
    return ["made our clone anew"]


def _is_sound(clone: Clone, live: Release | None, thorough: bool) -> bool:
    """Reading the whole history takes long, so that waits until a cycle has failed."""
    env = {"GIT_DIR": str(clone.path)}  # or git would look for a repository further up
    read = ("rev-list", "--quiet", "--objects", "--verify-objects", "--no-walk")
    try:
        refs = git(clone.path, "for-each-ref", "--format=%(objectname) %(objecttype)", env=env)
        if live and live.commit in refs:
            git(clone.path, *read, live.base, live.commit, "--", env=env)
        if thorough:
            git(clone.path, "fsck", "--connectivity-only", "--no-dangling", env=env)
    except GitFailed as error:
        # A git that a stop or a full disk has ended says nothing of the clone.
        return not re.search("fatal|error|missing|broken", error.cause) or "No space" in error.cause
    return True


def prune_refs(clone: Clone, kept: Collection[str]) -> None:
    """Each base and each release adds a ref, and git reads them all at every fetch."""
    listing = ("for-each-ref", "--sort=-committerdate", "--format=%(refname)")
    with locked(clone.path / "fetching.lock"):
        for prefix in ("refs/fetched", "refs/releases"):
            refs = git(clone.path, *listing, prefix).splitlines()[REFS_KEPT:]
            if old := [ref for ref in refs if ref.rpartition("/")[2] not in kept]:
                git(clone.path, "update-ref", "--stdin", stdin=lines(f"delete {r}" for r in old))


def prune_environments(folder: Path, in_use: Path) -> None:
    """Each change of the target's declarations builds one. Keep those that were used last."""
    in_use = root_of(in_use)  # the project may be a folder of that checkout
    if in_use.parent.parent != folder / "environments":
        return  # the target has its own
    os.utime(in_use.parent)
    with contextlib.suppress(Busy), locked(folder / "environments/building.lock", wait=False):
        built = sorted((p for p in (folder / "environments").iterdir() if p.is_dir()), key=_age)
        for old in built[ENVIRONMENTS_KEPT:]:
            (old / "built").unlink(missing_ok=True)  # first, so that half of one is never used
            _remove(old)
            _remove(cached(old))


def _age(path: Path) -> float:
    try:
        return time.time() - path.lstat().st_mtime
    except FileNotFoundError:
        return 0


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():  # tests leave folders that forbid writing
        for parent, folders, _ in os.walk(folder):
            for inner in (Path(parent, name) for name in folders):
                with contextlib.suppress(OSError):
                    if not inner.is_symlink():
                        inner.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
