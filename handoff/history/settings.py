"""A campaign's settings are those on people's branch, whatever is checked out.

A lane, a gate or a way of delivery must not change because someone looks at an old branch, or at
a stranger's pull request.
"""

import functools
import logging
from pathlib import Path

from handoff.history.base import base_branch, fetch_base, last_fetched, split_remote
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import Began
from ouroboros.settings import Settings, load_settings
from ouroboros.settings.loader import FILES, settings_among
from ouroboros.target.clone import Clone
from ouroboros.target.git import GitFailed, git, git_bytes

log = logging.getLogger(__name__)


def settings_of(clone: Clone, ledger: Ledger, config: Path | None, *, fetch: bool) -> Settings:
    """With `fetch`, a remote base is asked for its newest commit first."""
    if config:
        return load_settings(clone.repo, config)
    try:
        branch = _first_guess(clone, ledger)
        commit = _tip(clone, branch, fetch)
    except CannotRun:  # a cycle says so; and the checkout's settings may be what names a new base
        settings = load_settings(clone.repo)
        return _on_named_base(clone, ledger, settings, "", fetch)
    return _on_named_base(clone, ledger, _on(clone, branch, commit), branch, fetch)


def _first_guess(clone: Clone, ledger: Ledger) -> str:
    """Before day 0, only the checkout can say which branch is people's."""
    return base_branch(
        clone, ledger, Settings() if ledger.last(Began) else load_settings(clone.repo)
    )


def _on_named_base(
    clone: Clone, ledger: Ledger, settings: Settings, read_from: str, fetch: bool
) -> Settings:
    """Settings may hand the campaign to another branch, whose own settings then count."""
    try:
        branch = base_branch(clone, ledger, settings)
        commit = _tip(clone, branch, fetch) if branch != read_from else None
    except CannotRun:
        return settings
    if commit is None:
        return settings
    return _on(clone, branch, commit, settings).model_copy(update={"base": settings.base})


def _tip(clone: Clone, branch: str, fetch: bool) -> tuple[Path, str]:
    """The branch's commit, and a repository that has it."""
    if fetch and split_remote(clone, branch)[0]:
        return clone.path, fetch_base(clone, branch)
    return last_fetched(clone, branch)


def _on(
    clone: Clone, branch: str, commit: tuple[Path, str], otherwise: Settings | None = None
) -> Settings:
    repo, (remote, name) = clone.repo, split_remote(clone, branch)
    is_checked_out = bool(name) and name == git(repo, "branch", "--show-current")
    if is_checked_out and not remote:
        return load_settings(repo)  # with edits that are not committed yet
    committed = {file: data for file in FILES if (data := _read(clone, commit, file)) is not None}
    found = settings_among(committed, repo, f" on {branch}")
    own = repo / FILES[0]
    is_local = own.exists() and not git(repo, "ls-files", "--", own.name)
    if is_local and own.name not in committed:
        return load_settings(repo)  # it is this machine's, and no branch's
    if found is None:
        return load_settings(repo) if is_checked_out else otherwise or Settings()
    if own.exists() and own.read_bytes() != committed.get(own.name):
        _say_whose(branch)
    return found


@functools.cache  # once, as `serve` reads the settings again and again
def _say_whose(branch: str) -> None:
    log.warning("Settings are those on %s. To use the checkout's, give --config.", branch)


def _read(clone: Clone, commit: tuple[Path, str], file: str) -> bytes | None:
    repository, name = commit[0], f"{commit[1]}:{clone.from_root(file)}"
    try:
        git(repository, "rev-parse", "--verify", "--quiet", name)
    except GitFailed:
        return None
    return git_bytes(repository, "cat-file", "blob", name)  # a failure here is not "no settings"
