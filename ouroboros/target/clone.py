"""Our own bare clone of the target, from which every copy is made."""

import fcntl
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ouroboros.records import Edits, Version
from ouroboros.target.git import GitFailed, Repo, git, git_bytes, git_paths, resolve

# Copies hold the bytes of the blobs, whatever the user's git would convert.
UNCONVERTED = "* -text -filter -ident -working-tree-encoding\n"


@dataclass(frozen=True)
class Clone:
    repo: Path
    path: Path

    def fetch(self, ref: str) -> str:
        """Bring one of the repository's commits here, with the tags, and return its id."""
        commit = resolve(self.repo, ref)
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / "fetching.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (self.path / "HEAD").exists():
                self._init(self.path, "--bare")
            refs = (f"+{commit}:refs/fetched/{commit}", "+refs/tags/*:refs/tags/*")
            git(self.path, "fetch", "--quiet", "--update-shallow", str(self.repo), *refs)
        return commit

    def paths(self, version: Version) -> list[str]:
        committed = git_paths(self.path, "ls-tree", "-r", "--name-only", version.base)
        present = {*committed, *version.edits}
        return sorted(path for path in present if version.edits.get(path, b"") is not None)

    def read(self, version: Version, path: str) -> bytes | None:
        if path in version.edits:
            return version.edits[path]
        try:
            return git_bytes(self.path, "cat-file", "blob", f"{version.base}:{path}")
        except GitFailed:
            return None

    def read_many(self, version: Version, paths: Sequence[str]) -> dict[str, bytes]:
        """Far quicker than `read` for each, as one git process serves them all."""
        with Repo(self.path) as repo:
            tree = repo.commit(version.base).tree
            edited = {
                path: content for path, content in version.edits.items() if content is not None
            }
            return {p: edited[p] if p in edited else (tree / p).data_stream.read() for p in paths}

    def edits(self, old: str, new: str) -> Edits:
        """What turns the commit `old` into the commit `new`."""
        changed = git_paths(self.path, "diff-tree", "-r", "--name-only", "--no-renames", old, new)
        return {path: self.read(Version(base=new), path) for path in changed}

    def check_out(self, version: Version, folder: Path) -> None:
        """Make `folder` a checkout that borrows our objects and shares nothing writable."""
        folder.mkdir(parents=True, exist_ok=True)
        self._init(folder)
        inner = folder / ".git"
        (inner / "objects/info/alternates").write_bytes(os.fsencode(self.path / "objects") + b"\n")
        (inner / "info").mkdir(exist_ok=True)
        (inner / "info/attributes").write_text(UNCONVERTED)
        tags = git_bytes(
            self.path, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"
        )
        (inner / "packed-refs").write_bytes(tags)
        if (self.path / "shallow").exists():
            shutil.copy(self.path / "shallow", inner)
        git(folder, "checkout", "--quiet", "--detach", version.base)
        for path, content in version.edits.items():
            _write(folder, path, content)

    def _init(self, folder: Path, *flags: str) -> None:
        hashing = git(self.repo, "rev-parse", "--show-object-format")
        git(folder, "init", "--quiet", "--template=", f"--object-format={hashing}", *flags)


def _write(folder: Path, path: str, content: bytes | None) -> None:
    file = folder / path
    if not file.parent.resolve().is_relative_to(folder.resolve()):
        raise GitFailed(f"{path} leads out of the repository.", "Leave it out of the change.")
    if content is None or file.is_symlink():
        file.unlink(missing_ok=True)
    if content is not None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
