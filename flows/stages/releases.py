"""The tasks that move live, and that bring its rewrites to people."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import replace

import crucible
from flows.engine import runs
from flows.stages import steps
from flows.stages.state import Cycle, Incumbent
from handoff.delivery.deliver import Delivery
from handoff.moves.advance import advance, is_held_back
from handoff.moves.aftercare import finish_watch, see_through
from handoff.moves.promotion import Unproven, promote
from handoff.moves.recheck import judge_again
from handoff.releases.health import Staging
from handoff.releases.live import Live
from handoff.releases.notes import write_notes
from handoff.releases.undo import take_out_declined
from handoff.service.opening import live_of
from ouroboros.errors import CannotRun
from ouroboros.ledger import queries
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.entries import Status
from ouroboros.records import Judgement, Parity, Version
from ouroboros.release import Release


def bring_up_to_date(cycle: Cycle) -> str | None:
    """Bring live up to people's branch. Returns why live was rolled back, if it was."""
    target = cycle.target
    with _handing_off(cycle) as (live, delivery):
        runs.task("reconcile", live.reconcile)
        if trouble := finish_watch(target, live):
            return trouble
        delivery.hear()
        release = live.release
        if release is None or release.base != cycle.base:
            if release and is_held_back(cycle.ledger, cycle.base):
                return "the base was rolled back as the cycle began"
            judge = functools.partial(_judge_carried, cycle)
            runs.task("advance the base", advance, target, live, cycle.base, judge)
            if trouble := finish_watch(target, live):
                return trouble
        take_out_declined(live, delivery.suite)
        trouble = runs.task("check live", see_through, target, live)
        if queries.unconfirmed(cycle.ledger):
            refuted = runs.task("judge live again", _judge_again, cycle, live, delivery)
            failed = see_through(target, live)
            trouble = "; ".join(filter(None, (trouble, refuted, failed))) or None
        delivery.retract()
        return trouble


def promote_ready(cycle: Cycle, incumbent: Incumbent) -> tuple[Status, str]:
    """Put the verified rewrites live, and deliver. The gates have been passed."""
    with _handing_off(cycle) as (live, delivery):
        status, reason = _promote(cycle, live, incumbent) if cycle.ready else (Status.UNCHANGED, "")
        if cycle.target.settings.delivery.mode != "branch":
            waits = runs.task("deliver", delivery.offer)
            reason = reason or (f"delivery waits: {waits}" if waits else "")
        return status, reason


def _promote(cycle: Cycle, live: Live, incumbent: Incumbent) -> tuple[Status, str]:
    target, release = cycle.target, incumbent.release
    try:
        new = runs.task("promote", promote, target, live, release, cycle.ready)
    except Unproven as why:
        return Status.BLOCKED, str(why)
    if new == release:
        return Status.UNCHANGED, ""
    if trouble := runs.task("check live", see_through, target, live):
        return Status.ROLLED_BACK, trouble
    runs.task("write the spec", steps.write_spec, cycle, new, incumbent.baseline)
    return Status.PROMOTED, ""


@contextlib.contextmanager
def _handing_off(cycle: Cycle) -> Iterator[tuple[Live, Delivery]]:
    """However it ends, each switch gets its note. That is an account, so no stop bars it."""
    target = cycle.target
    live = live_of(target, cycle.ledger, cycle.stop.check)

    def suite(release: Release) -> Parity:
        with Staging(target, live) as staging:
            return staging.check(release)

    try:
        yield live, Delivery(live, target.settings, suite)
    finally:
        with contextlib.suppress(CannotRun):  # the next waking writes it
            write_notes(replace(cycle.ledger, guard=None), target.settings)


def _judge_carried(
    cycle: Cycle, base: Version, carried: Version, tests: Parity | None
) -> Judgement:
    """With no deadline: a short budget must not cost the rewrites that are already live."""
    baseline = baseline_of(cycle.target, cycle.ledger, base)
    return crucible.judge(cycle.target, base, carried, baseline, tests=tests)


def _judge_again(cycle: Cycle, live: Live, delivery: Delivery) -> str | None:
    judge = functools.partial(crucible.judge, cycle.target, deadline=cycle.deadline)
    return judge_again(live, judge, delivery.suite, lambda: cycle.seconds_left > 0)
