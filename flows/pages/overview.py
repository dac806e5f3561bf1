"""The overview of a campaign, alike in `ouroboros status` and in the UI."""

from collections.abc import Iterator
from datetime import timedelta

from flows.overview import LastCycle, Overview
from ouroboros import wording
from ouroboros.campaign.score import POINTS
from ouroboros.ledger.entries import GateResult
from ouroboros.records.release import LIVE_BRANCH
from ouroboros.report import sections
from ouroboros.report.blocks import Alarm, Block, Bullets, Paragraph, Prose, Section, Table


def standing(overview: Overview, where: str = "") -> Iterator[Block]:
    """The orders in force, then the state in a few lines. `where` is as for `answers`."""
    if stop := overview.stopped:
        since = f"Stopped since {wording.moment(stop.since)}{_why(stop.reason)}."
        yield Paragraph(Alarm(since), "fails", bold=True)
        yield Paragraph(Prose(f"No cycle runs until `ouroboros resume{where}`."))
    if overview.last_cycle is None:
        start = f"Start one with `ouroboros run{where}`."
        yield Paragraph(Prose(f"No cycle has run on {overview.repo}. {start}"))
    yield Table(rows=[*_facts(overview)])


def details(overview: Overview, where: str = "") -> Iterator[Block]:
    if overview.question:
        yield sections.question(overview.question)
    if overview.review:
        how = f"Decide with `ouroboros approve ID{where}` or `ouroboros reject ID{where}`."
        parts = [*sections.candidates(overview.review), Paragraph(Prose(how))]
        yield Section("Waiting for your review", parts)
    gates = [_gate(overview, gate) for gate in overview.gates]
    yield Table("Gates", ("gate", "due", "standing"), gates)
    blocking = [gate for gate in overview.gates if gate.blocks]
    yield Bullets([Prose(line) for gate in blocking for line in sections.way_past(gate, where)])
    rows = [(each.id, each.unit, wording.gain(each.gain)) for each in overview.rewrites]
    yield Table("Live rewrites", ("id", "where", "gain"), rows)


def _facts(overview: Overview) -> Iterator[tuple[str, str]]:
    for order in overview.hands_off:
        until = wording.moment(order.until) if order.until else "it is released"
        yield "Hands off", f"{order.path} until {until}{_why(order.reason)}"
    if overview.live and overview.base:
        base = f"{overview.branch or 'the base'} at {overview.base[:10]}"
        rewrites = sections.some(overview.rewrites) if overview.rewrites else "no rewrite"
        yield "Live", f"{base}, with {rewrites}"
        merged = wording.count(overview.merged, "merged rewrite")
        yield (
            "Gain",
            wording.gain(overview.total_gain) + (f", with {merged}" if overview.merged else ""),
        )
    if overview.pull_request:
        yield "To merge", overview.pull_request
    elif overview.rewrites:
        yield "To merge", f"{wording.count(len(overview.rewrites), 'commit')} on {LIVE_BRANCH}"
    if overview.waiting:
        yield "Waiting", wording.count(len(overview.waiting), "verified rewrite")
    if overview.unconfirmed:
        some = wording.count(len(overview.unconfirmed), "live rewrite")
        yield "To judge again", f"{some}, as the judge or the environment has changed"
    if overview.last_cycle:
        yield "Last cycle", _cycle(overview.last_cycle)


def _cycle(last: LastCycle) -> str:
    state = f"{last.status} in {last.step}" if last.step else last.status
    if last.score is not None:
        state += f", scored {last.score} of {len(POINTS)}"
    return f"{last.cycle}, {state}, {wording.moment(last.started)}"


def _gate(overview: Overview, gate: GateResult) -> tuple[str, str, str]:
    due = overview.day_zero + timedelta(days=gate.day)
    return gate.name, due.isoformat(), sections.standing_of(gate)


def _why(reason: str) -> str:
    return f" ({reason})" if reason else ""
