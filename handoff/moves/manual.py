"""Work outside a cycle. Taking back works even when the target's environment is broken."""

import functools
import logging
from dataclasses import replace
from pathlib import Path

from handoff.delivery.deliver import Delivery
from handoff.history.base import base_branch, fetch_base, fix_branch
from handoff.moves.advance import advance
from handoff.releases import branch, ownership
from handoff.releases.health import Staging
from handoff.releases.live import Live, Overtaken
from handoff.releases.notes import write_notes
from handoff.releases.sleep import Check
from handoff.releases.undo import revert, roll_back, take_out_declined
from handoff.service.factory import Targets
from ouroboros.campaign.cleanup import heal_clone
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger, backups, checkouts, queries
from ouroboros.ledger.handoffs import Declined, Delivered
from ouroboros.ledger.recovery import record_order
from ouroboros.locks import Busy
from ouroboros.records import Parity
from ouroboros.records.release import BY_HAND, Release
from ouroboros.settings import Settings
from ouroboros.target import open_clone

log = logging.getLogger(__name__)


def undo(
    repo: Path, settings: Settings, ledger: Ledger, rewrite: str | None, reason: str = BY_HAND
) -> tuple[Release, Release]:
    """Revert one rewrite, or with None roll back. Returns what was live, and what is."""
    live, delivery = _opened(Targets(repo, settings), ledger)
    heal_clone(live.clone, queries.live(ledger))
    replace(live, front=None).reconcile()  # a broken front may be the very reason to go back
    old = require_live(live)
    ours = ledger.subjects(Delivered) - queries.taken_back(ledger)
    try:
        if rewrite is None:
            new = roll_back(live, old, reason)
        elif rewrite not in old.ids and rewrite in ours and settings.delivery.mode == "merge":
            new = old  # it is part of the base by now, so live follows the revert commit
            record_order(ledger, Declined(candidate=rewrite, reason=reason))
        else:
            new = revert(live, old, rewrite, delivery.suite, reason).release
    except Overtaken:
        fix = "See `ouroboros status`, and try again."
        raise CannotRun("A cycle switched live in the meantime.", fix) from None
    delivery.retract()
    write_notes(ledger, settings)
    try:
        backups.back_up_daily(ledger.engine, settings.backup, again=True)
    except CannotRun as error:
        log.warning("No backup was taken. %s", error.cause)
    return old, new


def deliver(repo: Path, settings: Settings, ledger: Ledger, check: Check) -> str | None:
    """What a cycle does about delivery. Returns why it has to wait, if it does."""
    live, delivery = _opened(Targets(repo, settings), ledger, check)
    require_live(live)
    live.reconcile()
    delivery.hear()
    try:
        take_out_declined(live, delivery.suite)
        return delivery.retract() or delivery.offer()
    except Overtaken:
        return "a cycle switched live in the meantime"
    finally:
        write_notes(replace(ledger, guard=None), settings)


def first_release(targets: Targets, ledger: Ledger) -> None:
    """Put the base live if nothing is, so that a service can start before the first cycle."""
    live = replace(targets.live(ledger), front=None)
    if live.release is not None:
        return
    try:
        with ledger.lock("cycle", wait=False):
            clone = open_clone(targets.repo)
            branch.require_room(clone)
            ownership.require_known(clone, ledger)
            followed = base_branch(clone, ledger, targets.settings)
            target = targets.at(base := fetch_base(clone, followed))
            checkouts.note(ledger, targets.repo)
            fix_branch(clone, ledger, followed)
            advance(target, live, base, judge=None)
    except Busy:
        raise CannotRun("The first cycle is under way.", "Try again in a moment.") from None


def require_live(live: Live) -> Release:
    if (release := live.release) is None:
        cause = f"Nothing is live yet for {live.clone.repo}."
        raise CannotRun(cause, "Start with `ouroboros run`.")
    return release


def _opened(targets: Targets, ledger: Ledger, check: Check | None = None) -> tuple[Live, Delivery]:
    live = targets.live(ledger)
    live = replace(live, check=check) if check else live
    return live, Delivery(live, targets.settings, functools.partial(_suite, targets, live))


def _suite(targets: Targets, live: Live, release: Release) -> Parity:
    with Staging(targets.at(release.base), live) as staging:
        return staging.check(release)
