"""`ouroboros history` and `ouroboros show`."""

import difflib
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from cli.common import HERE, Config, Json, Repo, emit
from cli.terminal import heading, say, table
from ouroboros.errors import CannotRun

if TYPE_CHECKING:
    from ouroboros.learning.traces import Trace
    from ouroboros.ledger import Ledger
    from ouroboros.records import Judgement
    from ouroboros.settings import Settings

Id = Annotated[str, typer.Argument(metavar="ID", help="A candidate's id, or its first characters.")]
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
    json: Json = False,
) -> None:
    """List the latest cycles, releases and proposed rewrites."""
    from cli.repository import open_repo
    from cli.summary import summarise
    from ouroboros import wording
    from ouroboros.ledger.entries import CycleEnded, Proposed, Switched
    from ouroboros.report.cycle import Summaries, report_of

    root, _, ledger = open_repo(repo, config)
    if cycle is not None:
        ended = ledger.last(CycleEnded, cycle=cycle)
        if ended is None:
            raise CannotRun(f"No cycle {cycle} has ended.", "`ouroboros history` lists the cycles.")
        report = report_of(ledger, ended)
        if json:
            emit(report.model_dump(mode="json"))
        else:
            summarise(report, root, everything=True)
        return
    cycles, switches = ledger.all(CycleEnded, last=limit), ledger.all(Switched, last=limit)
    latest = dict.fromkeys(proposed.subject for proposed in ledger.all(Proposed, last=limit))
    summaries = [*map(Summaries(ledger).of, latest)]
    if json:
        listed = {
            name: [
                {"cycle": e.cycle, "at": e.at.isoformat(), **e.model_dump(mode="json")}
                for e in each
            ]
            for name, each in (("cycles", cycles), ("switches", switches))
        }
        emit(listed | {"candidates": [summary.model_dump(mode="json") for summary in summaries]})
        return
    say("Cycles (UTC)" if cycles else "No cycle has ended yet.", bold=True)
    table(
        (
            (
                str(c.cycle),
                f"{c.at:%Y-%m-%d %H:%M}",
                c.status,
                f"{c.seconds:.0f} s",
                _line(c.reason),
            )
            for c in cycles
        ),
        (c.status for c in cycles),
    )
    if switches:
        heading("Switches of live")
        table(
            (
                *(f"{s.at:%Y-%m-%d %H:%M}", s.move, s.slot, s.release.commit[:10]),
                *(wording.count(len(s.release.rewrites), "rewrite"), _line(s.reason)),
            )
            for s in switches
        )
    if summaries:
        heading("Candidates")
        table(((s.id, s.fate, s.agent, s.unit) for s in summaries), (s.fate for s in summaries))


def show(id: Shown, repo: Repo = HERE, config: Config = None, json: Json = False) -> None:
    """Show a rewrite's diff, and why it was kept or rejected. Its rivals are listed too."""
    from cli.repository import open_repo
    from ouroboros import wording
    from ouroboros.learning.traces import tell, trace_behind
    from ouroboros.ledger import queries
    from ouroboros.ledger.entries import Judged
    from ouroboros.report.cycle import Summaries

    _, settings, ledger = open_repo(repo, config)
    if "::" in id:
        _show_unit(ledger, settings, id, json)
        return
    proposed = queries.find_candidate(ledger, id)
    traced = trace_behind(ledger, proposed)
    trace = tell(ledger, settings.learning, traced) if traced else None
    candidate = proposed.candidate
    summary, judged = Summaries(ledger).of(candidate.id), ledger.last(Judged, subject=candidate.id)
    if json:
        judgement = judged.judgement.model_dump(mode="json") if judged else None
        more = {"cycle": proposed.cycle, "diff": candidate.diff, "judgement": judgement}
        told = {"trace": trace.model_dump(mode="json") if trace else None}
        emit(summary.model_dump(mode="json") | more | told)
        return
    say(f"{summary.id}  {summary.unit}: {summary.fate}", bold=True, tone=summary.fate)
    rows = [
        ("Agent", f"{summary.agent}, in cycle {proposed.cycle}"),
        ("Change", summary.hypothesis),
    ]
    rows += [("Gain", wording.gain(summary.gain)), ("Why", summary.reason)]
    table(rows + [("Commit", summary.commit or "")] * bool(summary.commit))
    say()
    for line in candidate.diff.splitlines():
        say(line, tone={"+": "ok", "-": "fails"}.get(line[:1], ""))
    if judged:
        _show_judgement(judged.judgement)
    if trace:
        _show_trace(trace)


def _show_unit(ledger: "Ledger", settings: "Settings", unit: str, json: bool) -> None:
    from ouroboros.learning.traces import tell
    from ouroboros.ledger.learning import Traced

    traces = [tell(ledger, settings.learning, each) for each in ledger.all(Traced, subject=unit)]
    if not traces:
        nearest = difflib.get_close_matches(unit, ledger.subjects(Traced), n=1)
        fix = f"Did you mean `{nearest[0]}`?" if nearest else "`ouroboros history` lists units."
        raise CannotRun(f"No contest on `{unit}` has been traced.", fix)
    if json:
        emit({"unit": unit, "traces": [trace.model_dump(mode="json") for trace in traces]})
        return
    for trace in traces:
        _show_trace(trace)


def _show_trace(trace: "Trace") -> None:
    heading(f"The contest, in cycle {trace.cycle} (record {trace.record})")
    events = trace.events().items()
    table(("" if n else name, line) for name, lines in events for n, line in enumerate(lines))


def _show_judgement(judgement: "Judgement") -> None:
    from cli.summary import show_counterexample

    for finding in judgement.functions:
        heading(f"{finding.name}: {finding.verdict}")
        score = finding.mutation
        say(f"  {finding.reason}")
        say(f"  {finding.calls} calls compared, {score.killed} of {score.total} mutants killed")
        if found := finding.counterexample:
            show_counterexample(found)
        for title, texts in (
            ("A test that shows it", [found.test] if found and found.test else []),
            ("Never exercised", finding.unexercised),
            ("Surviving mutants", score.survivors),
        ):
            if texts:
                say(f"  {title}:")
                say(textwrap.indent("\n".join(text.rstrip() for text in texts), " " * 8))


def _line(text: str) -> str:
    return textwrap.shorten(text, 100, placeholder="...")
