"""Delivery in whichever mode settings choose. What has to wait is recorded, and tried again."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from handoff.delivery.batch import Batches
from handoff.delivery.fast_forward import FastForward
from handoff.delivery.hosting import Hosting, Postponed, not_before
from handoff.delivery.pulls import UNDECIDED, Pulls
from handoff.history.base import base_branch, is_stand_in, split_remote
from handoff.releases.live import Live
from handoff.releases.pending_watch import unwatched
from ouroboros.campaign.lanes import bounds_now
from ouroboros.errors import CannotRun
from ouroboros.ledger import queries
from ouroboros.ledger.entries import Checked, Switched
from ouroboros.ledger.handoffs import PullRequestChanged, Undelivered
from ouroboros.records import Parity
from ouroboros.records.release import Release
from ouroboros.redact import redact
from ouroboros.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Delivery:
    live: Live
    settings: Settings
    suite: Callable[[Release], Parity]

    def hear(self) -> None:
        """Learn what people did with what we delivered."""
        self._quietly(lambda way: way.hear() if isinstance(way, Pulls) else way.catch_up())

    def retract(self) -> str | None:
        """Take back from people what was taken back from live. Returns why that has to wait."""

        def step(way: FastForward | Pulls) -> None:
            if isinstance(way, FastForward):
                way.catch_up()
                way.retract()
            elif release := self.live.release:
                way.retract(release, self._batches())

        return self._quietly(step)

    def offer(self) -> str | None:
        """Returns why it has to wait, if it does. Raises if only a person can put that right."""
        release = self.live.release

        def step(way: FastForward | Pulls) -> None:
            assert release is not None
            if release.rewrites:
                self._require_proven()
            way.offer(release, self._batches())

        idle = release is None or not (release.rewrites or self._is_under_review())
        return None if idle else self._attempt(step)

    def _require_proven(self) -> None:
        ledger = self.live.ledger
        switched = ledger.last(Switched)
        if self.settings.service and unwatched(ledger):
            raise Postponed("live has not passed its watch yet")
        assert switched is not None
        if queries.unconfirmed(ledger):
            raise Postponed(
                "live has yet to be judged again, as the judge or the environment changed"
            )
        if not (checked := queries.suite_on(ledger, switched.release)):
            if switched.move.is_forward:
                raise Postponed("the suite has not run on the live slot yet")
            checked = Checked(commit=switched.release.commit, parity=self.suite(switched.release))
        if not checked.parity.holds:
            raise Postponed("the suite fails on live")

    def _quietly(self, step: Callable[[FastForward | Pulls], object]) -> str | None:
        """Neither people's commits nor a rollback wait for a token or a site."""
        if self.settings.delivery.mode == "pull-request" and not self._is_under_review():
            return None
        try:
            return self._attempt(step)
        except CannotRun as error:
            log.warning("Delivery cannot go on. %s %s", error.cause, error.fix)
            return error.cause

    def _attempt(self, step: Callable[[FastForward | Pulls], object]) -> str | None:
        if self.settings.delivery.mode == "branch":
            return None
        try:
            with self.live.ledger.lock("delivery"), self._way() as way:
                step(way)
        except Postponed as why:
            log.warning("Delivery waits: %s", why)
            return self._waits(str(why), why.not_before)
        except CannotRun as error:
            self._waits(error.cause.rstrip("."))
            raise
        return None

    def _waits(self, why: str, until: float = 0) -> str:
        self.live.ledger.append(Undelivered(reason=redact(why), not_before=until))
        return redact(why)

    @contextlib.contextmanager
    def _way(self) -> Iterator[FastForward | Pulls]:
        clone, ledger, check = self.live.clone, self.live.ledger, self.live.check
        followed = base_branch(clone, ledger, self.settings)
        name = split_remote(clone, followed)[1]
        if not name:
            cause = f"The base `{followed}` is no branch, so nothing can be delivered to it."
            raise CannotRun(cause, 'Name one in settings: base = "main".')
        if self.settings.delivery.mode == "merge":
            if is_stand_in(ledger, self.settings, followed):  # nobody has asked for a push
                raise Postponed(
                    f'there is no branch {name} here; base = "{followed}" would push to it'
                )
            yield FastForward(clone, ledger, followed, check)
        else:
            site = Hosting(self.settings.delivery, check, not_before=not_before(ledger))
            with contextlib.closing(site):
                yield Pulls(clone, ledger, site, name, check)

    def _batches(self) -> Batches:
        ledger = self.live.ledger
        bounds = bounds_now(self.settings, ledger)
        return Batches(self.live.clone, bounds, queries.taken_back(ledger), self.suite)

    def _is_under_review(self) -> bool:
        last = self.live.ledger.last(PullRequestChanged)
        return last is not None and last.state in UNDECIDED
