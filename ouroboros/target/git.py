"""Running git, and asking about the user's checkout without changing it."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from ouroboros.errors import CannotRun

HOOK_INDEX = os.path.abspath(named) if (named := os.environ.get("GIT_INDEX_FILE")) else None
"""The index that is being committed, if we run in a hook. `git commit -a` makes one of its own."""

# Inside a git hook these are set, and would aim every command at that repository.
for _name in ("DIR", "WORK_TREE", "INDEX_FILE", "OBJECT_DIRECTORY", "COMMON_DIR", "PREFIX"):
    os.environ.pop(f"GIT_{_name}", None)
# Without git, GitPython would fail at import, before we can say so plainly.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")

from git import Git
from git import Repo as Repo

FILE, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"
"""Git's modes."""
UNOBTRUSIVE = ("--no-optional-locks", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=")


class GitFailed(CannotRun):
    pass


def git_bytes(
    folder: Path,
    *args: str,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    may_find_nothing: bool = False,
) -> bytes:
    """Run git in `folder`. Nothing is shared between calls, so threads are safe."""
    if not shutil.which("git"):
        raise CannotRun("git is not on PATH.", "Install git.")
    # With safe.bareRepository, git uses a bare repository only if it is named.
    bare = {"GIT_DIR": str(folder.absolute())} if _is_bare(folder) else {}
    with tempfile.TemporaryFile() if stdin else open(os.devnull, "r+b") as given:
        given.write(stdin)
        given.seek(0)
        status, output, errors = Git(folder).execute(
            ["git", *UNOBTRUSIVE, *args],
            istream=given,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
            env={"GIT_TERMINAL_PROMPT": "0", **bare, **(env or {})},
        )
    if status and not (may_find_nothing and status == 1):
        raise GitFailed(f"`git {args[0]}` failed: {errors.strip()}", _fix(folder, errors))
    return bytes(output)


def _is_bare(folder: Path) -> bool:
    laid_out = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    return laid_out and not (folder / ".git").exists()


def _fix(folder: Path, errors: str) -> str:
    if "No space left" in errors:
        return "Free some disk space."
    if "dubious ownership" in errors:
        trust = f"git config --global --add safe.directory {shlex.quote(str(root_of(folder)))}"
        return f"Run Ouroboros as the repository's owner. Or, if you trust it: {trust}"
    return f"Check the repository at {folder}."


def git(folder: Path, *args: str, env: Mapping[str, str] | None = None, stdin: bytes = b"") -> str:
    return os.fsdecode(git_bytes(folder, *args, env=env, stdin=stdin)).removesuffix("\n")


def git_paths(
    folder: Path, command: str, *args: str, env: Mapping[str, str] | None = None
) -> list[str]:
    return [path for path in git(folder, command, "-z", *args, env=env).split("\0") if path]


def lines(items: Iterable[str], end: str = "\n") -> bytes:
    """For git's standard input."""
    return os.fsencode("".join(item + end for item in items))


def blobs(folder: Path, ids: Iterable[str], env: Mapping[str, str] | None = None) -> list[bytes]:
    """The contents of many blobs, from one git process."""
    output, contents, at = (
        git_bytes(folder, "cat-file", "--batch", env=env, stdin=lines(ids)),
        [],
        0,
    )
    while at < len(output):
        start = output.index(b"\n", at) + 1
        name, *_, size = output[at:start].decode().split()
        if not size.isdigit():
            raise GitFailed(f"git has no object {name}.", f"Check the repository at {folder}.")
        contents.append(output[start : start + int(size)])
        at = start + int(size) + 1
    return contents


def root_of(folder: Path) -> Path:
    """The root of the checkout that holds `folder`, found without running git."""
    folder = folder.resolve()
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


def find_repository(path: Path) -> Path:
    """The folder of the project that holds `path`: a checkout's root, or a project inside it."""
    from ouroboros.target.project import find_project

    if not path.is_dir():
        raise CannotRun(f"{path} is not a folder.", "Name the folder of a git repository.")
    try:
        root = Path(git(path, "rev-parse", "--show-toplevel")).resolve()
    except GitFailed as error:
        if "dubious ownership" in error.cause:
            cause = f"git refuses {root_of(path)}, which another user owns (dubious ownership)."
            raise GitFailed(cause, error.fix) from error
        cause = f"{path} is not a checkout of a git repository."
        raise CannotRun(cause, "Name one, or run `git init` there and commit.") from error
    if not git(root, "rev-list", "--all", "--max-count=1"):
        raise CannotRun(f"{root} has no commits.", "Commit the code and its tests first.")
    return find_project(root, path)


def resolve(repo: Path, ref: str) -> str:
    try:
        return git(repo, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except GitFailed as error:
        fix = "Name a branch, tag or commit that exists there; fetch it first if need be."
        raise CannotRun(f"`{ref}` is not a commit in {repo}.", deepening(repo) or fix) from error


def deepening(repo: Path) -> str | None:
    """Advice for a shallow clone, which may lack a commit that does exist."""
    if git(repo, "rev-parse", "--is-shallow-repository") != "true":
        return None
    return (
        "This is a shallow clone. Fetch the rest with `git fetch --unshallow`, and the other "
        "branch if it is missing. In GitHub Actions, give the checkout `fetch-depth: 0`."
    )


def git_path(repo: Path, name: str) -> Path:
    """One of git's own files, wherever a worktree or a submodule keeps it."""
    return (repo / git(repo, "rev-parse", "--git-path", name)).resolve()


def writing_to(objects: Path, repo: Path, *others: Path) -> dict[str, str]:
    """Variables with which git reads the objects of `repo`, and writes new ones to `objects`."""
    folders = (str(each) for each in (git_path(repo, "objects"), *others))
    quoted = ('"' + each.replace("\\", "\\\\").replace('"', '\\"') + '"' for each in folders)
    return {
        "GIT_OBJECT_DIRECTORY": str(objects),
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(quoted),
    }


def has_uncommitted_changes(repo: Path) -> bool:
    return bool(git(repo, "status", "--porcelain", "--", "."))
