"""The end of a cycle in the terminal: its report, then what to do next."""

from collections.abc import Iterator
from pathlib import Path

from cli.repository import as_argument
from ouroboros.ledger import open_ledger
from ouroboros.report import sections
from ouroboros.report.answers import answers
from ouroboros.report.blocks import Block, Paragraph, Section, Table
from ouroboros.report.cycle import Report


def summarise(report: Report, repo: Path, *, everything: bool = False) -> Iterator[Block]:
    where = as_argument(repo)
    if report.cycle is None:
        yield Paragraph(f"No cycle ran: {report.reason}. [record {report.record}]", bold=True)
        yield Table(rows=[("Go on:", f"ouroboros resume{where}")])
        return
    yield from sections.cycle(report, everything=everything)
    closing = sections.answered(answers(open_ledger(repo), report, where))
    if summaries := (*report.rewrites, *report.waiting, *report.rejected):
        show = f"ouroboros show {summaries[0].id}{where}"
        closing.append(Paragraph(f"`{show}` gives the evidence on a rewrite."))
    if report.rejected and not everything:
        history = f"ouroboros history{where} --cycle {report.cycle}"
        closing.append(Paragraph(f"`{history}` lists every candidate."))
    ending = f"Cycle {report.cycle} {report.status} in {report.seconds:.0f} s."
    yield Section(f"{ending} [record {report.record}]", closing, report.status)
