"""Following people's branch."""

import logging

from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import Began
from ouroboros.redact import redact
from ouroboros.settings import Settings
from ouroboros.target.clone import Clone
from ouroboros.target.git import GitFailed, git

log = logging.getLogger(__name__)


def base_branch(clone: Clone, ledger: Ledger, settings: Settings) -> str:
    """The branch in settings, else the one that was checked out on day 0."""
    began = ledger.last(Began)
    branch = settings.base or (began.branch if began else "HEAD")
    if branch == "HEAD":
        branch = git(clone.repo, "branch", "--show-current") or "HEAD"
    if branch.removeprefix("refs/heads/").startswith("ouroboros/"):
        fix = 'Switch to the branch that people commit to, or name it in settings: base = "main".'
        raise CannotRun(f"`{branch}` is our own branch, and cannot be the base.", fix)
    return branch


def split_remote(clone: Clone, branch: str) -> tuple[str, str]:
    """The remote, if it is a remote's, and the branch's name there. Neither for a tag or commit."""
    remote, _, name = branch.partition("/")
    if name and remote in git(clone.repo, "remote").splitlines():
        return remote, name
    ref = f"refs/heads/{branch.removeprefix('refs/heads/')}"
    known = git(clone.repo, "for-each-ref", "--format=%(refname)", ref).splitlines()
    return "", ref.removeprefix("refs/heads/") if ref in known else ""


def fetch_base(clone: Clone, branch: str) -> str:
    """Bring the branch's commit into our clone. A remote branch comes from its remote."""
    try:
        known = clone.fetch(branch)
    except GitFailed:
        raise
    except CannotRun as error:
        fix = 'Commit to that branch, or name another in settings: base = "main".'
        raise CannotRun(f"The base {error.cause}", fix) from error
    remote, name = split_remote(clone, branch)
    if not remote:
        return known
    # From the checkout, where a relative address makes sense, but into our clone.
    url, ref = git(clone.repo, "remote", "get-url", remote), f"refs/remotes/{branch}"
    refspec = f"+refs/heads/{name}:{ref}"
    try:
        git(clone.repo, "fetch", "--quiet", "--", url, refspec, env={"GIT_DIR": str(clone.path)})
    except GitFailed as error:
        # The checkout may be behind what we fetched last time, and live must not go backwards.
        log.warning("Cannot reach %s, so the base may be old: %s", remote, redact(error.cause))
    return git(clone.path, "for-each-ref", "--format=%(objectname)", ref) or known
