"""The user's working tree, or index, as a version. Neither is changed, nor is any of git's files.

git does the reading, under the user's filters and ignore rules, into an index and an object folder
that are thrown away.
"""

import functools
import os
import shutil
import tempfile
from pathlib import Path, PurePosixPath

from ouroboros.errors import CannotRun
from ouroboros.records import Version
from ouroboros.target.clone import Clone, Entry
from ouroboros.target.git import HOOK_INDEX, git, git_path, git_paths, lines, writing_to

# What tools leave behind is no part of a change, even where nobody has told git to ignore it.
LITTER = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox")
WHOLE_INDEX = ("-c", "core.splitIndex=false")  # a split one has a part in the user's .git


def uncommitted(clone: Clone, base: str, *, staged: bool = False) -> Version:
    """The working tree with its new files, or else the index, as edits on top of `base`."""
    root = clone.root
    if conflicts := git_paths(root, "ls-files", "--unmerged"):
        fix = "Resolve the conflict and `git add` the file, or name a commit with --candidate."
        raise CannotRun(f"{conflicts[0].split(maxsplit=3)[3]} has a merge conflict.", fix)
    with tempfile.TemporaryDirectory(prefix="ouroboros-") as folder:
        index = Path(folder, "index")
        if (theirs := _index(root)).exists():
            shutil.copy2(theirs, index)  # git compares its time with those of the files
        env = writing_to(Path(folder), root, clone.path / "objects")
        env["GIT_INDEX_FILE"] = str(index)
        run = functools.partial(git, root, *WHOLE_INDEX, env=env)
        if not staged:
            _add_everything(root, env)
        listed = run("ls-tree", "-r", "-z", run("write-tree")).split("\0")
        entries = dict(map(clone.entry, filter(None, listed)))
        version = clone.applied(base, entries, root, env)
    return version if staged else version.plus(_edited_submodules(clone, entries))


def _index(root: Path) -> Path:
    own = git_path(root, "index")
    is_ours = HOOK_INDEX and Path(HOOK_INDEX).resolve().parent == own.parent
    return Path(HOOK_INDEX) if HOOK_INDEX and is_ours else own


def _add_everything(root: Path, env: dict[str, str]) -> None:
    def update(*flags: str, paths: list[str]) -> None:
        if paths:
            command = ("update-index", *flags, "-z", "--stdin")
            git(root, *WHOLE_INDEX, *command, env=env, stdin=lines(paths, "\0"))

    # git does not look at a file that was marked `--assume-unchanged`, but Python runs it.
    marked = git_paths(root, "ls-files", "-v", env=env)
    update("--no-assume-unchanged", paths=[line[2:] for line in marked if line[0].islower()])
    hidden = [line[2:] for line in marked if line[0] in "Ss"]
    update("--no-skip-worktree", paths=[path for path in hidden if os.path.lexists(root / path)])
    git(root, *WHOLE_INDEX, "-c", "core.safecrlf=false", "add", "--update", env=env)
    new = git_paths(root, "ls-files", "--others", "--exclude-standard", env=env)
    environments = {PurePosixPath(path).parent for path in new if path.endswith("/pyvenv.cfg")}
    update("--add", "--replace", paths=[p for p in new if not _is_litter(p, environments)])


def _is_litter(path: str, environments: set[PurePosixPath]) -> bool:
    folders = PurePosixPath(path).parents
    made = (f in environments or f.name in LITTER or f.suffix == ".egg-info" for f in folders)
    return path.endswith("/") or any(made)  # with a slash, it is a repository of its own


def _edited_submodules(clone: Clone, entries: dict[str, Entry]) -> dict[str, bytes]:
    """Copies take a submodule's files from the checkout, so both versions would have the edit."""
    if not (clone.root / ".gitmodules").exists():
        return {}
    flags = ("--porcelain=v2", "--no-renames", "--untracked-files=no", "--ignore-submodules=none")
    rows = (row.split(" ", 8) for row in git_paths(clone.root, "status", *flags))
    edited = (clone.from_project(row[8]) for row in rows if row[2][::2] == "SM")
    return {path: f"{entries[path][1]}-dirty".encode() for path in edited if path in entries}
