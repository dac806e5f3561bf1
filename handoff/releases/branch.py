"""`ouroboros/live` in the user's repository: the only thing there that we write."""

import logging
from collections.abc import Collection

from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.ledger import Ledger, checkouts
from ouroboros.ledger.entries import Switching
from ouroboros.ledger.recovery import StartedOver
from ouroboros.release import LIVE_BRANCH
from ouroboros.target.clone import Clone
from ouroboros.target.git import git

log = logging.getLogger(__name__)

LIVE_REF = f"refs/heads/{LIVE_BRANCH}"
QUIETLY = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc")


def require_room(clone: Clone) -> None:
    if "ouroboros" in _branches(clone):
        cause = f"git cannot hold both `{LIVE_BRANCH}` and your branch `ouroboros`."
        raise CannotRun(cause, "Rename yours: git branch -m ouroboros NEW-NAME")


def require_known(clone: Clone, ledger: Ledger) -> None:
    """Or a new home would empty the branch, and forget the stop and all that was taken back."""
    if not (found := _foreign(clone, ledger)):
        return
    name = next(iter(found))
    if ledger.last(Switching):
        cause = f"`{name}` holds a rewrite that the ledger in {home()} never put there."
        lost = "If this ledger is an old copy, use the newer one. To go on with this one"
    else:
        cause = f"`{name}` shows a campaign, and the ledger in {home()} knows nothing of it."
        lost = (
            "Point OUROBOROS_HOME at that campaign's home, or restore it: ouroboros import FILE\n"
            "To give it up, and begin at day 0"
        )
    if clone.folder != ".":
        cause += " It may be another project's: a repository has one campaign."
    raise CannotRun(cause, f"{lost}: ouroboros start-over")


def give_up(clone: Clone, ledger: Ledger) -> list[str]:
    """Let cycles take the branch over. The next one saves what it holds."""
    commits = sorted({*_foreign(clone, ledger).values()})
    ledger.append(StartedOver(commits=tuple(commits)))
    checkouts.note(ledger, clone.repo)
    return commits


def _foreign(clone: Clone, ledger: Ledger) -> dict[str, str]:
    """The commit of each branch that another campaign has left."""
    begun = ledger.last(Switching) is not None
    refs = (LIVE_REF,) if begun else (LIVE_REF, f"refs/remotes/*/{LIVE_BRANCH}")
    shown = "--format=%(refname:lstrip=2) %(objectname) %(trailers:key=Ouroboros-Rewrite,valueonly)"
    rows = filter(None, map(str.split, git(clone.repo, "for-each-ref", shown, *refs).splitlines()))
    return {
        name: commit
        for name, commit, *rewrites in (row for row in rows if len(row) > 1)
        if not ledger.last(StartedOver, mentioning=commit)
        and not (begun and all(ledger.last(Switching, mentioning=f'"{each}"') for each in rewrites))
    }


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
