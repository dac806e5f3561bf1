"""Which two versions `verify` compares, given the refs that were named, if any."""

from dataclasses import dataclass

from ouroboros.errors import CannotRun
from ouroboros.records import Version
from ouroboros.target.clone import Clone
from ouroboros.target.git import GitFailed, deepening, git, has_uncommitted_changes, resolve
from ouroboros.target.worktree import uncommitted

USUAL_BRANCHES = ("main", "master", "trunk", "develop")


@dataclass(frozen=True)
class VersionPair:
    challenger: Version
    """As edits on top of the base."""
    base: str
    candidate: str
    """These two say, in words, what is compared."""
    notes: tuple[str, ...] = ()

    @property
    def incumbent(self) -> Version:
        return Version(base=self.challenger.base)


def find_change(
    clone: Clone, base: str | None, candidate: str | None, staged: bool, branch: str | None
) -> VersionPair:
    """`branch` is people's branch, where settings or a campaign have named it."""
    if candidate is None:
        before = clone.fetch(base or "HEAD")
        name = "the index" if staged else "the working tree"
        return VersionPair(uncommitted(clone, before, staged=staged), base or "HEAD", name)
    after = clone.fetch(candidate)
    if base is None:
        branch = branch or _usual_branch(clone, after)
        before, base = _merge_base(clone, branch, after), f"its merge base with {branch}"
    else:
        before = base
    dirty = after == resolve(clone.repo, "HEAD") and has_uncommitted_changes(clone.repo)
    note = "Uncommitted changes are not judged. Leave out --candidate to judge the working tree."
    return VersionPair(clone.between(clone.fetch(before), after), base, candidate, (note,) * dirty)


def _usual_branch(clone: Clone, candidate: str) -> str:
    """The remote's default branch, or one with a usual name, or the one that is checked out."""
    listed = git(clone.repo, "for-each-ref", "--format=%(refname:short) %(refname) %(symref:short)")
    rows = [line.split(" ") for line in listed.split("\n") if line]
    default = [
        to.removeprefix("origin/") for _, ref, to in rows if ref == "refs/remotes/origin/HEAD"
    ]
    known = {short for short, ref, _ in rows if not ref.startswith("refs/tags/")}
    for name in (*default, *USUAL_BRANCHES):
        if found := [each for each in (name, f"origin/{name}") if each in known]:
            # Either may be out of date. The one from which the candidate left last is meant.
            return min(found, key=lambda each: _ahead(clone, each, candidate) or float("inf"))
    current = git(clone.repo, "branch", "--show-current")
    if current and resolve(clone.repo, current) != candidate:
        return current
    fix = "Name the code before with --base REF, or people's branch with `base` in settings."
    raise CannotRun("Found no branch that the candidate started from.", fix)


def _ahead(clone: Clone, branch: str, candidate: str) -> int:
    return int(git(clone.repo, "rev-list", "--count", f"{branch}..{candidate}", "--"))


def _merge_base(clone: Clone, branch: str, candidate: str) -> str:
    fix = "Name the code before with --base REF."
    tip = resolve(clone.repo, branch)
    try:
        found = git(clone.repo, "merge-base", tip, candidate)
    except GitFailed as error:
        cause = f"The candidate and {branch} have no commit in common here."
        raise CannotRun(cause, deepening(clone.repo) or fix) from error
    if found == candidate:
        cause = f"The candidate is part of {branch} already, so there is nothing to compare."
        raise CannotRun(cause, f"{fix} For the last commit, that is --base {candidate[:10]}~.")
    return found
