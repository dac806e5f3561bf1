"""What people's branch shows of their answer: what they merged, and what they reverted."""

import contextlib
from collections.abc import Collection

from handoff.history.outline import outline
from handoff.history.patch import Patch
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import Proposed
from ouroboros.ledger.handoffs import Declined, PullRequestChanged, PullState
from ouroboros.records import Version
from ouroboros.syntax import source
from ouroboros.target.clone import Clone
from ouroboros.target.git import GitFailed, git, git_paths


def is_ancestor(clone: Clone, commit: str, of: str) -> bool:
    try:
        git(clone.path, "merge-base", "--is-ancestor", "--end-of-options", commit, of)
    except GitFailed:  # also if we have never seen the commit
        return False
    return True


def merged_on_site(clone: Clone, ledger: Ledger, ids: Collection[str], base: str) -> set[str]:
    """Those whose pull request is in the base, even if it was squashed, edited or reverted."""
    return {
        rewrite
        for pull in ledger.all(PullRequestChanged, outcome=PullState.MERGED)
        if {*pull.rewrites} & {*ids} and is_ancestor(clone, pull.merge_commit or pull.head, base)
        for rewrite in pull.rewrites
        if rewrite in ids
    }


def reverted(
    clone: Clone, ledger: Ledger, old: str, base: str, just_merged: Collection[str]
) -> list[Declined]:
    """Merged rewrites whose code is, on the new base, as it was before them."""
    paths = git_paths(clone.path, "diff-tree", "-r", "--name-only", old, base)
    changed = {*map(clone.from_project, paths)}
    merged = {*queries.merged(ledger), *just_merged} - queries.taken_back(ledger)
    proposals = (ledger.last(Proposed, subject=each, outcome="RANKED") for each in sorted(merged))
    return [
        Declined(candidate=proposed.subject, reason=f"it is reverted in {base[:10]}")
        for proposed in proposals
        if proposed
        and (proposed.subject in just_merged or changed & proposed.after.keys())
        and _is_undone(clone, Patch.of(ledger, proposed), base)
    ]


def _is_undone(clone: Clone, patch: Patch, base: str) -> bool:
    same = []
    with contextlib.suppress(source.Unreadable):
        for path, names in patch.changes.items():
            before, now = outline(patch.before[path]), outline(clone.read(Version(base=base), path))
            same += [now.get(name) == before[name] for name in names if name in before]
        return bool(same) and all(same)
    return False
