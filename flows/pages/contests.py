"""What a cycle's contests and verdicts came to."""

from collections.abc import Iterator, Sequence

from flows.pages.markdown import Alarm, escape, fence, heading, page, sections, stacked, table
from flows.review import Item
from ouroboros import wording
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import ContestHeld, Judged, Proposed
from ouroboros.records import Counterexample, Finding
from ouroboros.records.contest import Candidate
from ouroboros.report.cycle import Fate, Summaries, Summary

MOST_SURVIVORS = 10


def leaderboards(ledger: Ledger, cycle: int | None) -> str:
    """A table for each unit, with the candidates of all its rounds."""
    summaries, boards = Summaries(ledger), dict[str, list[tuple[object, ...]]]()
    for held in ledger.all(ContestHeld, cycle=cycle):
        rows = boards.setdefault(str(held.contest.unit), [])
        for place, summary in enumerate(summaries.all((*held.ranked, *held.refused)), 1):
            rank = place if summary.id in held.ranked else "-"
            fate = (
                Alarm(summary.fate)
                if summary.fate in (Fate.DIVERGED, Fate.BROKEN)
                else summary.fate
            )
            why = stacked(wording.gain(summary.gain), summary.reason)
            rows.append((rank, stacked(summary.agent, summary.id), fate, why))
    header = ("rank", "candidate", "fate", "gain and evidence")
    empty = ", ".join(unit for unit, rows in boards.items() if not rows)
    return page(
        sections([table(unit, header, rows, level=3) for unit, rows in boards.items()]),
        empty and escape(f"No agent had a rewrite for {empty}."),
    )


def winning_diffs(ledger: Ledger, winners: Sequence[Summary]) -> str:
    proposed = queries.latest(ledger, Proposed, [summary.id for summary in winners])
    return sections(
        [
            page(
                heading(f"{summary.unit}: {summary.hypothesis}", 3),
                escape(
                    f"{summary.id} by {summary.agent}, {summary.fate}: {wording.gain(summary.gain)}."
                ),
                escape(f"Evidence: {summary.reason}."),
                fence(proposed[summary.id].candidate.diff, "diff"),
            )
            for summary in winners
        ]
    )


def under_review(items: Sequence[Item]) -> str:
    how = "Give its id to the deployment `approve` or `reject`. These lines never ran:"
    return sections(
        [
            page(
                heading(
                    f"{item.candidate.id}, {item.candidate.unit}: {item.candidate.hypothesis}", 3
                ),
                escape(f"By {item.candidate.agent}: {wording.gain(item.candidate.gain)}."),
                escape(f"Evidence: {wording.evidence(item.judgement)}."),
                fence(item.candidate.diff, "diff"),
                how,
                fence(
                    "\n".join(f"{n}: {line}" for n, lines in item.unknown.items() for line in lines)
                ),
            )
            for item in items
        ]
    )


def counterexamples(ledger: Ledger, cycle: int | None) -> str:
    return sections(
        [
            page(_title(candidate, finding), _shown(found), fence(candidate.diff, "diff"))
            for candidate, finding in _findings(ledger, cycle)
            if (found := finding.counterexample)
        ]
    )


def surviving_mutants(ledger: Ledger, cycle: int | None) -> str:
    return sections(
        [
            page(
                _title(candidate, finding),
                f"{mutation.killed} of {wording.count(mutation.total, 'mutant')} killed.",
                "A survivor is an equivalent mutant, or a change that no input or test noticed.",
                fence("\n\n".join(map(str.rstrip, mutation.survivors[:MOST_SURVIVORS])), "diff"),
            )
            for candidate, finding in _findings(ledger, cycle)
            if (mutation := finding.mutation).survivors
        ]
    )


def _findings(ledger: Ledger, cycle: int | None) -> Iterator[tuple[Candidate, Finding]]:
    verdicts = ledger.all(Judged, cycle=cycle)
    proposed = queries.latest(ledger, Proposed, {judged.candidate for judged in verdicts})
    for judged in verdicts:
        for finding in judged.judgement.functions:
            yield proposed[judged.candidate].candidate, finding


def _title(candidate: Candidate, finding: Finding) -> str:
    return heading(f"{finding.name}, {candidate.id} by {candidate.agent}: {finding.verdict}", 3)


def _shown(found: Counterexample) -> str:
    differs = [(found.aspect, found.incumbent, found.challenger)]
    return page(fence(found.call, "python"), table("", ("what", "before", "after"), differs))
