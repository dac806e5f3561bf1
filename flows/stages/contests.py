"""A unit's contest and its verdicts: call the stage, and write its answer in the ledger."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from functools import partial

import forge
from flows.skeptics import Skeptics
from flows.stages import worker
from flows.stages.state import Cycle, UnitProgress
from ouroboros import wording
from ouroboros.errors import CannotRun
from ouroboros.learning.comparison import spent_today
from ouroboros.learning.recall import guidance_for, observe, trace_of
from ouroboros.ledger.entries import (
    ContestHeld,
    Judged,
    Proposed,
)
from ouroboros.ledger.learning import Benched
from ouroboros.ledger.parts import Combined, Offered, lacks_only_reach
from ouroboros.records import Finding, Judgement, Unit, Verdict
from ouroboros.records.contest import Candidate, Contest

log = logging.getLogger(__name__)

# The search of a long function holds hundreds of megabytes, and two at once end no sooner.
LONG_DIFF, _ONE_LONG_VERDICT = 200, threading.Lock()


@contextmanager
def shared_workshop(cycle: Cycle, contests: int) -> Iterator[None]:
    """A single contest is quicker with its own, which collects only its tests."""
    incumbent = cycle.incumbent
    with closing(forge.Workshop(cycle.target, incumbent.version, incumbent.baseline)) as workshop:
        cycle.workshop = workshop if contests > 1 else None
        try:
            yield
        finally:
            cycle.workshop = None


def hold_contest(cycle: Cycle, progress: UnitProgress) -> None:
    target, ledger = cycle.target, cycle.ledger
    learning, seen = target.settings.learning, observe(progress.unit, cycle.incumbent.spec)
    guidance = guidance_for(ledger, learning, seen)
    work = partial(
        worker.contest,
        unit=progress.unit,
        attempts=progress.rejected,
        spent_today=spent_today(ledger),
        guidance=guidance,
        scope=_scope(cycle, progress.unit),
        passed=_passed_the_gates(cycle, progress),
    )
    contest = _held(cycle, progress.unit, work)

    held = ContestHeld(
        contest=contest.but(ranked=(), refused=()),
        ranked=tuple(candidate.id for candidate in contest.ranked),
        refused=tuple(candidate.id for candidate in contest.refused),
    )
    traced = [trace_of(seen, guidance, contest)] if learning.enabled else []
    proposals = [proposed(cycle, each) for each in (*contest.refused, *contest.ranked)]
    ledger.append(*proposals, held, *traced)
    if contest.ranked:
        passed = wording.count(len(contest.ranked), "candidate")
        log.info("Forge: %s: %s passed the tests", progress.unit, passed)


def judge(cycle: Cycle, progress: UnitProgress) -> None:
    """Judge the contenders in turn, until one is preserved."""
    version = cycle.incumbent.version
    for candidate in progress.contenders:
        if cycle.seconds_left <= 0 and candidate.id not in cycle.judged_ahead:
            return
        judgement = cycle.judged_ahead.get(candidate.id) or verdict(cycle, candidate)
        cycle.ledger.append(
            Judged(
                candidate=candidate.id,
                judgement=judgement,
                incumbent=version.key,
                grounds=progress.cache_key,
            ),
            *offer(candidate, judgement),
        )
        log.info("Crucible: %s by %s: %s", progress.unit, candidate.agent, judgement.verdict)
        if judgement.verdict == Verdict.PRESERVED:
            return


def verdict(cycle: Cycle, candidate: Candidate, known: Sequence[Finding] = ()) -> Judgement:
    """The functions that have a `known` finding are not searched again."""
    cycle.stop.check()
    target, ledger = cycle.target, cycle.ledger
    skeptics = Skeptics(target, cycle.incumbent.version, cycle.deadline)
    asked = skeptics.of(candidate.agent)
    work = partial(worker.verdict, candidate=candidate, known=known)
    if cycle.cluster and not asked:  # they are asked from here, where the keys are
        return cycle.cluster.do(work, Judgement, cycle.seconds_left)
    if asked:
        skeptics.spent_today = spent_today(ledger)
    with _ONE_LONG_VERDICT if candidate.diff.count("\n") > LONG_DIFF else nullcontext():
        judgement = work(target, cycle.incumbent, cycle.deadline, skeptics=asked)
    for name, spent in skeptics.spent.items():
        ledger.append(Benched(agent=name, unit=candidate.unit, spent=spent))
    return judgement


def proposed(cycle: Cycle, candidate: Candidate) -> Proposed:
    edits, version = {} if candidate.refusal else candidate.edits, cycle.incumbent.version
    return Proposed(
        candidate=candidate.but(edits={}),
        incumbent=version.key,
        before=cycle.ledger.keep({path: cycle.read(path) for path in edits}),
        after=cycle.ledger.keep(edits),
    )


def offer(candidate: Candidate, judgement: Judgement) -> list[Offered]:
    """The entry that puts it up for review, if a person could make up for what it lacks."""
    return [Offered(candidate=candidate.id)] if lacks_only_reach(judgement) else []


def gated(cycle: Cycle, rewrite: str) -> Candidate | None:
    """With its edits, if it has passed the Forge's gates on this incumbent."""
    known = cycle.ledger.last(Proposed, subject=rewrite, outcome="RANKED")
    if known and known.incumbent == cycle.incumbent.version.key and known.candidate.tests:
        return known.candidate.but(edits=cycle.ledger.recall(known.after))
    return None


def _passed_the_gates(cycle: Cycle, progress: UnitProgress) -> list[Candidate]:
    """An agent that is asked for a repair often gives the module's other parts as they were."""
    unions = cycle.ledger.all(Combined, subject=progress.contest)
    return [*filter(None, (gated(cycle, each.candidate) for each in unions))]


def _scope(cycle: Cycle, unit: Unit) -> str | None:
    """Whose contest it is. An `--only` that names a function or a class asks every agent."""
    if cycle.only and cycle.only.qualname:
        return None
    return "function" if unit.qualname else "module"


def _held(cycle: Cycle, unit: Unit, work: partial[Contest]) -> Contest:
    # Models and CLIs are called from here alone, where the keys are and the ceilings can be kept.
    if not cycle.cluster or any(agent.is_paid for agent in cycle.settings.agents):
        return work(cycle.target, cycle.incumbent, cycle.deadline, workshop=cycle.workshop)
    contest = cycle.cluster.do(work, Contest, cycle.seconds_left)
    if contest.fingerprint != forge.fingerprint(cycle.target, cycle.incumbent.version, unit):
        fix = "Give every worker the same skills as this machine."
        raise CannotRun("A Dask worker held a contest with other skills.", fix)
    return contest
