"""Judging a round's proved rewrites together, so that they share one start of the hosts.

Each has a proof of its own, and the quick pass only watches over the prover. If anything stands
against a batch, nothing is concluded from it, and its rewrites are judged one by one.
"""

import contextvars
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from crucible import judge_together
from flows.stages.state import Cycle
from handoff import Patch, stacked
from ouroboros.records import Judgement
from ouroboros.records.contest import Candidate

log = logging.getLogger(__name__)

LARGEST = 12  # so that little is lost if a batch fails, or time runs out in it


def judge_ahead(cycle: Cycle, proved: Sequence[Candidate]) -> None:
    """Leaves the verdicts in `cycle.judged_ahead`, for each unit's turn to record."""
    covering = cycle.incumbent.baseline.covering
    fit = [each for each in proved if each.tests and covering.get(str(each.unit))]
    fit = [each for each in fit if each.id not in cycle.judged_ahead]
    if cycle.cluster or len(fit) < 2:
        return
    size = min(LARGEST, max(2, -(-len(fit) // cycle.jobs)))
    fit.sort(key=lambda each: each.unit.path)  # one file's rewrites share imports and tests
    batches = [fit[start : start + size] for start in range(0, len(fit), size)]
    with ThreadPoolExecutor(cycle.jobs) as pool:
        turns = [pool.submit(contextvars.copy_context().run, _judged, cycle, b) for b in batches]
        for turn in turns:
            cycle.judged_ahead.update(turn.result())


def _judged(cycle: Cycle, batch: Sequence[Candidate]) -> dict[str, Judgement]:
    incumbent = cycle.incumbent
    patches = {c.id: Patch({path: cycle.read(path) for path in c.edits}, c.edits) for c in batch}
    challenger, taken = stacked(cycle.clone, incumbent.version, patches)
    members = [each for each in batch if each.id in taken]
    if len(members) < 2 or cycle.seconds_left <= 0:
        return {}
    cycle.stop.check()
    versions = incumbent.version, challenger
    try:
        return judge_together(cycle.target, *versions, members, incumbent.baseline, cycle.deadline)
    except Exception:  # a fault that is one rewrite's will show again in its own verdict
        cycle.stop.check()
        log.debug("A batch of verdicts failed", exc_info=True)
        return {}
