"""The commits of releases, kept in the ledger for another machine, or for after a restore."""

import contextlib
import logging
import tempfile
from pathlib import Path

from ouroboros.errors import CannotRun
from ouroboros.ledger.entries import Entry, Switched
from ouroboros.ledger.ledger import Ledger
from ouroboros.records.release import Release
from ouroboros.target.clone import Clone
from ouroboros.target.git import GitFailed, git

log = logging.getLogger(__name__)

REFS = "refs/releases"


class Lost(CannotRun):
    """A release's commits are neither in our clone nor in the repository any more."""


class Bundled(Entry):
    """A git bundle of a release's rewrites. It needs the base."""

    commit: str
    digest: str | None

    @property
    def subject(self) -> str:
        return self.commit


def keep_commits(ledger: Ledger, clone: Clone, release: Release) -> None:
    if not release.rewrites or ledger.last(Bundled, subject=release.commit):
        return
    ref = f"{REFS}/{release.commit}"
    git(clone.path, "update-ref", ref, release.commit)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "bundle")
        git(clone.path, "bundle", "create", "--quiet", str(file), f"{release.base}..{ref}")
        digest = ledger.keep({"": file.read_bytes()})[""]
    ledger.append(Bundled(commit=release.commit, digest=digest))


def restore_commits(ledger: Ledger, clone: Clone) -> None:
    """Give our clone live's commits, and day 0's if they can be had. Raises Lost."""
    first, last = ledger.first(Switched), ledger.last(Switched)
    if first is None or last is None or has(clone, last.release.commit):
        return
    log.info("Restoring live's commits from the ledger")
    with contextlib.suppress(Lost):
        restore(ledger, clone, first.release)
    restore(ledger, clone, last.release)


def restore(ledger: Ledger, clone: Clone, release: Release) -> None:
    """Give our clone one release, unless it has it. Raises Lost."""
    try:
        _restore(ledger, clone, release)
    except CannotRun as error:
        cause = f"The release {release.commit[:10]} cannot be restored. {error.cause}"
        raise Lost(cause, f"Fetch its base, {release.base[:10]}, into {clone.repo}.") from error


def _restore(ledger: Ledger, clone: Clone, release: Release) -> None:
    if not has(clone, release.base):
        clone.fetch(release.base)
    if has(clone, release.commit):
        return
    bundled = ledger.last(Bundled, subject=release.commit)
    if bundled is None:  # then only the branch `ouroboros/live` can have it
        clone.fetch(release.commit)
        return
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "bundle")
        file.write_bytes(ledger.recall({"": bundled.digest})[""] or b"")
        git(clone.path, "fetch", "--quiet", str(file), f"{REFS}/*:{REFS}/*")


def has(clone: Clone, commit: str) -> bool:
    if not (clone.path / "HEAD").exists():
        return False
    try:
        git(clone.path, "cat-file", "-e", f"{commit}^{{commit}}")
    except GitFailed:
        return False
    return True
