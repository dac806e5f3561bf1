"""What `ouroboros status` finds out, and how it shows it."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path

from cli.repository import as_argument
from cli.summary import show_question, show_summaries
from cli.terminal import heading, say, table
from handoff import Handoff
from ouroboros import wording
from ouroboros.campaign import control, idle
from ouroboros.campaign.score import POINTS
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
    folder, summaries, handoff = (
        target_home(repo),
        Summaries(ledger),
        Handoff(repo, settings, ledger),
    )
    release, stop = handoff.release, control.standing_stop(ledger)
    rewrites, pull = summaries.all(release.ids if release else ()), ledger.last(PullRequestChanged)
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


def show_overview(overview: Overview) -> None:
    if overview.last_cycle is None:
        where = as_argument(Path(overview.repo))
        say(f"No cycle has run on {overview.repo}. Start one: ouroboros run{where}")
        table(_orders(overview))
        return
    say(f"{overview.repo}, day {overview.day}", bold=True)
    table([*_orders(overview), *_state(overview, overview.last_cycle)])
    if overview.rewrites:
        heading("Live rewrites")
        show_summaries(overview.rewrites)
    if overview.question:
        show_question(overview.question)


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


def _orders(overview: Overview) -> Iterator[tuple[str, str]]:
    if stop := overview.stopped:
        resume = f"ouroboros resume{as_argument(Path(overview.repo))}"
        yield "Stopped", f"since {_when(stop.since)}{_why(stop.reason)}. Go on: {resume}"
    for order in overview.hands_off:
        until = _when(order.until) if order.until else "it is released"
        yield "Hands off", f"{order.path} until {until}{_why(order.reason)}"


def _state(overview: Overview, last: LastCycle) -> Iterator[tuple[str, str]]:
    state = last.status + f" in `{last.step}`" * bool(last.step)
    state += f", scored {last.score} of {len(POINTS)}" * (last.score is not None)
    yield "Last cycle", f"{last.cycle}, {state}, {_when(last.started)}"
    judged = "".join(f", {number} {verdict}" for verdict, number in overview.verdicts.items())
    yield "Candidates", f"{overview.candidates} proposed{judged}"
    if overview.live and overview.base:
        rewrites = wording.count(len(overview.rewrites), "rewrite")
        yield "Live", f"{overview.live[:10]} in the {overview.slot} slot: {overview.current}"
        yield "Base", overview.base[:10] + f", following {overview.branch}" * bool(overview.branch)
        yield "Gain", f"{wording.gain(overview.gain)}, from {rewrites}"
        yield "Spec", str(overview.spec)
    if overview.waiting:
        yield "Waiting", wording.count(len(overview.waiting), "verified rewrite")
    if overview.unconfirmed:
        some = wording.count(len(overview.unconfirmed), "live rewrite")
        yield "To judge again", f"{some}, as the judge or the environment has changed"
    if overview.service:
        yield "Service", overview.service
    if overview.pull_request:
        yield "Pull request", overview.pull_request


def _when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def _why(reason: str) -> str:
    return f" ({reason})" if reason else ""
