"""`ouroboros/live` in the user's repository: the only thing there that we write."""

import logging
from collections.abc import Collection

from ouroboros.errors import CannotRun
from ouroboros.records.release import LIVE_BRANCH
from ouroboros.target.clone import Clone
from ouroboros.target.git import git

log = logging.getLogger(__name__)

LIVE_REF = f"refs/heads/{LIVE_BRANCH}"
QUIETLY = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc")


def require_room(clone: Clone) -> None:
    if "ouroboros" in _branches(clone):
        cause = f"git cannot hold both `{LIVE_BRANCH}` and your branch `ouroboros`."
        raise CannotRun(cause, "Rename yours: git branch -m ouroboros NEW-NAME")


def keep(clone: Clone, commit: str) -> str:
    """Keep a release's commits from git's garbage collection."""
    ref = f"refs/releases/{commit}"
    git(clone.path, "update-ref", ref, commit)
    return ref


def tip(clone: Clone) -> str | None:
    return _branches(clone).get(LIVE_BRANCH)


def publish(clone: Clone, commit: str, ours: Collection[str]) -> None:
    """Move the branch to `commit`. Unless it is at one of `ours`, what it holds is saved."""
    old = tip(clone)
    if old == commit:
        return
    if f"branch {LIVE_REF}" in git(clone.repo, "worktree", "list", "--porcelain").splitlines():
        log.warning(
            "%s is checked out, so it stays behind live. It moves once you leave it.", LIVE_BRANCH
        )
        return
    if old and old not in ours:
        saved = f"ouroboros/saved-{old[:10]}"
        git(clone.repo, "update-ref", f"refs/heads/{saved}", old)
        log.warning("%s held commits that are not in the ledger. See %s.", LIVE_BRANCH, saved)
    refspec = f"+{keep(clone, commit)}:{LIVE_REF}"
    git(clone.repo, "fetch", *QUIETLY, "--no-recurse-submodules", str(clone.path), refspec)


def _branches(clone: Clone) -> dict[str, str]:
    shown = "--format=%(refname:lstrip=2) %(objectname)"
    lines = git(clone.repo, "for-each-ref", shown, "refs/heads/ouroboros").splitlines()
    return dict(line.split() for line in lines)
