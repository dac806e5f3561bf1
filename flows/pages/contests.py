"""What a cycle's contests and verdicts came to."""

from collections.abc import Iterator, Sequence

from flows.review import Item
from ouroboros import wording
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import ContestHeld, Judged, Proposed
from ouroboros.records import Finding
from ouroboros.records.contest import Candidate
from ouroboros.report.blocks import Alarm, Block, Code, Lines, Paragraph, Section, Table
from ouroboros.report.cycle import Fate, Summaries, Summary

MOST_SURVIVORS = 10
FATES: dict[Fate, str] = {
    Fate.DIVERGED: Alarm(Fate.DIVERGED),
    Fate.BROKEN: Alarm(Fate.BROKEN),
    Fate.LIVE: "promoted",  # which stays true after a rollback
}
SURVIVOR = "A survivor is an equivalent mutant, or a change that no input or test noticed."


def leaderboards(ledger: Ledger, cycle: int | None) -> list[Block]:
    """A table for each unit, with the candidates of all its rounds."""
    summaries, boards = Summaries(ledger), dict[str, list[tuple[object, ...]]]()
    for held in ledger.all(ContestHeld, cycle=cycle):
        rows = boards.setdefault(str(held.contest.unit), [])
        for place, each in enumerate(summaries.all((*held.ranked, *held.refused)), 1):
            rank = place if each.id in held.ranked else "-"
            fate = FATES.get(each.fate, each.fate)
            why = Lines((wording.gain(each.gain), each.reason))
            rows.append((rank, Lines((each.agent, each.id)), fate, why))
    header = ("rank", "candidate", "fate", "gain and evidence")
    blocks: list[Block] = [Table(unit, header, rows) for unit, rows in boards.items()]
    if empty := [unit for unit, rows in boards.items() if not rows]:
        blocks.append(Paragraph(f"No agent had a rewrite for {', '.join(empty)}."))
    return blocks


def winning_diffs(ledger: Ledger, winners: Sequence[Summary]) -> Iterator[Block]:
    proposed = queries.latest(ledger, Proposed, [each.id for each in winners])
    for each in winners:
        blocks: list[Block] = [
            Paragraph(f"{each.id} by {each.agent}: {wording.gain(each.gain)}."),
            Paragraph(f"Evidence: {each.reason}."),
            Code(proposed[each.id].candidate.diff, "diff"),
        ]
        yield Section(f"{each.unit}: {each.hypothesis}", blocks)


def under_review(item: Item) -> Section:
    candidate = item.candidate
    unknown = (f"{name}: {line}" for name, lines in item.unknown.items() for line in lines)
    blocks: list[Block] = [
        Paragraph(f"By {candidate.agent}: {wording.gain(candidate.gain)}."),
        Paragraph(f"Evidence: {wording.evidence(item.judgement)}."),
        Code(candidate.diff, "diff"),
        Code("\n".join(unknown), title="Unknown, as nothing ran it"),
    ]
    return Section(f"{candidate.id}  {candidate.unit}: {candidate.hypothesis}", blocks)


def counterexamples(ledger: Ledger, cycle: int | None) -> Iterator[Block]:
    for candidate, finding in _findings(ledger, cycle):
        if found := finding.counterexample:
            outcomes = (found.aspect, found.incumbent, found.challenger)
            blocks: list[Block] = [
                Code(found.call, "python"),
                Table("", ("what", "before", "after"), [outcomes]),
                Code(candidate.diff, "diff"),
            ]
            yield Section(_title(candidate, finding), blocks)


def surviving_mutants(ledger: Ledger, cycle: int | None) -> Iterator[Block]:
    for candidate, finding in _findings(ledger, cycle):
        if (mutation := finding.mutation).survivors:
            score = f"{mutation.killed} of {wording.count(mutation.total, 'mutant')} killed."
            diffs = "\n\n".join(map(str.rstrip, mutation.survivors[:MOST_SURVIVORS]))
            blocks: list[Block] = [Paragraph(score), Paragraph(SURVIVOR), Code(diffs, "diff")]
            yield Section(_title(candidate, finding), blocks)


def _findings(ledger: Ledger, cycle: int | None) -> Iterator[tuple[Candidate, Finding]]:
    verdicts = ledger.all(Judged, cycle=cycle)
    proposed = queries.latest(ledger, Proposed, {judged.candidate for judged in verdicts})
    for judged in verdicts:
        for finding in judged.judgement.functions:
            yield proposed[judged.candidate].candidate, finding


def _title(candidate: Candidate, finding: Finding) -> str:
    return f"{finding.name}, {candidate.id} by {candidate.agent}: {finding.verdict}"
