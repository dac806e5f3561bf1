"""Self mode: who runs the next cycle. This code is always the installed version's.

A generation is blamed for a failure only if the one before it then succeeds at the same thing.
"""

import contextlib
import functools
import logging
import os
import subprocess
from collections.abc import Callable

from prefect import task
from prefect.cache_policies import NO_CACHE

from flows.engine.server import GIVEN_RUN
from flows.serving import generations
from flows.serving.actions import Call
from flows.serving.generations import Admission, Program, Unfit
from flows.serving.jobs import OUROBOROS, Job, JobResult, ServedTarget
from handoff import Handoff
from ouroboros.campaign import control
from ouroboros.campaign.stop import Stop, Stopped
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger
from ouroboros.ledger.commits import restore_commits
from ouroboros.ledger.entries import COMPLETE, CycleEnded, CycleStarted, CycleStatus, Switched
from ouroboros.ledger.serving import Generation, GenerationEvent
from ouroboros.locks import Busy
from ouroboros.records.release import Release
from ouroboros.target import open_clone, open_target

log = logging.getLogger(__name__)

JOB = Job("succession", "The trials of a new generation of Ouroboros.")
GRACE_S = 20

AsFlow = Callable[[Callable[[Call], JobResult]], JobResult]


def run_cycle(served: ServedTarget, as_flow: AsFlow) -> JobResult:
    """One cycle by the newest admitted generation, and then the trials of what it promoted."""
    ledger = served.ledger()
    served.settings()  # no generation is to blame for these
    with ledger.lock("self", wait=False):
        clone = open_clone(served.repo)
        restore_commits(ledger, clone)
        tried = dict[Release, JobResult]()
        _try_heirs(ledger, as_flow, tried)
        *_, elder, ruler = (None, None, *generations.lineage(ledger))
        generations.prune(clone, [each for each in (elder, ruler) if each])
        result, failed = _cycle_by(generations.program_of(clone, ruler), served, ledger)
        if failed and ruler:
            why, previous = result.message, generations.program_of(clone, elder)
            log.warning("Its cycle failed, so %s takes over: %s", previous, why)
            result, failed = _cycle_by(previous, served, ledger)
            if not failed:
                why = f"its cycle failed: {why}"
                tried[ruler] = _reject(served, ledger, ruler, elder, GenerationEvent.DEPOSED, why)
        _try_heirs(ledger, as_flow, tried)
        return next((each for each in tried.values() if not each.good), result)


def _cycle_by(program: Program, served: ServedTarget, ledger: Ledger) -> tuple[JobResult, bool]:
    """How it ended, and whether it failed. Only the ledger is believed."""
    earlier = ledger.last(CycleStarted)
    log.info("The cycle is run by %s", program)
    command = [*OUROBOROS, *served.arguments("job", "cycle"), "--tied"]
    variables = os.environ | program.variables
    variables.pop(GIVEN_RUN, None)  # that run is this process's, and the cycle gets its own
    with subprocess.Popen(
        command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
    ) as process:
        try:
            Stop().wait_while(lambda: process.poll() is None)
        except Stopped:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_S)
            process.kill()
            raise
    started = ledger.first(CycleStarted, after=earlier.serial if earlier else 0)
    ended = ledger.first(CycleEnded, cycle=started.cycle) if started else None
    if ended is None and ledger.is_locked("cycle"):
        raise Busy  # someone began one by hand
    if started and program.release:
        ledger.within(started.cycle or 0).append(
            Generation(release=program.release, turn=GenerationEvent.RAN)
        )
    if control.is_stopped(ledger) or (ended and ended.status == CycleStatus.STOPPED):
        raise Stopped
    if ended is None:
        why = f"its process exited with {process.returncode} before it had ended a cycle"
        return JobResult("Crashed", why, False), True
    good = ended.status in (CycleStatus.PROMOTED, CycleStatus.UNCHANGED)
    return JobResult(ended.status.capitalize(), ended.reason, good), ended.status not in COMPLETE


def _try_heirs(ledger: Ledger, as_flow: AsFlow, tried: dict[Release, JobResult]) -> None:
    """After a refusal, what is live again may need trials of its own."""
    while (heir := generations.heir(ledger)) and heir not in tried:
        tried[heir] = as_flow(_try_heir)


@task(task_run_name="{name}: {program}", cache_policy=NO_CACHE)
def trial(name: str, program: str, attempt: Callable[[], None]) -> None:
    attempt()


def _try_heir(call: Call) -> JobResult:
    served, ledger, release = call.served, call.ledger, generations.heir(call.ledger)
    if release is None:
        return JobResult("Skipped", "Live was moved by hand.")
    clone = open_clone(served.repo)
    *_, ruler = (None, *generations.lineage(ledger))
    heir, elder = generations.program_of(clone, release), generations.program_of(clone, ruler)
    target = open_target(clone, release.base, served.settings())
    trials = Admission(served, ledger, target, [*dict.fromkeys((elder, Program()))])

    def objection(name: str, program: Program) -> str | None:
        try:
            trial(name, str(program), functools.partial(trials.all()[name], program))
        except Unfit as why:
            call.stop.check()  # a stop kills the trial
            return f"it failed the trial `{name}`: {why}"
        return None

    for name in trials.all():
        call.stop.check()
        log.info("Trying %s: %s", heir, name)
        if why := objection(name, heir):
            if objection(name, elder):
                message = f"Of {heir}: {why}. So did {elder}, so it is tried again later."
                log.warning("%s", message)
                return JobResult("Unproven", message, False)
            return _reject(served, ledger, release, ruler, GenerationEvent.REFUSED, why)
    call.stop.check()
    detail = f"promoted under {elder}, it passed: {', '.join(trials.all())}"
    ledger.append(Generation(release=release, turn=GenerationEvent.ADMITTED, detail=detail))
    log.info("The next cycle is run by %s", heir)
    return JobResult("Admitted", f"The next cycle is run by {heir}.")


def _reject(
    served: ServedTarget,
    ledger: Ledger,
    release: Release,
    elder: Release | None,
    turn: GenerationEvent,
    why: str,
) -> JobResult:
    """It never runs again, and what it added leaves live."""
    ledger.append(Generation(release=release, turn=turn, detail=why))
    reason, settings = f"generation {release.commit[:10]} was {turn}, as {why}", served.settings()

    def live() -> Release:
        switched = ledger.last(Switched)
        assert switched is not None, "a generation has been live"
        return switched.release

    try:
        if live() == release:
            Handoff(served.repo, settings, ledger).take_back(None, reason)
        for rewrite in reversed(release.ids):  # those that a later release has carried on
            if rewrite in live().ids and rewrite not in (elder.ids if elder else ()):
                Handoff(served.repo, settings, ledger).take_back(rewrite, reason)
    except CannotRun as error:
        log.warning("Live stays as it is, though %s. %s", reason, error.cause)
    return JobResult(turn.capitalize(), f"The {reason}", False)
