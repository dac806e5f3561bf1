"""The commands that look back: history, show, failures, note and proof."""

import difflib
import json
import textwrap
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import typer

from cli.common import HERE, Answer, Config, Repo
from cli.repository import open_repo, open_without_settings
from cli.summary import summarise
from ouroboros import wording
from ouroboros.campaign.failures import failures as failures_in
from ouroboros.errors import CannotRun
from ouroboros.learning.traces import Trace, tell, trace_behind
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import CycleEnded, Judged, Proposed, Switched
from ouroboros.ledger.handoffs import Noted
from ouroboros.ledger.learning import Traced
from ouroboros.records import Finding
from ouroboros.report import sections
from ouroboros.report.blocks import Block, Code, Paragraph, Section, Table
from ouroboros.report.cycle import Summaries, Summary, report_of
from ouroboros.settings import Settings

Shown = Annotated[
    str,
    typer.Argument(
        metavar="ID",
        help="A candidate's id or its first characters, or PATH::QUALNAME for a unit's contests.",
    ),
]


def history(
    repo: Repo = HERE,
    cycle: Annotated[
        int | None, typer.Option(min=1, max=10**9, help="Show every candidate of this cycle.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many of each to list.")] = 20,
    config: Config = None,
) -> Answer:
    root, _, ledger = open_repo(repo, config)
    if cycle is not None:
        ended = ledger.last(CycleEnded, cycle=cycle)
        if ended is None:
            raise CannotRun(f"No cycle {cycle} has ended.", "`ouroboros history` lists the cycles.")
        report = report_of(ledger, ended)
        return Answer(report.model_dump(mode="json"), summarise(report, root, everything=True))
    cycles, switches = ledger.all(CycleEnded, last=limit), ledger.all(Switched, last=limit)
    latest = dict.fromkeys(proposed.subject for proposed in ledger.all(Proposed, last=limit))
    summaries = [*map(Summaries(ledger).of, latest)]
    data = {
        "cycles": [*map(_dated, cycles)],
        "switches": [*map(_dated, switches)],
        "candidates": [summary.model_dump(mode="json") for summary in summaries],
    }
    return Answer(data, _latest(cycles, switches, summaries))


def show(id: Shown, repo: Repo = HERE, config: Config = None) -> Answer:
    """Its rivals are listed too."""
    _, settings, ledger = open_repo(repo, config)
    if "::" in id:
        return _contests_on(ledger, settings, id)
    proposed = queries.find_candidate(ledger, id)
    candidate, traced = proposed.candidate, trace_behind(ledger, proposed)
    trace = tell(ledger, settings.learning, traced) if traced else None
    summary, judged = Summaries(ledger).of(candidate.id), ledger.last(Judged, subject=candidate.id)
    data = summary.model_dump(mode="json") | {
        "cycle": proposed.cycle,
        "diff": candidate.diff,
        "judgement": judged.judgement.model_dump(mode="json") if judged else None,
        "trace": trace.model_dump(mode="json") if trace else None,
    }
    facts = {
        "Agent": f"{summary.agent}, in cycle {proposed.cycle}",
        "Change": summary.hypothesis,
        "Gain": wording.gain(summary.gain),
        "Why": summary.reason,
        "Commit": summary.commit,
    }
    blocks: list[Block] = [
        Paragraph(f"{summary.id}  {summary.unit}: {summary.fate}", summary.fate, bold=True),
        Table(rows=[(name, value) for name, value in facts.items() if value]),
        Code(candidate.diff, "diff", "Diff"),
    ]
    if judged:
        blocks += map(_finding, judged.judgement.functions)
    if trace:
        blocks.append(_contest(trace))
    return Answer(data, blocks)


def failures(
    repo: Repo = HERE,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many to list.")] = 20,
    config: Config = None,
) -> Answer:
    found = failures_in(open_without_settings(repo)[1])[-limit:]
    data = {"failures": [failure.model_dump(mode="json") for failure in found]}
    return Answer(data, sections.failures(found) or [Paragraph("Nothing has failed.")])


def note(
    repo: Repo = HERE,
    last: Annotated[int, typer.Option(min=1, help="How many, oldest first.")] = 1,
    config: Config = None,
) -> Answer:
    notes = open_repo(repo, config)[2].all(Noted, last=last)
    data = {"notes": [{"at": each.at, **each.model_dump(mode="json")} for each in notes]}
    none = Paragraph("There is no note yet: each promotion and rollback writes one.")
    return Answer(data, map(sections.note, notes) if notes else [none])


def proof(
    number: Annotated[
        int, typer.Argument(metavar="N", min=1, max=2**63 - 1, help="As a report cites it.")
    ],
    repo: Repo = HERE,
    config: Config = None,
) -> Answer:
    root, ledger = open_without_settings(repo)
    found = queries.records(ledger, [number]).get(number)
    if found is None:
        fix = "Give a number that one of its reports cites."
        raise CannotRun(f"The ledger has no record {number} for {root}.", fix)
    cycle = f", in cycle {found['cycle']}" if found["cycle"] else ""
    title = Paragraph(f"Record {number}: {found['kind']}, at {found['at']}{cycle}", bold=True)
    entry = Paragraph(json.dumps(found["entry"], indent=2, ensure_ascii=False))
    return Answer(found, [title, entry])


def _dated(entry: CycleEnded | Switched) -> dict[str, Any]:
    return {"cycle": entry.cycle, "at": entry.at.isoformat(), **entry.model_dump(mode="json")}


def _latest(
    cycles: Sequence[CycleEnded], switches: Sequence[Switched], summaries: Sequence[Summary]
) -> Iterator[Block]:
    if not cycles:
        yield Paragraph("No cycle has ended yet.", bold=True)
    yield Table("Cycles", rows=[*map(_cycle_row, cycles)])
    yield Table("Switches of live", rows=[*map(_switch_row, switches)])
    yield Table("Candidates", rows=[(s.id, s.fate, s.agent, s.unit) for s in summaries])


def _cycle_row(ended: CycleEnded) -> tuple[object, ...]:
    when, took = wording.moment(ended.at), f"{ended.seconds:.0f} s"
    return ended.cycle, when, ended.status, took, _one_line(ended.reason)


def _switch_row(switch: Switched) -> tuple[object, ...]:
    when, commit = wording.moment(switch.at), switch.release.commit[:10]
    rewrites = wording.count(len(switch.release.rewrites), "rewrite")
    return when, switch.move, switch.slot, commit, rewrites, _one_line(switch.reason)


def _contests_on(ledger: Ledger, settings: Settings, unit: str) -> Answer:
    traces = [tell(ledger, settings.learning, each) for each in ledger.all(Traced, subject=unit)]
    if not traces:
        nearest = difflib.get_close_matches(unit, ledger.subjects(Traced), n=1)
        fix = f"Did you mean `{nearest[0]}`?" if nearest else "`ouroboros history` lists units."
        raise CannotRun(f"No contest on `{unit}` has been traced.", fix)
    data = {"unit": unit, "traces": [trace.model_dump(mode="json") for trace in traces]}
    return Answer(data, map(_contest, traces))


def _contest(trace: Trace) -> Table:
    rows = [
        ("" if number else event, line)
        for event, lines in trace.events().items()
        for number, line in enumerate(lines)
    ]
    return Table(f"The contest, in cycle {trace.cycle} (record {trace.record})", rows=rows)


def _finding(finding: Finding) -> Section:
    score = finding.mutation
    counts = f"{finding.calls} calls compared, {score.killed} of {score.total} mutants killed"
    blocks: list[Block] = [Paragraph(finding.reason), Paragraph(counts)]
    if found := finding.counterexample:
        blocks.append(sections.counterexample(found))
        blocks.append(Code(found.test or "", "python", "A test that shows it"))
    blocks.append(Code("\n".join(finding.unexercised), "text", "Never exercised"))
    blocks.append(Code("\n".join(map(str.rstrip, score.survivors)), "diff", "Surviving mutants"))
    return Section(f"{finding.name}: {finding.verdict}", blocks)


def _one_line(text: str) -> str:
    return textwrap.shorten(text, 100, placeholder="...")
