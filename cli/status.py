"""`ouroboros status` and `ouroboros gates`."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

import typer

from cli.common import HERE, Config, Json, Repo, emit
from cli.terminal import heading, say, table

if TYPE_CHECKING:
    from ouroboros.ledger import Ledger


def status(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """Show what is live, and how the last cycle ended."""
    from cli.opening import as_argument, open_repo
    from cli.summary import show_question, show_stories
    from ouroboros import wording
    from ouroboros.campaign import clock, control, idle
    from ouroboros.campaign.report import Stories
    from ouroboros.home import target_home
    from ouroboros.ledger import queries
    from ouroboros.ledger.entries import Judged, Proposed, Switched
    from ouroboros.records import Size

    root, settings, ledger = open_repo(repo, config)
    folder, stories = target_home(root), Stories(ledger)
    switched = ledger.last(Switched)
    release = stories.release
    rewrites = stories.all(release.ids if release else ())
    gain = sum((story.gain for story in rewrites), Size())
    last, asked = _last_cycle(ledger), idle.unanswered(ledger)
    stop, held = control.standing_stop(ledger), control.held_paths(ledger)
    facts = {
        "repo": str(root),
        "day": clock.days_since(queries.day_zero(ledger, settings)),
        "live": release.commit if release else None,
        "base": release.base if release else None,
        "slot": switched.slot if switched else None,
        "current": str(folder / "releases/current") if release else None,
        "spec": str(folder / "spec/SPEC.md") if release else None,
        "last_cycle": last,
        "candidates": sum(ledger.tally(Proposed).values()),
        "verdicts": (verdicts := ledger.tally(Judged)),
        "stopped": stop and {"since": stop.at.isoformat(), "reason": stop.reason},
        "hands_off": [order.model_dump(mode="json") for order in held],
        "question": asked and asked.model_dump(mode="json"),
    }
    if json:
        told = [story.model_dump(mode="json") for story in rewrites]
        emit(facts | {"gain": gain.model_dump(), "rewrites": told})
        return
    orders = [("Hands off", f"{o.path} until {_when(o.until)}{_why(o.reason)}") for o in held]
    if stop:
        resume = f"ouroboros resume{as_argument(root)}"
        orders.insert(0, ("Stopped", f"since {_when(stop.at)}{_why(stop.reason)}. Go on: {resume}"))
    if not last:
        say(f"No cycle has run on {root}. Start one: ouroboros run{as_argument(root)}")
        table(orders)
        return
    say(f"{root}, day {facts['day']}", bold=True)
    judged = "".join(f", {number} {verdict}" for verdict, number in verdicts.items())
    state = last["status"] + f" in `{last['step']}`" * bool(last["step"])
    state += f", scored {last['score']} of 6" * (last["score"] is not None)
    started = _when(datetime.fromisoformat(last["started"]))
    rows = [
        *orders,
        ("Last cycle", f"{last['cycle']}, {state}, {started}"),
        ("Candidates", f"{facts['candidates']} proposed{judged}"),
    ]
    if release:
        rows += [
            ("Live", f"{release.commit[:10]} in the {facts['slot']} slot: {facts['current']}"),
            ("Base", release.base[:10]),
            ("Gain", f"{wording.gain(gain)}, from {wording.count(len(rewrites), 'rewrite')}"),
            ("Spec", str(facts["spec"])),
        ]
    table(rows)
    if rewrites:
        heading("Live rewrites")
        show_stories(rewrites)
    if asked:
        show_question(asked)


def _last_cycle(ledger: "Ledger") -> dict[str, Any] | None:
    from ouroboros.ledger.conduct import Checkpoint, Scored
    from ouroboros.ledger.entries import CycleEnded, CycleStarted

    started = ledger.last(CycleStarted)
    if started is None:
        return None
    running = ledger.is_locked("cycle")  # first, or a cycle that ends just now would seem dead
    ended = ledger.last(CycleEnded, cycle=started.cycle)
    reached = ended or ledger.last(Checkpoint, cycle=started.cycle)
    scored = ledger.last(Scored, cycle=started.cycle)
    return {
        "cycle": started.cycle,
        "status": ended.outcome if ended else "running" if running else "crashed",
        "started": started.at.isoformat(),
        "step": reached.step if reached else "",
        "score": scored.total if scored else None,
    }


def _when(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC" if moment else "it is released"


def _why(reason: str) -> str:
    return f" ({reason})" if reason else ""


def gates(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """Show each gate's criteria, with forecasts. Exits with 1 if a due gate blocks."""
    from cli.opening import open_repo
    from cli.summary import show_gates
    from handoff.gates import evaluate
    from ouroboros.campaign import clock
    from ouroboros.ledger import queries

    _, settings, ledger = open_repo(repo, config)
    day = clock.days_since(queries.day_zero(ledger, settings))
    results = evaluate(ledger, settings)
    blocked = any(gate.blocks for gate in results)
    if json:
        listed = [
            gate.model_dump(mode="json") | {"holds": not gate.failing, "state": gate.state}
            for gate in results
        ]
        emit({"day": day, "blocked": blocked, "gates": listed})
    else:
        say(f"Day {day}: promotion is {'blocked' if blocked else 'open'}.", bold=True)
        show_gates(results)
    raise typer.Exit(int(blocked))
