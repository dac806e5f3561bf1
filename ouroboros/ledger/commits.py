"""The commits of releases, kept in the ledger for another machine, or for after a restore."""

import logging
import tempfile
from pathlib import Path

from ouroboros.errors import CannotRun
from ouroboros.ledger.entries import Entry, Switched
from ouroboros.ledger.ledger import Ledger
from ouroboros.release import Release
from ouroboros.target.clone import Clone
from ouroboros.target.git import GitFailed, git

log = logging.getLogger(__name__)

REFS = "refs/releases"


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
    """Give our clone the releases that it lacks. Only the live one must be had."""
    last = ledger.last(Switched)
    if last is None or _has(clone, last.release.commit):
        return
    log.info("Restoring the commits of earlier releases from the ledger")
    for release in {switched.release for switched in ledger.all(Switched)}:
        try:
            _restore(ledger, clone, release)
        except GitFailed as error:
            if release == last.release:
                cause = f"Live's commit {release.commit[:10]} cannot be restored. {error.cause}"
                fix = f"Fetch its base, {release.base[:10]}, into {clone.repo}."
                raise CannotRun(cause, fix) from error


def _restore(ledger: Ledger, clone: Clone, release: Release) -> None:
    if not _has(clone, release.base):
        clone.fetch(release.base)
    if _has(clone, release.commit):
        return
    bundled = ledger.last(Bundled, subject=release.commit)
    if bundled is None:  # then only the branch `ouroboros/live` can have it
        clone.fetch(release.commit)
        return
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "bundle")
        file.write_bytes(ledger.recall({"": bundled.digest})[""] or b"")
        git(clone.path, "fetch", "--quiet", str(file), f"{REFS}/*:{REFS}/*")


def _has(clone: Clone, commit: str) -> bool:
    if not (clone.path / "HEAD").exists():
        return False
    try:
        git(clone.path, "cat-file", "-e", f"{commit}^{{commit}}")
    except GitFailed:
        return False
    return True
