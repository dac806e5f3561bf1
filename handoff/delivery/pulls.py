"""Delivery as pull requests: one at a time, and never over what a person has done to it."""

import logging
from dataclasses import dataclass

from handoff.delivery import description
from handoff.delivery.batch import Batches
from handoff.delivery.hosting import Hosting, Postponed, Pull
from handoff.delivery.outcomes import is_ancestor
from handoff.releases.sleep import Check
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.handoffs import Declined, PullRequestChanged, PullState
from ouroboros.records.release import Release
from ouroboros.target.clone import Clone
from ouroboros.target.git import GitFailed, git

log = logging.getLogger(__name__)

PREFIX = "ouroboros/simplify-"
UNDECIDED = (PullState.OPENING, PullState.OPEN)


@dataclass(frozen=True)
class Pulls:
    clone: Clone
    ledger: Ledger
    site: Hosting
    base_branch: str
    check: Check

    def hear(self) -> Pull | None:
        """Record what people have done with our pull request. Returns it if it is still open."""
        last = self.ledger.last(PullRequestChanged)
        if last is None or last.state not in UNDECIDED:
            return None
        if last.number:
            pull = self.site.pull(last.number)
        elif pull := self.site.pull_from(last.branch):
            last = self._record(last, state=PullState.OPEN, number=pull.number, url=pull.url)
        else:
            return None
        if pull and pull.open:
            return pull
        if pull and pull.merged:
            self._record(last, state=PullState.MERGED, merge_commit=pull.merge_commit)
        elif pull and description.is_withdrawn(pull.body):
            self._record(last, state=PullState.WITHDRAWN)
        else:
            log.info("%s was closed, so its rewrites are not offered again", last.url)
            declined = self._declined(last.rewrites, last.number)
            self.ledger.append(last.but(state=PullState.CLOSED), *declined)
        return None

    def offer(self, live: Release, batches: Batches) -> None:
        limits = self.site.settings
        batch = batches.first(live, limits.max_rewrites, limits.max_lines)
        pull = self.hear()
        if self._is_declined(batch):
            raise Postponed("what was declined has yet to leave live")
        last = self.ledger.last(PullRequestChanged)
        if not batch.rewrites or (pull and last and {*last.rewrites} - {*batch.ids}):
            batches.require_in_bounds(batch, live)  # and leave what is under review as it is
        if pull:
            self._update(pull, batch, live, batches)
        elif batch.rewrites:
            self._open(batch, live, batches)

    def retract(self, live: Release, batches: Batches) -> None:
        """Take out of the open pull request what was taken back, and add nothing."""
        last = self.ledger.last(PullRequestChanged)
        gone = {*last.rewrites} & queries.taken_back(self.ledger) if last else set()
        if last and gone - {*last.warned} and (pull := self.hear()):
            kept = next((n for n, id in enumerate(live.ids) if id not in last.rewrites), None)
            batch = batches.first(live, len(live.ids) if kept is None else kept)
            self._update(pull, batch, live, batches)

    def _open(self, batch: Release, live: Release, batches: Batches) -> None:
        for merged in self.ledger.all(PullRequestChanged, outcome=PullState.MERGED):
            if {*merged.rewrites} & {*batch.ids}:
                raise Postponed(f"{merged.url} is merged, and the base does not have it yet")
        self._hear_of_others(batch)
        self._require_base(batch)
        batches.require_sound(batch, live)
        last = self.ledger.last(PullRequestChanged)
        if last is None or last.state != PullState.OPENING:
            name = f"{PREFIX}{batch.commit[:10]}"
            if self.ledger.last(PullRequestChanged, subject=name):  # offered and withdrawn before
                name += f"-{last.serial if last else 0}"
            last = PullRequestChanged(
                state=PullState.OPENING, branch=name, head="", base=batch.base, rewrites=batch.ids
            )
        if not (pushed := self._push(last, batch)):
            raise Postponed(f"someone has pushed to {last.branch}: open it or delete it")
        title = description.title(self.ledger, batch.ids)
        body = description.description(self.ledger, batch, live)
        self.ledger.append(pushed)
        pull = self.site.open_pull(last.branch, self.base_branch, title, body)
        self._record(pushed, state=PullState.OPEN, number=pull.number, url=pull.url)
        log.info("Opened %s", pull.url)

    def _update(self, pull: Pull, batch: Release, live: Release, batches: Batches) -> None:
        last = self.ledger.last(PullRequestChanged)
        assert last is not None
        if not last.taken_over and (batch.commit != last.head or last.pushing):
            if not batch.rewrites and self._is_untouched(last, self._head_of(last.branch)):
                body = description.within(pull.body, description.WITHDRAWN)
                self.site.edit_pull(pull.number, body=body, state="closed")
                self._record(last, state=PullState.WITHDRAWN)
                log.info("Withdrew %s", pull.url)
                return
            if batch.rewrites:
                self._require_base(batch)
                batches.require_sound(batch, live)
            if batch.rewrites and (pushed := self._push(last, batch)):
                self._describe(pull, last, batch, live)
                self.ledger.append(pushed)
                log.info("Updated %s", pull.url)
                return
            log.info("Someone has pushed to %s, so it is theirs now", pull.url)
            last = self._record(last, taken_over=True, pushing="")
        if last.taken_over:
            self._warn(last)

    def _describe(self, pull: Pull, was: PullRequestChanged, batch: Release, live: Release) -> None:
        ours = description.description(self.ledger, batch, live)
        changes = {"body": description.within(pull.body, ours)}
        if pull.title == description.title(self.ledger, was.rewrites):
            changes["title"] = description.title(self.ledger, batch.ids)
        self.site.edit_pull(pull.number, **changes)

    def _warn(self, last: PullRequestChanged) -> None:
        if gone := sorted({*last.rewrites} & queries.taken_back(self.ledger) - {*last.warned}):
            self.site.comment(last.number, description.warning(self.ledger, gone))
            self._record(last, warned=(*last.warned, *gone))

    def _push(self, last: PullRequestChanged, batch: Release) -> PullRequestChanged | None:
        """None if the branch holds anything but what we put there."""
        found, ref = self._head_of(last.branch), f"refs/heads/{last.branch}"
        if not self._is_untouched(last, found):
            return None
        self._record(last, head=found, pushing=batch.commit)
        # The lease fails if someone pushes between our look and our push.
        self._git("push", f"--force-with-lease={ref}:{found}", refs=f"{batch.commit}:{ref}")
        return last.but(head=batch.commit, pushing="", base=batch.base, rewrites=batch.ids)

    def _is_untouched(self, last: PullRequestChanged, found: str) -> bool:
        if not found:
            return last.state == PullState.OPENING
        return found in (last.head, last.pushing) or (
            not last.head and last.branch.removeprefix(PREFIX).startswith(found[:10])
        )

    def _hear_of_others(self, batch: Release) -> None:
        """Those of ours that the ledger does not have as open: reopened, or from a lost ledger."""
        known = {each.number for each in self.ledger.all(PullRequestChanged)}
        # A busy repository has thousands, and those before our last were read when it was opened.
        found = (*self.site.pulls("open"), *self.site.pulls("all", max(known, default=0)))
        for pull in (p for p in found if p.branch.startswith(PREFIX)):
            if pull.open:
                raise Postponed(f"{pull.url} is still open")
            refused = {*description.listed(pull.body)} & {*batch.ids}
            if refused and not pull.merged and pull.number not in known:
                self.ledger.append(*self._declined(tuple(sorted(refused)), pull.number))
        if self._is_declined(batch):
            raise Postponed("what was declined has yet to leave live")

    def _require_base(self, batch: Release) -> None:
        """Or the pull request would publish commits that people have not pushed."""
        self._git("fetch", "--no-tags", refs=f"+refs/heads/{self.base_branch}:refs/site/base")
        if not is_ancestor(self.clone, batch.base, "refs/site/base"):
            where = f"{self.base_branch} on {self.site.settings.url}"
            raise Postponed(f"live's base, {batch.base[:10]}, has not been pushed to {where}")

    def _is_declined(self, batch: Release) -> bool:
        return bool(self.ledger.subjects(Declined) & {*batch.ids})

    def _declined(self, ids: tuple[str, ...], number: int) -> list[Declined]:
        merged, why = queries.merged(self.ledger), f"pull request {number} was closed"
        return [Declined(candidate=each, reason=why) for each in ids if each not in merged]

    def _head_of(self, branch: str) -> str:
        ref = f"refs/heads/{branch}"
        rows = map(str.split, self._git("ls-remote", refs=ref).splitlines())
        return next((commit for commit, name in rows if name == ref), "")

    def _git(self, command: str, *options: str, refs: str) -> str:
        env = self.site.git_environment()
        self.check()
        try:
            return git(self.clone.path, command, *options, "--", self.site.git_url, refs, env=env)
        except GitFailed as error:
            self.check()
            raise Postponed(self.site.cleared(error.cause)) from None

    def _record(self, last: PullRequestChanged, **changes: object) -> PullRequestChanged:
        self.ledger.append(changed := last.but(**changes))
        return changed
