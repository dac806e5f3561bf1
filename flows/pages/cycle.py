"""A cycle's two pages: the summary, with all that calls for a person, and the details."""

from collections.abc import Iterator, Mapping, Sequence

from flows import review
from flows.pages import campaign, contests
from handoff import Handoff
from ouroboros.ledger.entries import CycleEnded
from ouroboros.ledger.handoffs import Noted
from ouroboros.records.spec import Spec
from ouroboros.report import sections
from ouroboros.report.blocks import Block, Links, Paragraph, Prose, Section, shown
from ouroboros.report.cycle import Report


def summary(
    handoff: Handoff, report: Report, told: Mapping[str, Sequence[str]], links: Links
) -> Iterator[Block]:
    ledger = handoff.ledger
    yield from sections.answered(told)
    yield links
    yield from (sections.gate(gate) for gate in report.gates if gate.blocks)
    if offered := review.on_live(handoff.repo, ledger, review.offered(ledger)):
        how = Prose("Give a rewrite's id to `ouroboros approve` or `ouroboros reject`.")
        yield Section("For your review", [Paragraph(how), *map(contests.under_review, offered)])
    yield Section("Promoted in this cycle", [*contests.winning_diffs(ledger, report.rewrites)])
    yield Section("Verified, and waiting", [*contests.winning_diffs(ledger, report.waiting)])
    yield Section("Where rewrites diverged", [*contests.counterexamples(ledger, report.cycle)])


def details(handoff: Handoff, report: Report, spec: Spec | None) -> list[Block]:
    ledger = handoff.ledger
    earlier = ledger.last(CycleEnded, before=report.record)
    since = earlier.serial if earlier else 0  # so that a rollback's note is among them
    notes = ledger.all(Noted, after=since)
    boards = contests.leaderboards(ledger, report.cycle)
    whole = [*sections.cycle(report, everything=True), Paragraph(Prose(report.next))]
    parts: dict[str, Sequence[Block]] = {
        "The whole report, with its score": whole,
        "Each contest's candidates": boards,
        "Surviving mutants": [*contests.surviving_mutants(ledger, report.cycle)],
        "The handoff note": [*map(sections.note, notes)],
        "The spec, and the hotspots": campaign.spec_summary(spec) if spec else [],
        "The agents, side by side": campaign.strategy(ledger) if shown(boards) else [],
    }
    return [Section(title, blocks, folded=True) for title, blocks in parts.items()]
