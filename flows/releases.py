"""The tasks that move live: advancing the base, and promoting rewrites."""

import functools

import crucible
from flows import runs, steps
from flows.state import Cycle, Incumbent
from handoff.advance import advance
from handoff.health import check_live
from handoff.promotion import promote
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.entries import Status
from ouroboros.records import Judgement, Parity, Version


def bring_up_to_date(cycle: Cycle) -> str | None:
    """Bring live up to people's branch. Returns why live was rolled back, if it was."""
    target, live = cycle.target, cycle.live
    runs.task("reconcile", live.reconcile)
    release = live.release
    if release is None or release.base != cycle.base:
        judge = functools.partial(_judge_carried, cycle)
        runs.task("advance the base", advance, target, live, cycle.base, judge)
    return runs.task("check live", check_live, target, live)


def promote_ready(cycle: Cycle, incumbent: Incumbent) -> tuple[Status, str]:
    """Put the verified rewrites live. The gates have been passed."""
    target, live, release = cycle.target, cycle.live, incumbent.release
    if not cycle.ready:
        return Status.UNCHANGED, ""
    new = runs.task("promote", promote, target, live, release, cycle.ready)
    if new == release:
        return Status.UNCHANGED, ""
    if trouble := runs.task("check live", check_live, target, live):
        return Status.ROLLED_BACK, trouble
    runs.task("write the spec", steps.write_spec, cycle, new, incumbent.baseline)
    return Status.PROMOTED, ""


def _judge_carried(
    cycle: Cycle, base: Version, carried: Version, tests: Parity | None
) -> Judgement:
    """With no deadline: a short budget must not cost the rewrites that are already live."""
    baseline = baseline_of(cycle.target, cycle.ledger, base)
    return crucible.judge(cycle.target, base, carried, baseline, tests=tests)
