"""The Handoff's facade: what is live, what waits, what the base is, and the moves between.

Other packages come through here, so that they never piece a campaign's state together themselves.
"""

import contextlib
import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from handoff.day_gates import gates
from handoff.day_gates.facts import GateFacts
from handoff.delivery.deliver import Delivery
from handoff.history import base, people
from handoff.history.settings import settings_of
from handoff.moves import manual, measurements, post_switch, promotion, recheck, state
from handoff.moves.advance import Judge, advance, is_held_back
from handoff.moves.drill import drill_by_hand
from handoff.releases import branch, notes, ownership, undo
from handoff.releases.health import Staging
from handoff.releases.live import Live
from handoff.releases.sleep import Check, carry_on
from handoff.service.factory import Targets, live_of
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger, open_ledger, queries
from ouroboros.ledger.commits import Lost, restore_commits
from ouroboros.ledger.entries import Drilled, GateResult, Switched
from ouroboros.records import Parity
from ouroboros.records.release import BY_HAND, Release
from ouroboros.settings import Settings
from ouroboros.target import Target
from ouroboros.target.clone import Clone

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Handoff:
    repo: Path
    settings: Settings
    ledger: Ledger
    check: Check = carry_on
    opened: Target | None = None
    """A cycle's own target. Outside a cycle, one is opened only if a move needs it."""

    @classmethod
    def open(cls, repo: Path, config: Path | None = None, *, fetch: bool = False) -> Self:
        """With the repository's campaign, and the settings that are on people's branch."""
        ledger = open_ledger(repo)  # first, as it finds out where in the home the target is
        clone = Targets(repo, Settings()).clone
        return cls(repo, settings_of(clone, ledger, config, fetch=fetch), ledger)

    @classmethod
    def of(cls, target: Target, ledger: Ledger, check: Check = carry_on) -> Self:
        return cls(target.repo, target.settings, ledger, check, target)

    @property
    def clone(self) -> Clone:
        return self._targets.clone

    # What is live

    @property
    def release(self) -> Release | None:
        return queries.live(self.ledger)

    @property
    def slot(self) -> str | None:
        switched = self.ledger.last(Switched)
        return switched.slot if switched else None

    @property
    def unconfirmed(self) -> list[str]:
        """Live's rewrites that today's judge has yet to pass in today's environment."""
        return queries.unconfirmed(self.ledger)

    @property
    def passes_suite(self) -> bool:
        """Whether live is known to, in today's environment."""
        checked = (release := self.release) and queries.suite_on(self.ledger, release)
        return bool(checked and checked.parity.holds)

    @property
    def is_published(self) -> bool:
        """Whether `ouroboros/live` is at live's commit, or nothing is live."""
        return (release := self.release) is None or branch.tip(self.clone) == release.commit

    def health(self) -> state.Health:
        return state.live_health(self.repo, self.settings, self.ledger)

    # What waits

    @property
    def waiting(self) -> list[str]:
        """Rewrites that are verified against live, and not yet promoted."""
        return sorted(GateFacts(self.ledger).waiting)

    @property
    def day(self) -> int:
        return queries.today(self.ledger, self.settings)

    def gates(self, *, due_only: bool = False) -> list[GateResult]:
        """As the ledger shows them. Nothing is measured."""
        return gates.evaluate(self.ledger, self.settings, due_only=due_only)

    @property
    def is_blocked(self) -> bool:
        return any(gate.blocks for gate in self.gates(due_only=True))

    def pull_requests(self) -> list[state.OpenPullRequest]:
        return state.open_pull_requests(self.settings, self.ledger)

    # What the base is

    @property
    def base_branch(self) -> str:
        return base.base_branch(self.clone, self.ledger, self.settings)

    def fetch_base(self) -> str:
        """The commit that people's branch is at, brought into our clone."""
        branch.require_room(self.clone)
        return base.fetch_base(self.clone, self.base_branch)

    def next_base(self) -> str:
        """The base to work on: people's newest commit, unless that one was rolled back."""
        with contextlib.suppress(Lost):  # advancing does without
            restore_commits(self.ledger, self.clone)
        commit = self.fetch_base()
        people.note_commits(self.clone, self.ledger, commit)
        if (release := self.release) and self.is_held_back(commit):
            log.warning(
                "%s was rolled back, and waits until %s moves.", commit[:10], self.base_branch
            )
            return release.base
        return commit

    def is_held_back(self, commit: str) -> bool:
        return is_held_back(self.ledger, commit)

    def require_own_branch(self) -> None:
        """Refuse a repository whose `ouroboros/live` is another campaign's."""
        ownership.require_known(self.clone, self.ledger)

    def begin(self) -> None:
        """Record day 0 and fix the branch, unless that was done."""
        base.fix_branch(self.clone, self.ledger, self.base_branch)

    # The moves of a cycle

    def reconcile(self, *, before_advancing: bool = False) -> None:
        try:
            self.live.reconcile()
        except Lost as error:
            if not before_advancing:
                raise
            log.warning("%s Its rewrites are carried to the new base.", error.cause)

    def advance(self, commit: str, judge: Judge) -> Release:
        return advance(self._target, self.live, commit, judge)

    def finish_watch(self) -> str | None:
        """This and the next two return why live went back, if it did."""
        return post_switch.finish_watch(self._target, self.live)

    def see_through(self) -> str | None:
        return post_switch.see_through(self._target, self.live)

    def judge_again(self, judge: recheck.Rejudge, has_time: Callable[[], bool]) -> str | None:
        return recheck.judge_again(self.live, judge, self._suite, has_time)

    def take_out_declined(self) -> None:
        undo.take_out_declined(self.live, self._suite)

    def check_gates(self, waiting: Sequence[str] = ()) -> list[GateResult]:
        """The gates that are due, on the record, once what they lack has been measured."""
        return measurements.check_gates(self._target, self.live, waiting)

    def measure(self) -> None:
        measurements.measured(self._target, self.live)

    def promote(self, release: Release, ids: Sequence[str]) -> Release:
        return promotion.promote(self._target, self.live, release, ids)

    @property
    def delivery(self) -> Delivery:
        return Delivery(self.live, self.settings, self._suite)

    @contextlib.contextmanager
    def noting(self) -> Iterator[Self]:
        """However it ends, each switch gets its note. That is an account, so no stop bars it."""
        try:
            yield self
        finally:
            with contextlib.suppress(CannotRun):  # the next waking writes it
                notes.write_notes(replace(self.ledger, guard=None), self.settings)

    # The moves that a person orders

    def take_back(self, rewrite: str | None, reason: str = BY_HAND) -> tuple[Release, Release]:
        """Revert one rewrite, or with None roll back. Returns what was live, and what is."""
        return manual.undo(self.repo, self.settings, self.ledger, rewrite, reason)

    def deliver(self) -> str | None:
        """Returns why it has to wait, if it does."""
        if self.is_blocked:
            return "a gate fails"
        return manual.deliver(self.repo, self.settings, self.ledger, self.check)

    def drill(self) -> Drilled:
        return drill_by_hand(self.repo, self.settings, self.check)

    def put_base_live(self) -> None:
        """If nothing is live, so that a service can start before the first cycle."""
        manual.first_release(self._targets, self.ledger)

    def start_over(self) -> list[str]:
        """Give up the campaign that left `ouroboros/live`. Returns its commits."""
        return ownership.give_up(self.clone, self.ledger)

    @functools.cached_property
    def live(self) -> Live:
        if self.opened:
            return live_of(self.opened, self.ledger, self.check)
        return replace(self._targets.live(self.ledger), check=self.check)

    @functools.cached_property
    def _targets(self) -> Targets:
        return Targets(self.repo, self.settings)

    @property
    def _target(self) -> Target:
        return self.opened or self._targets.at(manual.require_live(self.live).base)

    def _suite(self, release: Release) -> Parity:
        with Staging(self._target, self.live) as staging:
            return staging.check(release)
