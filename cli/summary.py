"""The end of a cycle in the terminal: what changed, what was refused and why, and what to do."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from cli.repository import as_argument
from cli.terminal import heading, say, table
from ouroboros import wording
from ouroboros.campaign.failures import Failure
from ouroboros.campaign.score import POINTS
from ouroboros.ledger import open_ledger
from ouroboros.ledger.entries import GateResult, Reading
from ouroboros.ledger.orders import Escalated
from ouroboros.records import Counterexample
from ouroboros.report.answers import answers
from ouroboros.report.cycle import Fate, Report, Summary

MOST_REJECTED = 8


def summarise(report: Report, repo: Path, *, everything: bool = False) -> None:
    if report.cycle is None:
        say(f"No cycle ran: {report.reason}. [record {report.record}]", bold=True)
        table([("Go on:", f"ouroboros resume{as_argument(repo)}")])
        return
    say(report.opening)
    checks = [check for check in report.checks if everything or not check.ok]
    marks = ["ok" if check.ok else "fails" for check in checks]
    table(((mark, c.name, c.detail) for mark, c in zip(marks, checks, strict=True)), marks)
    for title, summaries in (
        ("Promoted", report.rewrites),
        ("Verified, and waiting", [s for s in report.waiting if s.fate == Fate.WAITING]),
        ("Approved, and waiting", [s for s in report.waiting if s.fate == Fate.APPROVED]),
        ("Merged by people", report.merged),
    ):
        if summaries:
            heading(title)
            show_summaries(summaries)
    _rejected(report.rejected, everything)
    show_gates(gate for gate in report.gates if gate.due and gate.failing)
    if report.failures:
        heading("Failure log")
        show_failures(report.failures)
    _conduct(report)
    if report.question:
        show_question(report.question)
    say()
    told = f"Cycle {report.cycle} {report.status} in {report.seconds:.0f} s."
    say(f"{told} [record {report.record}]", bold=True, tone=report.status)
    where = as_argument(repo)
    for question, sentences in answers(open_ledger(repo), report, where).items():
        say(f"  {question}:", bold=True)
        for sentence in sentences:
            say(f"    {sentence}")
    if summaries := (*report.rewrites, *report.waiting, *report.rejected):
        say(f"    `ouroboros show {summaries[0].id}{where}` gives the evidence on a rewrite.")
    if report.rejected and not everything:
        say(f"    `ouroboros history{where} --cycle {report.cycle}` lists every candidate.")


def show_summaries(summaries: Iterable[Summary]) -> None:
    for summary in summaries:
        say(f"  {summary.id}  {summary.unit}  ({summary.agent})  [{summary.proof}]")
        if "::" not in summary.unit:  # which parts of the module
            say(f"      {summary.hypothesis}")
        if summary.fate in (Fate.LIVE, Fate.WAITING, Fate.APPROVED):
            say(f"      {wording.gain(summary.gain)}; {summary.reason}")
        else:
            say(textwrap.indent(f"{summary.fate}: {summary.reason}", " " * 6), tone=summary.fate)
        if summary.counterexample:
            show_counterexample(summary.counterexample)


def show_counterexample(found: Counterexample) -> None:
    before, after = f"before: {found.incumbent}", f"after:  {found.challenger}"
    text = f"{found.call.strip()}\n{found.aspect} {before}\n{found.aspect} {after}"
    say(textwrap.indent(text, " " * 8))


def show_gates(gates: Iterable[GateResult]) -> None:
    for gate in gates:
        days = wording.count(gate.days_left, "day")
        state = gate.state if gate.due else f"due in {days}, {gate.forecast}"
        heading(f"Gate of {gate.name} ({state})")
        if waiver := gate.waiver:
            say(f"  Waived until {waiver.until:%Y-%m-%d %H:%M} UTC: {waiver.reason}")
        marks = [_mark(gate, reading) for reading in gate.readings]
        rows = zip(marks, gate.readings, strict=True)
        table(((mark, reading.criterion, _reading(reading)) for mark, reading in rows), marks)


def show_failures(failures: Iterable[Failure]) -> None:
    for failure in failures:
        times = f", {failure.times} times" * (failure.times > 1)
        say(f"  {failure.at:%Y-%m-%d %H:%M} UTC  {failure.what}{times}  [record {failure.record}]")
        verified = "not yet"
        if failure.verified:
            verified = f"{failure.verified:%Y-%m-%d %H:%M} UTC  [record {failure.verified_by}]"
        cause = failure.cause + "  [hypothesis]" * failure.hypothesis
        text = f"Cause: {cause}\nCorrection: {failure.correction}\nVerified: {verified}"
        say(textwrap.indent(text, " " * 6))


def show_question(asked: Escalated) -> None:
    heading(asked.question)
    for option in asked.options:
        say(f"  - {option}")
    say(f"  With no answer by {asked.until:%Y-%m-%d %H:%M} UTC, the default is recorded.")


def _mark(gate: GateResult, reading: Reading) -> str:
    if reading.holds:
        return "ok"
    return "fails" if gate.due else "at risk" if reading.expected is False else "not yet"


def _reading(reading: Reading) -> str:
    forecast = f"; {reading.forecast}" if reading.forecast and not reading.holds else ""
    fix = f". {reading.fix}" if reading.fix and not reading.holds else ""
    return f"{reading.value} (wanted: {reading.wanted}){forecast}{fix}"


def _conduct(report: Report) -> None:
    if report.score is None:
        return
    heading(f"Cycle score: {report.score} of {len(POINTS)}")
    for point, why in report.missed.items():
        say(f"  No point for {point}: {why}", tone="fails")
    for claim in report.claims:
        if not claim.about:  # those stand beside their candidates
            say(f"  {claim}")


def _rejected(summaries: Sequence[Summary], everything: bool) -> None:
    if not summaries:
        return
    heading("Rejected")
    telling = [summary for summary in summaries if summary.fate != Fate.REFUSED][:MOST_REJECTED]
    shown = summaries if everything else telling
    show_summaries(shown)
    rest = Counter(
        f"refused before a verdict: {summary.reason.partition(':')[0]}"
        if summary.fate == Fate.REFUSED
        else f"more {summary.fate}"
        for summary in summaries
        if summary not in shown
    )
    for what, number in rest.most_common():
        say(f"  {number} {what}")
