"""Running git, and asking about the user's checkout without changing it."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from ouroboros.errors import CannotRun

# Inside a git hook these are set, and would aim every command at that repository.
for _name in ("DIR", "WORK_TREE", "INDEX_FILE", "OBJECT_DIRECTORY", "COMMON_DIR", "PREFIX"):
    os.environ.pop(f"GIT_{_name}", None)
# Without git, GitPython would fail at import, before we can say so plainly.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")

from git import Git
from git import Repo as Repo


class GitFailed(CannotRun):
    pass


def git_bytes(folder: Path, *args: str, env: Mapping[str, str] | None = None) -> bytes:
    """Run git in `folder`. Nothing is shared between calls, so threads are safe."""
    if not shutil.which("git"):
        raise CannotRun("git is not on PATH.", "Install git.")
    quiet = ("--no-optional-locks", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=")
    status, output, errors = Git(folder).execute(
        ["git", *quiet, *args],
        with_extended_output=True,
        with_exceptions=False,
        stdout_as_string=False,
        strip_newline_in_stdout=False,
        env={"GIT_TERMINAL_PROMPT": "0", **(env or {})},
    )
    if status:
        full = "No space left" in errors
        fix = "Free some disk space." if full else f"Check the repository at {folder}."
        raise GitFailed(f"`git {args[0]}` failed: {errors.strip()}", fix)
    return bytes(output)


def git(folder: Path, *args: str, env: Mapping[str, str] | None = None) -> str:
    return os.fsdecode(git_bytes(folder, *args, env=env)).removesuffix("\n")


def git_paths(folder: Path, command: str, *args: str) -> list[str]:
    return [path for path in git(folder, command, "-z", *args).split("\0") if path]


def find_repository(path: Path) -> Path:
    """The root of the checkout that holds `path`, which must have a commit."""
    if not path.is_dir():
        raise CannotRun(f"{path} is not a folder.", "Name the folder of a git repository.")
    try:
        root = Path(git(path, "rev-parse", "--show-toplevel")).resolve()
    except GitFailed as error:
        if "dubious ownership" in error.cause:
            raise
        cause = f"{path} is not a checkout of a git repository."
        raise CannotRun(cause, "Name one, or run `git init` there and commit.") from error
    if not git(root, "rev-list", "--all", "--max-count=1"):
        raise CannotRun(f"{root} has no commits.", "Commit the code and its tests first.")
    return root


def resolve(repo: Path, ref: str) -> str:
    try:
        return git(repo, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except GitFailed as error:
        fix = "Name a branch, tag or commit that exists there; fetch it first if need be."
        raise CannotRun(f"`{ref}` is not a commit in {repo}.", fix) from error


def has_uncommitted_changes(repo: Path) -> bool:
    return bool(git(repo, "status", "--porcelain"))
