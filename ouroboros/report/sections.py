"""The parts of a cycle's report, alike in the terminal and in the UI."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ouroboros import wording
from ouroboros.campaign.failures import Failure
from ouroboros.campaign.score import POINTS
from ouroboros.ledger.conduct import StateCheck
from ouroboros.ledger.entries import GateResult, Reading
from ouroboros.ledger.handoffs import Noted
from ouroboros.ledger.orders import Escalated
from ouroboros.records import Counterexample
from ouroboros.report.blocks import (
    FAILS,
    Alarm,
    Block,
    Bullets,
    Code,
    Paragraph,
    Prose,
    Section,
    Table,
)
from ouroboros.report.cycle import Fate, Report, Summary

MOST_REJECTED = 8
MOST_NAMED = 3


def cycle(report: Report, *, everything: bool) -> Iterator[Block]:
    """Without `everything`, checks that passed and most rejected candidates are left out."""
    waiting = [each for each in report.waiting if each.fate == Fate.WAITING]
    approved = [each for each in report.waiting if each.fate == Fate.APPROVED]
    yield Paragraph(report.opening)
    yield from (gate(each) for each in report.gates if each.due and each.failing)
    yield Section("Promoted", candidates(report.rewrites))
    yield Section("Verified, and waiting", candidates(waiting))
    yield Section("Approved, and waiting", candidates(approved))
    yield Section("Merged by people", candidates(report.merged))
    yield Section("Rejected", _rejected(report.rejected, everything))
    yield checks("The state check", [c for c in report.checks if everything or not c.ok])
    yield Section("Failure log", failures(report.failures))
    if report.score is not None:
        yield Section(f"Cycle score: {report.score} of {len(POINTS)}", [*_conduct(report)])
    if report.question:
        yield question(report.question)


def answered(answers: Mapping[str, Sequence[str]]) -> list[Block]:
    return [
        Section(f"{asked}:", [Paragraph(Prose("\n".join(sentences)))])
        for asked, sentences in answers.items()
    ]


def candidates(summaries: Iterable[Summary]) -> list[Block]:
    return [
        Section(f"{each.id}  {each.unit}  ({each.agent})  [{each.proof}]", [*_fate(each)])
        for each in summaries
    ]


def counterexample(found: Counterexample) -> Code:
    before, after = f"before: {found.incumbent}", f"after:  {found.challenger}"
    return Code(f"{found.call.strip()}\n{found.aspect} {before}\n{found.aspect} {after}")


def some(summaries: Sequence[Summary]) -> str:
    """How many rewrites, and of what."""
    names = [*dict.fromkeys(summary.unit.rpartition("::")[2] for summary in summaries)]
    if len(names) > MOST_NAMED:
        names[MOST_NAMED:] = ["..."]
    return f"{wording.count(len(summaries), 'rewrite')} ({', '.join(names)})"


def gate(result: GateResult) -> Table:
    header = ["criterion", "state", "value", "threshold"]
    if not result.due:
        header.append("forecast")
    rows = [_reading(result, reading)[: len(header)] for reading in result.readings]
    title = f"Gate of {result.name} ({standing_of(result)})"
    return Table(Alarm(title) if result.blocks else title, header, rows)


def standing_of(result: GateResult) -> str:
    if result.blocks:
        return Alarm("blocks promotion")
    state = "fails" if result.failing else "holds"
    if not result.due:
        state = f"due in {wording.count(result.days_left, 'day')}, {result.forecast}"
    if waiver := result.waiver:
        state += f", waived until {wording.moment(waiver.until)}: {waiver.reason}"
    return state


def way_past(result: GateResult, where: str = "") -> Iterator[str]:
    """Why a gate blocks, and what a person can do."""
    yield from (f"{reading.complaint} {reading.fix}".strip() for reading in result.failing)
    yield waiving(result, where)


def waiving(result: GateResult, where: str) -> str:
    return f"Or waive the gate: `ouroboros waive {result.day}{where} --for 7d --reason WHY`."


def checks(title: str, each: Sequence[StateCheck]) -> Table:
    rows = [(check.name, "ok" if check.ok else FAILS, check.detail) for check in each]
    return Table(title, ("check", "state", "detail"), rows)


def failures(each: Iterable[Failure]) -> list[Block]:
    return [*map(_failure, each)]


def question(asked: Escalated) -> Section:
    default = f"With no answer by {wording.moment(asked.until)}, the default is recorded."
    return Section(asked.question, [Bullets([*map(Prose, asked.options)]), Paragraph(default)])


def note(noted: Noted) -> Section:
    parts = [Section(name, [Bullets(items)]) for name, items in noted.parts().items()]
    return Section(f"{noted.title} ({wording.moment(noted.at)})", parts)


def _fate(summary: Summary) -> Iterator[Block]:
    if "::" not in summary.unit:  # which parts of the module
        yield Paragraph(summary.hypothesis)
    if summary.fate in (Fate.LIVE, Fate.WAITING, Fate.APPROVED):
        yield Paragraph(f"{wording.gain(summary.gain)}; {summary.reason}")
    else:
        yield Paragraph(f"{summary.fate}: {summary.reason}", summary.fate)
    if summary.counterexample:
        yield counterexample(summary.counterexample)


def _rejected(summaries: Sequence[Summary], everything: bool) -> list[Block]:
    judged = [each for each in summaries if each.fate != Fate.REFUSED]
    listed = summaries if everything else judged[:MOST_REJECTED]
    rest = Counter(_kind_of_rejection(each) for each in summaries if each not in listed)
    return [*candidates(listed), *(Paragraph(f"{n} {kind}") for kind, n in rest.most_common())]


def _kind_of_rejection(summary: Summary) -> str:
    if summary.fate == Fate.REFUSED:
        return f"refused before a verdict: {summary.reason.partition(':')[0]}"
    return f"more {summary.fate}"


def _reading(result: GateResult, reading: Reading) -> tuple[str, ...]:
    if reading.holds:
        return reading.criterion, "ok", reading.value, reading.wanted, ""
    state: str = FAILS
    if not result.due:
        state = "at risk" if reading.expected is False else "not yet"
    wanted = Prose(f"{reading.wanted}. {reading.fix}") if reading.fix else reading.wanted
    return reading.criterion, state, reading.value, wanted, reading.forecast


def _failure(failure: Failure) -> Section:
    times = f", {failure.times} times" if failure.times > 1 else ""
    title = f"{wording.moment(failure.at)}  {failure.what}{times}  [record {failure.record}]"
    cause = f"{failure.cause}  [hypothesis]" if failure.hypothesis else failure.cause
    verified = "not yet"
    if failure.verified:
        verified = f"{wording.moment(failure.verified)}  [record {failure.verified_by}]"
    lines = (f"Cause: {cause}", f"Correction: {failure.correction}", f"Verified: {verified}")
    return Section(title, [*map(Paragraph, lines)])


def _conduct(report: Report) -> Iterator[Block]:
    for point, why in report.missed.items():
        yield Paragraph(f"No point for {point}: {why}", "fails")
    # A claim about a candidate stands beside that candidate.
    yield Bullets([str(claim) for claim in report.claims if not claim.about])
