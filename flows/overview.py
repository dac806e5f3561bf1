"""How a campaign stands: what is live, the last cycle, and the orders that hold."""

from collections.abc import Mapping
from datetime import date, datetime

from flows import review
from handoff import Handoff
from ouroboros.campaign import control, idle
from ouroboros.errors import CannotRun
from ouroboros.home import target_home
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.conduct import Checkpoint, Scored
from ouroboros.ledger.entries import (
    CycleEnded,
    CycleStarted,
    Drop,
    Dropped,
    GateResult,
    Judged,
    Proposed,
    Switched,
)
from ouroboros.ledger.orders import Escalated, HandsOff
from ouroboros.records import Record, Size
from ouroboros.report.cycle import Summaries, Summary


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
    service: str | None = None
    pull_request: str | None
    gain: Size
    """Of the live rewrites."""
    rewrites: tuple[Summary, ...]
    branch: str | None = None
    """People's, which the base follows."""
    waiting: tuple[str, ...] = ()
    unconfirmed: tuple[str, ...] = ()
    day_zero: date
    merged: int
    total_gain: Size
    """With that of the merged rewrites."""
    review: tuple[Summary, ...]
    gates: tuple[GateResult, ...]


def overview_of(handoff: Handoff) -> Overview:
    """From the ledger and our clone. It does not ask the service how it is."""
    repo, ledger, release = handoff.repo, handoff.ledger, handoff.release
    folder, summaries = target_home(repo), Summaries(ledger)
    stop, pull = control.standing_stop(ledger), queries.open_pull_request(ledger)
    rewrites = summaries.all(release.ids if release else ())
    gain = sum((summary.gain for summary in rewrites), Size())
    merged = queries.merged(ledger) - queries.taken_back(ledger) - {each.id for each in rewrites}
    offered = review.on_live(repo, ledger, review.offered(ledger))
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
        pull_request=pull.url if pull else None,
        gain=gain,
        rewrites=tuple(rewrites),
        branch=_branch(handoff),
        waiting=tuple(handoff.waiting),
        unconfirmed=tuple(handoff.unconfirmed),
        day_zero=queries.day_zero(ledger, handoff.settings),
        merged=len(merged),
        total_gain=sum(_gains(ledger, merged).values(), gain),
        review=tuple(summaries.all([item.candidate.id for item in offered])),
        gates=tuple(handoff.gates()),
    )


def gain_history(ledger: Ledger) -> list[tuple[datetime, Size]]:
    """What the live and the merged rewrites have saved, from each moment at which that changed."""
    merges = ledger.all(Dropped, outcome=Drop.MERGED.name)
    switches, undone = ledger.all(Switched), queries.taking_back(ledger)
    gains = _gains(ledger, {rewrite for each in switches for rewrite in each.release.ids})
    live, merged, gone = set[str](), set[str](), set[str]()
    history: list[tuple[datetime, Size]] = []
    for entry in sorted([*switches, *merges, *undone.values()], key=lambda each: each.serial):
        if isinstance(entry, Switched):
            live = {*entry.release.ids}
            gone.update(entry.taken_back)
        else:
            (merged if isinstance(entry, Dropped) else gone).add(entry.subject)
        total = sum((gains.get(each, Size()) for each in live | (merged - gone)), Size())
        if not history or total != history[-1][1]:
            history.append((entry.at, total))
    return history


def _gains(ledger: Ledger, rewrites: set[str]) -> dict[str, Size]:
    proposed = queries.latest(ledger, Proposed, rewrites)
    return {rewrite: each.candidate.gain for rewrite, each in proposed.items()}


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
