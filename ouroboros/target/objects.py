"""Copying commits from the user's repository into our clone.

`git fetch` cannot read a partial clone, and `safe.directory` and `protocol.file.allow` can refuse
it a repository in which the user's own commands work. So git packs the objects in that repository,
under its settings, and writes the pack into ours.
"""

from pathlib import Path

from ouroboros.errors import CannotRun
from ouroboros.files import write_atomically
from ouroboros.redact import redact
from ouroboros.target.git import GitFailed, git, git_path, lines, writing_to

FETCHED = "refs/fetched"


def copy_commit(repo: Path, clone: Path, commit: str) -> None:
    """Give the clone a commit with all its files, the history that `repo` has, and the tags."""
    ours = _refs(clone, FETCHED, "refs/tags")
    wanted = {f"{FETCHED}/{commit}": commit, **_refs(repo, "refs/tags")}
    new = {ref: name for ref, name in wanted.items() if ours.get(ref) != name}
    if not new:
        return
    env = writing_to(clone / "objects", repo) | _shallow_variables(repo, clone)
    revisions = [*new.values(), *(f"^{name}" for name in ours.values())]
    if remote := _promisor(repo):
        _copy_partial(repo, clone, commit, revisions, env, remote)
    else:
        _pack(repo, clone, revisions, env, "--revs")
    gone = [ref for ref in ours if ref.startswith("refs/tags/") and ref not in wanted]
    for orders in ([f"delete {ref}" for ref in gone], [f"update {r} {n}" for r, n in new.items()]):
        if orders:
            git(clone, "update-ref", "--stdin", stdin=lines(orders))
    git(clone, "gc", "--auto", "--quiet")


def is_damaged(clone: Path, commit: str) -> bool:
    """Whether the clone is no repository any more, or has lost a part of this commit."""
    named = {"GIT_DIR": str(clone)}  # or git would go on to look in the folders above
    try:
        git(clone, "for-each-ref", "--format=%(objecttype)", env=named)
        if _refs(clone, f"{FETCHED}/{commit}"):
            git(clone, "rev-list", "--objects", "--no-walk", "--verify-objects", "--quiet", commit)
    except GitFailed:
        return True
    return False


def _refs(repo: Path, *prefixes: str) -> dict[str, str]:
    listed = git(repo, "for-each-ref", "--format=%(refname) %(objectname)", *prefixes)
    return dict(line.split(" ") for line in listed.split("\n") if line)


def _shallow_variables(repo: Path, clone: Path) -> dict[str, str]:
    """Our history ends wherever theirs does or once did."""
    ours = clone / "shallow"
    files = [file for file in (git_path(repo, "shallow"), ours) if file.exists()]
    if not files:
        return {}
    ends = {end for file in files for end in file.read_text().split()}
    write_atomically(ours, lines(sorted(ends)))
    return {"GIT_SHALLOW_FILE": str(ours)}


def _pack(repo: Path, clone: Path, names: list[str], env: dict[str, str], *flags: str) -> list[str]:
    stem = clone / "objects/pack/pack"
    command = ("pack-objects", "--quiet", "--non-empty", "--delta-base-offset", *flags, str(stem))
    return [f"{stem}-{name}" for name in git(repo, *command, env=env, stdin=lines(names)).split()]


def _promisor(repo: Path) -> str | None:
    """The remote that holds what a partial clone lacks."""
    settings = dict(line.partition("=")[::2] for line in git(repo, "config", "--list").split("\n"))
    remotes = (key for key, value in settings.items() if (value, key[-9:]) == ("true", ".promisor"))
    named = (key.removeprefix("remote.").removesuffix(".promisor") for key in remotes)
    return next(named, settings.get("extensions.partialclone"))


def _copy_partial(
    repo: Path, clone: Path, commit: str, revisions: list[str], env: dict[str, str], remote: str
) -> None:
    """Ours becomes a partial clone of the same remote. Only this commit is made whole."""
    git(clone, "config", "remote.promisor.url", git(repo, "remote", "get-url", remote))
    git(clone, "config", "remote.promisor.promisor", "true")
    try:
        listing = ("rev-list", "--objects", "--missing=allow-promisor", "--stdin")
        present = git(repo, *listing, env=env, stdin=lines(revisions)).split("\n")
        packs = _pack(repo, clone, [*filter(None, present)], env)
        entries = git(repo, "ls-tree", "-r", "-t", "--full-tree", commit, env=env).split("\n")
        names = [entry.split()[2] for entry in entries if entry.split()[1:2] != ["commit"]]
        names.append(git(repo, "rev-parse", f"{commit}^{{tree}}", env=env))
        packs += _pack(repo, clone, names, env)  # which downloads all that is missing, at once
    except GitFailed as error:
        cause = (
            f"This is a partial clone, and the files of {commit[:10]} could not be downloaded "
            f"from `{remote}`: {redact(error.cause)}"
        )
        fix = f"Make `{remote}` reachable, or check that commit out once while it is."
        raise CannotRun(cause, fix) from error
    for pack in packs:
        Path(f"{pack}.promisor").touch()
