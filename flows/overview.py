"""How a campaign stands: what is live, the last cycle, and the orders that hold."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from handoff import Handoff
from ouroboros.campaign import control, idle
from ouroboros.errors import CannotRun
from ouroboros.home import target_home
from ouroboros.ledger import Ledger
from ouroboros.ledger.conduct import Checkpoint, Scored
from ouroboros.ledger.entries import CycleEnded, CycleStarted, Judged, Proposed
from ouroboros.ledger.handoffs import PullRequestChanged, PullState
from ouroboros.ledger.orders import Escalated, HandsOff
from ouroboros.records import Record, Size
from ouroboros.report.cycle import Summaries, Summary
from ouroboros.settings import Settings


class LastCycle(Record):
    cycle: int | None
    status: str
    started: datetime
    step: str
    score: int | None


class Stoppage(Record):
    since: datetime
    reason: str


class Overview(Record):
    repo: str
    day: int
    live: str | None
    base: str | None
    slot: str | None
    current: str | None
    spec: str | None
    last_cycle: LastCycle | None
    candidates: int
    verdicts: Mapping[str, int]
    stopped: Stoppage | None
    hands_off: tuple[HandsOff, ...]
    question: Escalated | None
    service: str | None
    pull_request: str | None
    gain: Size
    rewrites: tuple[Summary, ...]
    branch: str | None = None
    """People's, which the base follows."""
    waiting: tuple[str, ...] = ()
    unconfirmed: tuple[str, ...] = ()


def overview_of(repo: Path, settings: Settings, ledger: Ledger) -> Overview:
    folder, handoff = target_home(repo), Handoff(repo, settings, ledger)
    release, stop = handoff.release, control.standing_stop(ledger)
    rewrites = Summaries(ledger).all(release.ids if release else ())
    pull = ledger.last(PullRequestChanged)
    return Overview(
        repo=str(repo),
        day=handoff.day,
        live=release.commit if release else None,
        base=release.base if release else None,
        slot=handoff.slot,
        current=str(folder / "releases/current") if release else None,
        spec=str(folder / "spec/SPEC.md") if release else None,
        last_cycle=_last_cycle(ledger),
        candidates=sum(ledger.tally(Proposed).values()),
        verdicts=ledger.tally(Judged),
        stopped=Stoppage(since=stop.at, reason=stop.reason) if stop else None,
        hands_off=tuple(control.held_paths(ledger)),
        question=idle.unanswered(ledger),
        service=handoff.health().detail if settings.service else None,
        pull_request=pull.url if pull and pull.state == PullState.OPEN else None,
        gain=sum((summary.gain for summary in rewrites), Size()),
        rewrites=tuple(rewrites),
        branch=_branch(handoff),
        waiting=tuple(handoff.waiting),
        unconfirmed=tuple(handoff.unconfirmed),
    )


def _last_cycle(ledger: Ledger) -> LastCycle | None:
    started = ledger.last(CycleStarted)
    if started is None:
        return None
    running = ledger.is_locked("cycle")  # first, or a cycle that ends just now would seem dead
    ended = ledger.last(CycleEnded, cycle=started.cycle)
    reached = ended or ledger.last(Checkpoint, cycle=started.cycle)
    scored = ledger.last(Scored, cycle=started.cycle)
    return LastCycle(
        cycle=started.cycle,
        status=ended.outcome if ended else "running" if running else "crashed",
        started=started.at,
        step=reached.step if reached else "",
        score=scored.total if scored else None,
    )


def _branch(handoff: Handoff) -> str | None:
    try:
        return handoff.base_branch
    except CannotRun:  # the next cycle asks for one
        return None
