"""Following people's branch."""

import contextlib
import logging
import re
from pathlib import Path

from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import Began, Switched
from ouroboros.redact import redact
from ouroboros.settings import Settings
from ouroboros.target.clone import Clone
from ouroboros.target.git import GitFailed, git, resolve

log = logging.getLogger(__name__)

UNFIXED = "HEAD"
"""What earlier releases recorded for a day 0 on a detached HEAD."""
OURS = re.compile(r"(refs/heads/)?ouroboros/|.*/ouroboros/(live$|saved-|simplify-)")
NAME_IT = 'name it in settings: base = "main".'
# In CI the credentials for a remote are in the checkout's own config.
ACCESS = ("http.", "credential.", "core.sshcommand")


def base_branch(clone: Clone, ledger: Ledger, settings: Settings) -> str:
    """The branch in settings, else the one that day 0 fixed, else the one that it would fix."""
    began = ledger.last(Began)
    named = (settings.base, began.branch if began else None)
    branch = next((each for each in named if each and each != UNFIXED), None)
    branch = branch or _day_zero_branch(clone, ledger.first(Switched))
    if _is_ours(branch):
        fix = f"Switch to the branch that people commit to, or {NAME_IT}"
        raise CannotRun(f"`{branch}` is our own branch, and cannot be the base.", fix)
    if not _refs(clone, f"refs/heads/{branch}") and _refs(clone, f"refs/remotes/origin/{branch}"):
        return f"origin/{branch}"  # a new clone has a local branch only for what it checked out
    return branch


def is_stand_in(ledger: Ledger, settings: Settings, branch: str) -> bool:
    """Whether this remote branch is followed only because the checkout lacks the local one."""
    began = ledger.last(Began)
    return branch == f"origin/{settings.base or (began and began.branch)}"


def fix_branch(clone: Clone, ledger: Ledger, branch: str) -> None:
    """Record day 0, and the branch that the campaign follows from then on."""
    began = ledger.last(Began)
    if began is None or began.branch == UNFIXED:
        log.info("The campaign follows %s", branch)
        ledger.append(Began(repo=str(clone.repo), branch=branch))


def _day_zero_branch(clone: Clone, first: Switched | None) -> str:
    """The one that is checked out, else the only one, or the default one, at that commit."""
    if first is None and (current := git(clone.repo, "branch", "--show-current")):
        return current
    wanted = f"--contains={first.release.base}" if first else "--points-at=HEAD"
    default = git(clone.repo, "for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/*/HEAD")
    for prefix in ("refs/heads/", "refs/remotes/"):
        with contextlib.suppress(GitFailed):  # the repository may have lost that commit
            names = (ref.removeprefix(prefix) for ref in _refs(clone, wanted, prefix))
            found = [n for n in names if not _is_ours(n) and not n.endswith(("/HEAD", "/merge"))]
            usual = [name for name in found if default in (name, name.partition("/")[2])]
            if len(chosen := (default and usual) or found) == 1:
                return chosen[0]
            if found:
                break
    if first:
        cause = "Day 0 was on a detached HEAD, so it is not clear which branch people commit to."
        raise CannotRun(cause, f"Please {NAME_IT}")
    cause = "HEAD is detached, and it is not clear which branch people commit to."
    raise CannotRun(cause, f"Switch to that branch, or {NAME_IT}")


def _is_ours(branch: str) -> bool:
    return bool(OURS.match(branch))


def _refs(clone: Clone, *filters: str) -> list[str]:
    """Those that a pattern names exactly, unless it ends in a slash."""
    found = git(clone.repo, "for-each-ref", "--format=%(refname)", *filters).splitlines()
    return found if filters[-1].endswith("/") else [ref for ref in found if ref == filters[-1]]


def split_remote(clone: Clone, branch: str) -> tuple[str, str]:
    """The remote, if it is a remote's, and the branch's name there. Neither for a tag or commit."""
    remote, _, name = branch.partition("/")
    if name and remote in git(clone.repo, "remote").splitlines():
        return remote, name
    name = branch.removeprefix("refs/heads/")
    return "", name if _refs(clone, f"refs/heads/{name}") else ""


def fetch_base(clone: Clone, branch: str) -> str:
    """Bring the branch's commit into our clone. A remote branch comes from its remote."""
    remote, name = split_remote(clone, branch)
    try:
        known = clone.fetch(f"refs/heads/{name}" if name and not remote else branch)
    except GitFailed:
        raise
    except CannotRun as error:
        fix = 'Commit to that branch, or name another in settings: base = "main".'
        raise CannotRun(f"The base {error.cause}", fix) from error
    if not remote:
        return known
    # From the checkout, where a relative address makes sense, but into our clone.
    url, refspec = (
        git(clone.repo, "remote", "get-url", remote),
        f"+refs/heads/{name}:refs/remotes/{branch}",
    )
    try:
        git(clone.root, "fetch", "--quiet", "--", url, refspec, env=as_the_checkout(clone))
    except GitFailed as error:
        log.warning("Cannot reach %s, so the base may be old: %s", remote, redact(error.cause))
        return last_fetched(clone, branch)[1]
    return resolve(clone.path, f"refs/remotes/{branch}")


def last_fetched(clone: Clone, branch: str) -> tuple[Path, str]:
    """The branch's commit as it is known without the network, and a repository that has it."""
    remote, name = split_remote(clone, branch)
    theirs = resolve(clone.repo, f"refs/heads/{name}" if name and not remote else branch)
    if not remote or not (clone.path / "HEAD").exists():
        return clone.repo, theirs
    try:
        ours = resolve(clone.path, f"refs/remotes/{branch}")
    except CannotRun:
        return clone.repo, theirs
    try:
        git(clone.repo, "merge-base", "--is-ancestor", ours, theirs)
    except GitFailed:  # the checkout is behind what we fetched, and live must not go backwards
        return clone.path, ours
    return clone.repo, theirs


def as_the_checkout(clone: Clone) -> dict[str, str]:
    """Variables with which git works on our clone, and reaches remotes as the checkout does."""
    listed = git(clone.repo, "config", "--local", "--includes", "--null", "--list").split("\0")
    pairs = [each.partition("\n")[::2] for each in listed if each.startswith(ACCESS)]
    return {"GIT_DIR": str(clone.path), **(config_variables(pairs) if pairs else {})}


def config_variables(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """Config for one git command, outside its arguments, which anyone can read."""
    env = {"GIT_CONFIG_COUNT": str(len(pairs))}
    for number, (key, value) in enumerate(pairs):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env
