"""`ouroboros status` and `ouroboros gates`."""

import typer

from cli.common import HERE, Config, Json, Repo, emit
from cli.terminal import heading, say, table


def status(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """Show what is live, and how the last cycle ended."""
    from cli.opening import as_argument, open_repo
    from cli.summary import show_stories
    from ouroboros import wording
    from ouroboros.campaign import clock
    from ouroboros.campaign.report import Stories
    from ouroboros.home import target_home
    from ouroboros.ledger import queries
    from ouroboros.ledger.entries import CycleEnded, CycleStarted, Judged, Proposed, Switched
    from ouroboros.locks import is_locked
    from ouroboros.records import Size

    root, settings, ledger = open_repo(repo, config)
    folder, stories = target_home(root), Stories(ledger)
    started, ended = ledger.last(CycleStarted), ledger.last(CycleEnded)
    switched = ledger.last(Switched)
    release = stories.release
    rewrites = [stories.of(rewrite) for rewrite in release.ids] if release else []
    gain = sum((story.gain for story in rewrites), Size())
    unended = started is not None and (ended is None or ended.cycle != started.cycle)
    running = unended and is_locked(folder / "cycle.lock")
    last = None
    if started:
        outcome = "running" if running else "crashed" if unended or not ended else ended.outcome
        last = {"cycle": started.cycle, "status": outcome, "started": started.at.isoformat()}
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
    }
    if json:
        told = [story.model_dump(mode="json") for story in rewrites]
        emit(facts | {"gain": gain.model_dump(), "rewrites": told})
        return
    if not started or not last:
        say(f"No cycle has run on {root}. Start one: ouroboros run{as_argument(root)}")
        return
    say(f"{root}, day {facts['day']}", bold=True)
    judged = "".join(f", {number} {verdict}" for verdict, number in verdicts.items())
    rows = [
        ("Last cycle", f"{started.cycle}, {last['status']}, {started.at:%Y-%m-%d %H:%M} UTC"),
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


def gates(repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """Show each gate's criteria. Exits with 1 if a gate that is due fails."""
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
        listed = [gate.model_dump(mode="json") | {"holds": not gate.failing} for gate in results]
        emit({"day": day, "blocked": blocked, "gates": listed})
    else:
        say(f"Day {day}: promotion is {'blocked' if blocked else 'open'}.", bold=True)
        show_gates(results)
    raise typer.Exit(int(blocked))
