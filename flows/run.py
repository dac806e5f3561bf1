"""One cycle from the outside: the lock, waking, bad input, the Prefect server, and the ending."""

import contextlib
import functools
import gc
import logging
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from flows import state_check, upkeep
from flows.engine.server import Server, server_for_cycle
from flows.stages import steps
from flows.stages.state import Cycle
from handoff import Handoff, version_of
from ouroboros.campaign import cleanup, control, lanes
from ouroboros.campaign.stop import Stop, Stopped
from ouroboros.errors import CannotRun
from ouroboros.home import target_home
from ouroboros.ledger import checkouts, open_ledger
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.conditions import note_conditions
from ouroboros.ledger.database import kept_open
from ouroboros.ledger.entries import (
    CycleStarted,
    CycleStatus,
    Switched,
    Switching,
)
from ouroboros.locks import Busy, folder_locked
from ouroboros.records import Unit, Version
from ouroboros.redact import redact
from ouroboros.report import account
from ouroboros.report.cycle import Report, report_while_stopped
from ouroboros.settings import Settings
from ouroboros.target import open_clone, open_target
from ouroboros.target.git import git_path, has_uncommitted_changes

log = logging.getLogger(__name__)

# What a budget keeps for the promotion: the suite on the release and on the live slot, with half a
# run to spare; a share for turns that overrun and for commits; and the report.
SUITE_RUNS, SLACK, REPORT_S = 2.5, 0.05, 5


class AlreadyRunning(CannotRun):
    pass


def run_cycle(repo: Path, settings: Settings, only: Unit | None = None) -> Report:
    repairs = cleanup.clear_abandoned(target_home(repo))  # first, as it may have filled the disk
    ledger = open_ledger(repo)
    with contextlib.ExitStack() as stack:
        ledger = replace(ledger, engine=stack.enter_context(kept_open(ledger.engine)))
        clone, stop = open_clone(repo), Stop(ledger)
        if order := control.standing_stop(ledger):
            return report_while_stopped(ledger, order)
        stack.enter_context(stop.listening())
        try:
            stack.enter_context(ledger.lock("cycle", wait=False))
            # Worktrees share `ouroboros/live`, and may be run from different homes.
            stack.enter_context(folder_locked(git_path(repo, "refs")))
        except Busy:
            fix = "Wait for it to end, or end it with `ouroboros stop`."
            raise AlreadyRunning(f"A cycle is already running on {repo}.", fix) from None
        Handoff(repo, settings, ledger).require_own_branch()  # while an import is still possible
        checkouts.note(ledger, repo)
        last = account.close_last(ledger)
        ledger = ledger.within(1 + (last.cycle or 0) if last else 1)
        ledger.append(CycleStarted(only=str(only) if only else None))
        wake = functools.partial(state_check.check_state, clone, settings, ledger, last, repairs)
        return _through(Cycle(clone, settings, ledger, stop, only), wake)


def _through(cycle: Cycle, wake: Callable[[], None]) -> Report:
    with contextlib.ExitStack() as stack:
        try:
            cycle.stop.supervise(wake)
            cycle.stop.check()
            server = stack.enter_context(server_for_cycle())
            stack.callback(_after, cycle, server)
            cycle.stop.supervise(functools.partial(_work, cycle, server), cycle.checkpoints.tick)
            if cycle.report is None:
                fix = "See its state in the Prefect UI."
                raise CannotRun("Prefect did not run the cycle.", fix)
        except Stopped:
            _put_in_order(cycle)
            report = cycle.end(CycleStatus.STOPPED, f"it was told to stop by {cycle.stop.by}")
            _clear_up(cycle)
            return report
        except Exception as error:
            with contextlib.suppress(CannotRun):  # the ledger may be what failed
                cycle.end(*_diagnosis(error))
            raise
        return cycle.report


def _after(cycle: Cycle, server: Server) -> None:
    """After a stop, the notices and the backup wait for the next cycle, or for `serve`."""
    if cycle.stop.asked:
        server.hurry.set()
    else:
        upkeep.after_cycle(server, cycle.unguarded_ledger, cycle.settings)


def _work(cycle: Cycle, server: Server) -> None:
    """Bad input is found, and the suite is run, while the server starts."""
    cycle.checkpoints.mark("fetch")
    _open(cycle)
    release, version = cycle.handoff.release, Version(base=cycle.base)
    if release and release.base == cycle.base:
        version = version_of(cycle.clone, release)
    lanes.require_lanes(cycle.settings, cycle.target.sources(version))
    if cycle.only:
        steps.require_unit(cycle.target, version, cycle.only)
    if release is None:  # later, people's commits must not wait for a linter
        from forge.taste.linters import check_linters

        check_linters(cycle.target, version)
    cycle.reach("baseline")
    # Live may be what a changed environment has broken, and that must not abort the cycle.
    sound = version if cycle.handoff.passes_suite else Version(base=cycle.base)
    suite = baseline_of(cycle.target, cycle.ledger, sound).seconds
    cycle.set_aside(SUITE_RUNS * suite + SLACK * (cycle.settings.cycle.budget or 0) + REPORT_S)
    log.info("Starting Prefect")
    from flows.cycle import cycle_flow
    from flows.engine import runs

    gc.freeze()  # so that no collection looks through Prefect's modules again
    server.wait_until_ready(cycle.stop.check)
    cycle.stop.check()
    cycle.has_run = True
    runs.run_cycle_flow(cycle_flow, cycle.title, cycle.ledger.target, cycle.stop, cycle=cycle)


def _open(cycle: Cycle) -> None:
    import crucible  # it takes a second, which a cycle under a stop need not spend

    cycle.guard_ledger()
    clone, settings, ledger = cycle.clone, cycle.settings, cycle.ledger
    handoff = Handoff(clone.repo, settings, ledger)
    base = handoff.next_base()
    if has_uncommitted_changes(clone.repo):
        log.warning(
            "Uncommitted changes are left alone: the cycle works on %s.", handoff.base_branch
        )
    releases = (s.release for s in (ledger.first(Switched), *ledger.all(Switched, last=2)) if s)
    cleanup.prune_refs(clone, {base, *(release.commit for release in releases)})
    target = open_target(clone, base, settings)
    cleanup.prune_environments(target.home, target.environment.installed_from)
    note_conditions(ledger, crucible.fingerprint(), target.environment.fingerprint)
    handoff.begin()
    cycle.target, cycle.base = target, base


def _put_in_order(cycle: Cycle) -> None:
    """After a stop. A switch that passed its commit point is finished, and nothing is begun."""
    if not cycle.is_open:
        return
    ledger = cycle.unguarded_ledger
    try:
        with ledger.lock("switch"):  # once it is free, no intent can follow
            began = ledger.last(Switching, cycle=ledger.cycle)
        if began:
            Handoff.of(cycle.target, ledger).reconcile()
    except Exception as error:  # the stop must be acknowledged all the same
        log.warning("The next cycle has to put this in order: %s", redact(repr(error)))


def _clear_up(cycle: Cycle) -> None:
    """What work that was left behind would have done, had it wound up."""
    if not cycle.stop.left_behind:
        return
    cleanup.clear_own(target_home(cycle.clone.repo))
    try:
        if cycle.has_run:
            from flows.engine import runs

            runs.end_leftovers(cycle.ledger.target, cycle.title)
    except Exception as error:
        log.warning("Prefect still shows the run as under way: %s", redact(repr(error)))


def _diagnosis(error: Exception) -> tuple[CycleStatus, str, str]:
    """The status, the cause and the correction."""
    if isinstance(error, CannotRun):
        return CycleStatus.ABORTED, error.cause, error.fix
    if isinstance(error, OSError):
        return (
            CycleStatus.ABORTED,
            str(error),
            "Put that right, and run again: finished work is kept.",
        )
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}"
    fix = "It is a fault in Ouroboros: please report it. The next cycle resumes from the ledger."
    return CycleStatus.CRASHED, f"{redact(repr(error), 400)} at {place}", fix
