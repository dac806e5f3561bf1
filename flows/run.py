"""One cycle from the outside: the lock, waking, bad input, the Prefect server, and the ending."""

import contextlib
import functools
import gc
import logging
import threading
import time
import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from flows import state_check, upkeep
from flows.engine.server import Server, server_for_cycle
from flows.stages import steps
from flows.stages.state import Cycle, require_trustworthy
from handoff import Handoff, version_of
from ouroboros.campaign import cleanup, control, lanes
from ouroboros.campaign.checkpoints import Checkpoints
from ouroboros.campaign.stop import Stop, Stopped
from ouroboros.errors import CannotRun
from ouroboros.home import target_home
from ouroboros.ledger import Ledger, checkouts, open_ledger
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.conditions import note_conditions
from ouroboros.ledger.database import kept_open
from ouroboros.ledger.entries import (
    COMPLETE,
    CycleEnded,
    CycleStarted,
    CycleStatus,
    StopAsked,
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
from ouroboros.target.clone import Clone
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
        return _Run(clone, ledger, settings, only, stop, repairs).through()


class _Run:
    def __init__(
        self,
        clone: Clone,
        ledger: Ledger,
        settings: Settings,
        only: Unit | None,
        stop: Stop,
        repairs: Sequence[str],
    ) -> None:
        self.clone, self.settings, self.only = clone, settings, only
        self.stop, self.repairs, self.started = stop, repairs, time.monotonic()
        self.last = account.close_last(ledger)
        self.ledger = ledger.within(1 + (self.last.cycle or 0) if self.last else 1)
        self.ledger.append(CycleStarted(only=str(only) if only else None))
        self.checkpoints = Checkpoints(self.ledger)
        self.cycle: Cycle | None = None
        self.report: Report | None = None
        self._title = ""
        """Of its run, once it has one in Prefect."""
        self._ending = threading.Lock()

    def through(self) -> Report:
        with contextlib.ExitStack() as stack:
            try:
                self.stop.supervise(self._wake)
                self.stop.check()
                server = stack.enter_context(server_for_cycle())
                stack.callback(self._after, server)
                self.stop.supervise(functools.partial(self._work, server), self.checkpoints.tick)
                if self.report is None:
                    fix = "See its state in the Prefect UI."
                    raise CannotRun("Prefect did not run the cycle.", fix)
            except Stopped:
                self._put_in_order()
                report = self._end(CycleStatus.STOPPED, f"it was told to stop by {self.stop.by}")
                self._clear_up()
                return report
            except Exception as error:
                with contextlib.suppress(CannotRun):  # the ledger may be what failed
                    self._end(*_diagnosis(error))
                raise
            return self.report

    def _wake(self) -> None:
        state_check.check_state(self.clone, self.settings, self.ledger, self.last, self.repairs)

    def _after(self, server: Server) -> None:
        """After a stop, the notices and the backup wait for the next cycle, or for `serve`."""
        if self.stop.asked:
            server.hurry.set()
        else:
            upkeep.after_cycle(server, self.ledger, self.settings)

    def _work(self, server: Server) -> None:
        """Bad input is found, and the suite is run, while the server starts."""
        self.checkpoints.mark("fetch")
        cycle = self.cycle = self._open()
        release, version = cycle.handoff.release, Version(base=cycle.base)
        if release and release.base == cycle.base:
            version = version_of(self.clone, release)
        lanes.require_lanes(self.settings, cycle.target.sources(version))
        if self.only:
            steps.require_unit(cycle.target, version, self.only)
        if release is None:  # later, people's commits must not wait for a linter
            from forge.taste.linters import check_linters

            check_linters(cycle.target, version)
        cycle.reach("baseline")
        # Live may be what a changed environment has broken, and that must not abort the cycle.
        sound = version if cycle.handoff.passes_suite else Version(base=cycle.base)
        suite = baseline_of(cycle.target, cycle.ledger, sound).seconds
        cycle.set_aside(SUITE_RUNS * suite + SLACK * (self.settings.cycle.budget or 0) + REPORT_S)
        log.info("Starting Prefect")
        from flows.cycle import cycle as flow
        from flows.engine import runs
        from flows.stages.sweep import Sweep

        gc.freeze()  # so that no collection looks through Prefect's modules again
        server.wait_until_ready(self.stop.check)
        self.stop.check()
        sweep = Sweep(cycle, self._end)
        self._title = sweep.title
        runs.run_cycle_flow(flow, sweep.title, self.ledger.target, self.stop, sweep=sweep)

    def _open(self) -> Cycle:
        import crucible  # it takes a second, which a cycle under a stop need not spend

        clone, settings = self.clone, self.settings
        ledger = replace(self.ledger, guard=functools.partial(require_trustworthy, self.stop))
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
        deadline = self.started + settings.cycle.budget if settings.cycle.budget else None
        return Cycle(target, ledger, base, self.stop, self.only, deadline, self.checkpoints.mark)

    def _put_in_order(self) -> None:
        """After a stop. A switch that passed its commit point is finished, and nothing is begun."""
        if self.cycle is None:
            return
        try:
            with self.ledger.lock("switch"):  # once it is free, no intent can follow
                began = self.ledger.last(Switching, cycle=self.ledger.cycle)
            if began:
                Handoff.of(self.cycle.target, self.ledger).reconcile()
        except Exception as error:  # the stop must be acknowledged all the same
            log.warning("The next cycle has to put this in order: %s", redact(repr(error)))

    def _clear_up(self) -> None:
        """What work that was left behind would have done, had it wound up."""
        if not self.stop.left_behind:
            return
        cleanup.clear_own(target_home(self.clone.repo))
        try:
            if self._title:
                from flows.engine import runs

                runs.end_leftovers(self.ledger.target, self._title)
        except Exception as error:
            log.warning("Prefect still shows the run as under way: %s", redact(repr(error)))

    def _end(self, status: CycleStatus, reason: str, fix: str = "") -> Report:
        """Only the first ending counts."""
        with self._ending:
            if self.report is None:
                self.stop.read_orders()
                if self.stop.asked:
                    self.ledger.append(StopAsked(asked=self.stop.asked, by=self.stop.by))
                cycle, complete = self.cycle, status in COMPLETE
                ending = CycleEnded(
                    status=status,
                    reason=redact(reason),
                    seconds=time.monotonic() - self.started,
                    waiting=tuple(cycle.ready if cycle else ()),
                    step="" if complete else self.checkpoints.step,
                    fix=redact(fix),
                    idle=status == CycleStatus.UNCHANGED and bool(cycle and cycle.idle),
                )
                ideas, patience = cycle.ideas if cycle else (), self.settings.cycle.idle_cycles
                self.report = account.close(self.ledger, ending, patience, ideas)
            return self.report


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
