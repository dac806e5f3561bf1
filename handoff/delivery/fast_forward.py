"""Delivery by fast-forward, and taking a delivered rewrite back with a revert commit."""

import logging
from dataclasses import dataclass
from pathlib import Path

from handoff.delivery.batch import Batches
from handoff.delivery.hosting import Postponed
from handoff.delivery.outcomes import is_ancestor
from handoff.history.base import as_the_checkout, fetch_base, split_remote
from handoff.history.commits import commit
from handoff.history.merge import Conflict
from handoff.history.patch import Patch
from handoff.releases import branch
from handoff.releases.sleep import Check
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import Switched
from ouroboros.ledger.handoffs import Declined, Delivered, Delivering, Retracted
from ouroboros.records import Version
from ouroboros.records.release import Release
from ouroboros.redact import redact
from ouroboros.target.clone import Clone
from ouroboros.target.git import GitFailed, git

log = logging.getLogger(__name__)

UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG", "rebase-apply")


@dataclass(frozen=True)
class FastForward:
    clone: Clone
    ledger: Ledger
    followed: str
    check: Check

    def offer(self, live: Release, batches: Batches) -> None:
        batch = batches.first(live)
        delivered = self.ledger.subjects(Delivered)
        if delivered.issuperset(batch.ids):
            batches.require_in_bounds(batch, live)
            return
        tip = fetch_base(self.clone, self.followed)
        # Not merely an ancestor: a fast-forward would bring back commits that someone has reset.
        if tip not in (batch.base, *(r.commit for r in batch.rewrites if r.id in delivered)):
            raise Postponed(
                f"{self.followed} is not at live's base, so it cannot be fast-forwarded"
            )
        batches.require_sound(batch, live)
        self._require_no_work()
        self.ledger.append(Delivering(release=batch))
        self._forward(tip, batch.commit)
        log.info("Fast-forwarded %s to %s", self.followed, batch.commit[:10])
        self.catch_up()

    def catch_up(self) -> None:
        """Record what the last attempt got into the branch, even if it was cut short."""
        intent = self.ledger.last(Delivering)
        delivered = self.ledger.subjects(Delivered)
        unsure = [r for r in intent.release.rewrites if r.id not in delivered] if intent else []
        tip = fetch_base(self.clone, self.followed) if unsure else ""
        if arrived := [r for r in unsure if is_ancestor(self.clone, r.commit, tip)]:
            self.ledger.append(
                *(Delivered(candidate=r.id, branch=self.followed, commit=r.commit) for r in arrived)
            )

    def retract(self) -> None:
        """Revert, newest first, what we merged and has since been taken back."""
        causes, done = queries.taking_back(self.ledger), self.ledger.subjects(Retracted)
        owed = [d for d in self.ledger.all(Delivered) if d.candidate in causes.keys() - done]
        if not owed:
            return
        tip = head = fetch_base(self.clone, self.followed)
        made, stuck = [], []
        for delivered in reversed(owed):
            cause = causes[delivered.candidate]
            why = cause.reason if isinstance(cause, Switched | Declined) else ""
            try:
                head = self._reverted(head, delivered, why)
                made.append(Retracted(candidate=delivered.candidate, commit=head))
            except Conflict as conflict:
                stuck.append(f"{delivered.commit[:10]} must be reverted by hand, as {conflict}")
        if head != tip:
            self._require_no_work()
            self._forward(tip, head)
            log.info("Reverted on %s, which is now at %s", self.followed, head[:10])
        if made:
            self.ledger.append(*made)
        if stuck:
            raise Postponed("; ".join(stuck))

    def _reverted(self, head: str, delivered: Delivered, why: str) -> str:
        ours, parent = delivered.commit, f"{delivered.commit}^"
        undoing = Patch(self.clone.edits(parent, ours), self.clone.edits(ours, parent))
        if not (edits := undoing.rebased(self.clone, Version(base=head))):
            return head
        subject = git(self.clone.path, "log", "-1", "--format=%s", ours)
        body = f"This reverts commit {ours}.\n\nWhy: {why}."
        text = f'Revert "{subject}"\n\n{body}\n\nOuroboros-Reverts: {delivered.candidate}\n'
        return commit(self.clone, head, edits, text)

    def _require_no_work(self) -> None:
        if folder := self._checkout():
            inner = Path(git(folder, "rev-parse", "--absolute-git-dir"))
            changed = git(folder, "status", "--porcelain", "--untracked-files=no")
            if changed or any((inner / name).exists() for name in UNDER_WAY):
                raise Postponed(f"{folder} holds uncommitted work on {self.followed}")

    def _checkout(self) -> Path | None:
        remote, name = split_remote(self.clone, self.followed)
        listed = git(self.clone.repo, "worktree", "list", "--porcelain").split("\n\n")
        trees = (lines for lines in map(str.splitlines, listed) if not remote)
        found = (lines[0] for lines in trees if f"branch refs/heads/{name}" in lines)
        return next((Path(line.removeprefix("worktree ")) for line in found), None)

    def _forward(self, tip: str, new: str) -> None:
        clone, (remote, name) = self.clone, split_remote(self.clone, self.followed)
        source, ref = branch.keep(clone, new), f"refs/heads/{name}"
        fetch = ("fetch", *branch.QUIETLY, "--no-recurse-submodules", str(clone.path))
        self.check()
        try:
            if remote:
                url = git(clone.repo, "remote", "get-url", "--push", remote)
                push = ("push", "--quiet", f"--force-with-lease={ref}:{tip}", "--", url)
                git(clone.root, *push, f"{new}:{ref}", env=as_the_checkout(clone))
            elif folder := self._checkout():
                git(folder, *fetch, source)
                careful = ("--ff-only", "--no-autostash", "--no-overwrite-ignore")
                git(folder, "merge", "--quiet", *careful, new)
            else:  # git refuses this for a branch that is being rebased
                git(clone.repo, *fetch, f"{source}:{ref}")
        except GitFailed as error:
            cause = redact(" ".join(error.cause.split()), 300)
            raise Postponed(f"{self.followed} cannot be fast-forwarded: {cause}") from error
