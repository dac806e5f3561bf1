"""A cycle's report."""

from collections.abc import Mapping, Sequence

from flows.pages import campaign, reviews
from flows.pages.markdown import bullets, escape, heading, page, prose, stacked, table, tables
from ouroboros import wording
from ouroboros.campaign.failures import Failure
from ouroboros.campaign.score import POINTS
from ouroboros.report.cycle import Fate, Report, Summary


def summary(title: str, answers: Mapping[str, Sequence[str]], links: Mapping[str, str]) -> str:
    """`links` gives the address of each other page, by what it shows."""
    more = " · ".join(f"[{escape(about)}]({address})" for about, address in links.items())
    parts = (f"**{question}.** {prose(' '.join(told))}" for question, told in answers.items())
    return page(heading(title), *parts, more)


def report(told: Report) -> str:
    return page(
        escape(told.opening),
        heading(f"Cycle {told.cycle}: {told.status}", 1),
        escape(told.reason),
        tables(*campaign.gates([gate for gate in told.gates if gate.blocks])),
        bullets(told.question.question, told.question.options) if told.question else "",
        _summaries("Promoted", told.rewrites),
        _summaries("Verified, and waiting", [s for s in told.waiting if s.fate == Fate.WAITING]),
        _summaries("Approved, and waiting", [s for s in told.waiting if s.fate == Fate.APPROVED]),
        _summaries("Merged by people", told.merged),
        _summaries("Rejected", told.rejected),
        table("Failures", ("what", "cause and correction"), [*map(_failure, told.failures)]),
        tables(reviews.checks("The state check", told.checks)),
        table("Claims", ("claim", "proof"), [(claim.text, claim.proof) for claim in told.claims]),
        _score(told),
        told.next and escape(f"Next: {told.next}"),
    )


def _summaries(title: str, summaries: Sequence[Summary]) -> str:
    rows = [
        (
            stacked(summary.unit, f"{summary.id} by {summary.agent}"),
            stacked(
                f"{summary.fate}: {wording.gain(summary.gain)}",
                f"{summary.reason} [{summary.proof}]",
            ),
        )
        for summary in summaries
    ]
    return table(title, ("rewrite", "gain and evidence"), rows)


def _failure(failure: Failure) -> tuple[str, ...]:
    times = f", {failure.times} times" * (failure.times > 1)
    verified = "Not verified yet."
    if failure.verified:
        verified = f"Verified {failure.verified:%Y-%m-%d %H:%M} UTC [record {failure.verified_by}]"
    what = f"{failure.what}{times} [record {failure.record}]"
    cause = failure.cause + " [hypothesis]" * failure.hypothesis
    return (
        stacked(f"{failure.at:%Y-%m-%d %H:%M} UTC", what),
        stacked(cause, failure.correction, verified),
    )


def _score(told: Report) -> str:
    if told.score is None:
        return ""
    title = f"Score: {told.score} of {len(POINTS)}"
    return bullets(title, [f"{point}: {why}" for point, why in told.missed.items()]) or heading(
        title
    )
