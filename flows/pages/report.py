"""A cycle's report."""

from collections.abc import Sequence

from flows.markdown import bold, bullets, escape, heading, page, table, tables
from flows.pages import campaign, reviews
from ouroboros import wording
from ouroboros.campaign.failures import Failure
from ouroboros.campaign.report import Report, Story
from ouroboros.campaign.score import POINTS


def report(told: Report) -> str:
    return page(
        escape(told.opening),
        heading(f"Cycle {told.cycle}: {told.status}", 1),
        told.reason and bold(told.reason),
        tables(*campaign.gates([gate for gate in told.gates if gate.blocks])),
        bullets(told.question.question, told.question.options) if told.question else "",
        _gains("Promoted", told.rewrites),
        _gains("Verified, and waiting", told.waiting),
        _gains("Merged by people", told.merged),
        table(
            "Rejected",
            ("unit", "agent", "fate", "why", "proof"),
            [(s.unit, s.agent, s.fate, s.reason, s.proof) for s in told.rejected],
        ),
        table(
            "Failures",
            ("when", "what", "root cause", "correction", "verified"),
            [*map(_failure, told.failures)],
        ),
        tables(reviews.checks("The state check", told.checks)),
        table("Claims", ("claim", "proof"), [(claim.text, claim.proof) for claim in told.claims]),
        _score(told),
        told.next and escape(f"Next: {told.next}"),
    )


def _gains(title: str, stories: Sequence[Story]) -> str:
    rows = [(s.unit, s.agent, s.id, wording.gain(s.gain), s.reason, s.proof) for s in stories]
    return table(title, ("unit", "agent", "id", "gain", "evidence", "proof"), rows)


def _failure(failure: Failure) -> tuple[str, ...]:
    times = f", {failure.times} times" * (failure.times > 1)
    verified = failure.verified
    return (
        f"{failure.at:%Y-%m-%d %H:%M} UTC",
        f"{failure.what}{times} [record {failure.record}]",
        failure.cause + " [hypothesis]" * failure.hypothesis,
        failure.correction,
        f"{verified:%Y-%m-%d %H:%M} UTC [record {failure.verified_by}]" if verified else "not yet",
    )


def _score(told: Report) -> str:
    if told.score is None:
        return ""
    title = f"Score: {told.score} of {len(POINTS)}"
    return bullets(title, [f"{point}: {why}" for point, why in told.missed.items()]) or heading(
        title
    )
