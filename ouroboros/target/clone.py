"""Our own bare clone of the target, from which every copy is made.

The project may be a folder of a larger repository. Paths here start at the project's folder, so a
file elsewhere in the repository begins with `../`. Commits and checkouts are the whole repository.
"""

import functools
import logging
import os
import posixpath
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ouroboros.locks import locked
from ouroboros.records import Edits, Version
from ouroboros.target.git import (
    EXECUTABLE,
    FILE,
    LINK,
    SUBMODULE,
    GitFailed,
    blobs,
    git,
    git_bytes,
    git_paths,
    resolve,
    root_of,
)
from ouroboros.target.objects import copy_commit, is_damaged

log = logging.getLogger(__name__)

# Copies hold the bytes of the blobs, whatever the user's git would convert.
UNCONVERTED = "* -text -filter -ident -working-tree-encoding\n"
REMEMBERED_TREES = 8  # a cycle works on a base, a release and little else
REMEMBERED_FILES = 64
Entry = tuple[str, str]
"""A mode and an object's id."""


@dataclass(frozen=True)
class Clone:
    repo: Path
    """The project's folder in the user's checkout."""
    path: Path

    @functools.cached_property
    def root(self) -> Path:
        """The root of the user's checkout."""
        return root_of(self.repo)

    @functools.cached_property
    def folder(self) -> str:
        """The project's folder from the repository's root: `.` if it is the root."""
        return self.repo.resolve().relative_to(self.root).as_posix()

    def from_root(self, path: str) -> str:
        """One of our paths, as git has it."""
        return path if self.folder == "." else posixpath.normpath(f"{self.folder}/{path}")

    def from_project(self, path: str) -> str:
        """One of git's paths, as we have it."""
        return path if self.folder == "." else posixpath.relpath(f"/{path}", f"/{self.folder}")

    def fetch(self, ref: str) -> str:
        """Bring one of the repository's commits here, with the tags, and return its id."""
        commit = resolve(self.repo, ref)
        with locked(lock := self.path / "fetching.lock"):
            if (self.path / "HEAD").exists() and is_damaged(self.path, commit):
                log.warning("Our clone of the repository is damaged: making it again.")
                for each in {*self.path.iterdir()} - {lock}:
                    shutil.rmtree(each) if each.is_dir() else each.unlink()
            if not (self.path / "HEAD").exists():
                self._init(self.path, "--bare")
            copy_commit(self.root, self.path, commit)
        return commit

    def entries(self, commit: str) -> Mapping[str, Entry]:
        """Every path of a commit, those outside the project too."""
        is_id = len(commit) >= 40 and commit.isalnum()  # a ref may move
        return (_entries if is_id else _entries.__wrapped__)(self, commit)

    def entry(self, line: str) -> tuple[str, Entry]:
        """From a line of `git ls-tree`."""
        facts, path = line.split("\t", 1)
        mode, _, name = facts.split()
        return self.from_project(path), (mode, name)

    def modes(self, version: Version) -> dict[str, str]:
        """Git's mode of every path of a version, those outside the project too."""
        modes = {path: mode for path, (mode, _) in self.entries(version.base).items()}
        modes = dict.fromkeys(version.edits, FILE) | modes | dict(version.modes)
        return {p: mode for p, mode in modes.items() if version.edits.get(p, b"") is not None}

    def paths(self, version: Version) -> list[str]:
        """The project's own."""
        return sorted(path for path in self.modes(version) if not is_outside(path))

    def read(self, version: Version, path: str) -> bytes | None:
        """A file's bytes, where a link points, or a submodule's commit id."""
        if path in version.edits:
            return version.edits[path]
        entry = self.entries(version.base).get(path)
        return entry and _content(self.path, entry)

    def read_many(self, version: Version, paths: Sequence[str]) -> dict[str, bytes]:
        """Far quicker than `read` for each, as one git process serves them all."""
        entries = self.entries(version.base)
        edited = {path: content for path, content in version.edits.items() if content is not None}
        found = contents(self.path, {p: entries[p] for p in paths if p not in edited}) | edited
        return {path: found[path] for path in paths}

    def edits(self, old: str, new: str) -> Edits:
        """What turns the commit `old` into the commit `new`."""
        return self.between(old, new).edits

    def between(self, old: str, new: str) -> Version:
        """The commit `new`, as edits and modes on top of the commit `old`."""
        return self.applied(old, self.entries(new), self.path)

    def applied(
        self,
        base: str,
        entries: Mapping[str, Entry],
        source: Path,
        env: Mapping[str, str] | None = None,
    ) -> Version:
        """A tree as a version of `base`. `source` is a repository that has its blobs."""
        before = self.entries(base)
        changed = {path: entry for path, entry in entries.items() if before.get(path) != entry}
        edits = dict.fromkeys(before.keys() - entries.keys()) | contents(source, changed, env)
        modes = {p: mode for p, (mode, _) in changed.items() if mode != before.get(p, (FILE,))[0]}
        return Version(base=base, edits=dict(sorted(edits.items())), modes=modes)

    def check_out(self, version: Version, folder: Path) -> Path:
        """Make `folder` a checkout that borrows our objects and shares nothing writable.

        Returns the project's folder in it.
        """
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
        git(folder, "checkout", "--quiet", "--detach", "--no-recurse-submodules", version.base)
        modes = self.modes(version) if version.edits or version.modes else {}
        # Deletions first, as a folder may take the place of a file, or a file that of a folder.
        for path in sorted({*version.edits, *version.modes}, key=modes.__contains__):
            _write(folder, self.from_root(path), self.read(version, path), modes.get(path))
        return folder / self.folder

    def _init(self, folder: Path, *flags: str) -> None:
        hashing = git(self.repo, "rev-parse", "--show-object-format")
        command = ("init", "--quiet", "--template=", f"--object-format={hashing}", *flags)
        git(folder, *command, env={"GIT_DEFAULT_REF_FORMAT": "files"})  # we write packed-refs


def is_outside(path: str) -> bool:
    """Whether a path leads out of the project, to another part of the repository."""
    return path.startswith("../")


def contents(
    repo: Path, entries: Mapping[str, Entry], env: Mapping[str, str] | None = None
) -> dict[str, bytes]:
    files = {path: name for path, (mode, name) in entries.items() if mode != SUBMODULE}
    read = dict(zip(files, blobs(repo, files.values(), env), strict=True)) if files else {}
    return {path: read.get(path, name.encode()) for path, (_, name) in entries.items()}


@functools.lru_cache(REMEMBERED_FILES)
def _content(repo: Path, entry: Entry) -> bytes:
    return contents(repo, {"": entry})[""]


@functools.lru_cache(REMEMBERED_TREES)
def _entries(clone: Clone, commit: str) -> dict[str, Entry]:
    return dict(map(clone.entry, git_paths(clone.path, "ls-tree", "-r", commit)))


def _write(folder: Path, path: str, content: bytes | None, mode: str | None) -> None:
    file = folder / path
    if not file.parent.resolve().is_relative_to(folder.resolve()):
        raise GitFailed(f"{path} leads out of the repository.", "Leave it out of the change.")
    if file.is_dir() and not file.is_symlink():
        shutil.rmtree(file)
    file.unlink(missing_ok=True)
    if content is None:
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    if mode == SUBMODULE:
        file.mkdir()
    elif mode == LINK:
        file.symlink_to(os.fsdecode(content))
    else:
        file.write_bytes(content)
        file.chmod(0o755 if mode == EXECUTABLE else 0o644)
