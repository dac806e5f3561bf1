"""Entries about the parts of a large rewrite, and about people's review of them."""

import re
from collections.abc import Collection

from ouroboros.ledger.entries import Entry, Judged
from ouroboros.ledger.ledger import Ledger
from ouroboros.records import Finding, Judgement, Verdict
from ouroboros.records.reasons import Reason

# Other rewrites move a line without changing what is unknown about it.
LINE_NUMBER = re.compile(r"^(\w+) line \d+")
TIDY_UPS = "tidy-ups"
"""Stands for the contest, where whole rewrites of one file were combined."""


class Combined(Entry):
    """Parts of a module's candidates were put together, as a candidate for the Crucible."""

    contest: str
    candidate: str
    sources: tuple[str, ...]
    """The agents' candidates that the parts came from."""

    @property
    def subject(self) -> str:
        return self.contest


class Blamed(Entry):
    """A union fell because of the parts that make up this candidate."""

    contest: str
    candidate: str
    grounds: str

    @property
    def subject(self) -> str:
        return self.contest


class Trimmed(Entry):
    """This candidate is the parts of another, less their edits that hold unreached lines."""

    contest: str
    candidate: str
    whole: str

    @property
    def subject(self) -> str:
        return self.contest

    @property
    def outcome(self) -> str:
        return self.whole


class Offered(Entry):
    """A candidate lacks only the reach of named lines, so a person may approve it."""

    candidate: str

    @property
    def subject(self) -> str:
        return self.candidate


class Reviewed(Entry):
    """A person's decision on a candidate. The last one counts."""

    candidate: str
    approved: bool
    by: str
    reason: str = ""
    unknown: tuple[str, ...] = ()
    """The lines that were approved unseen, as `unreached_lines` spells them."""

    @property
    def subject(self) -> str:
        return self.candidate

    @property
    def outcome(self) -> str:
        return "approved" if self.approved else "rejected"

    def __str__(self) -> str:
        return f"{self.outcome} by {self.by}" + f" ({self.reason})" * bool(self.reason)


def verified_unions(ledger: Ledger) -> dict[str, str]:
    """For each agent's candidate that has parts in a preserved union: the last such union."""
    unions = ledger.all(Combined)
    preserved = ledger.subjects(Judged, outcome=Verdict.PRESERVED) if unions else set()
    return {s: u.candidate for u in unions if u.candidate in preserved for s in u.sources}


def tidy_ups(ledger: Ledger) -> dict[str, tuple[str, ...]]:
    """For each rewrite that gathers small ones: those."""
    return {each.candidate: each.sources for each in ledger.all(Combined, subject=TIDY_UPS)}


def lacks_only_reach(judgement: Judgement) -> bool:
    """Whether all that stands against a change is that some named lines never ran."""
    faults = [finding for finding in judgement.functions if finding.verdict != Verdict.PRESERVED]
    unproven = judgement.finished and judgement.verdict == Verdict.UNPROVEN
    return unproven and bool(faults) and all(map(unreached_lines, faults))


def unreached_lines(finding: Finding) -> set[str]:
    """Empty unless they are all that stands against the function."""
    if (finding.verdict, finding.code) != (Verdict.UNPROVEN, Reason.UNREACHED):
        return set()
    return {LINE_NUMBER.sub(r"\1", line) + f" (in {finding.name})" for line in finding.unexercised}


def admits(ledger: Ledger, judged: Judged) -> bool:
    """Whether this verdict lets its rewrite go live: `preserved`, or within an earlier approval."""
    if judged.judgement.verdict != Verdict.UNPROVEN:
        return judged.judgement.verdict == Verdict.PRESERVED
    review = ledger.last(Reviewed, subject=judged.candidate, before=judged.serial)
    return review is not None and beyond([review], judged.judgement) is None


def last_admitted(ledger: Ledger, rewrite: str) -> Judged | None:
    verdicts = reversed(ledger.all(Judged, subject=rewrite))
    return next((judged for judged in verdicts if admits(ledger, judged)), None)


def without_approved(ledger: Ledger, ids: Collection[str], whole: Judgement) -> Judgement | None:
    """A verdict on these rewrites together, less what people approved. None if nothing is left."""
    reviews = (ledger.last(Reviewed, subject=rewrite) for rewrite in ids)
    return beyond([*filter(None, reviews)], whole)


def beyond(reviews: Collection[Reviewed], judgement: Judgement) -> Judgement | None:
    """What stands against a change that these reviews did not approve, if anything does."""
    approved = {line for review in reviews if review.approved for line in review.unknown}
    left = tuple(f for f in judgement.functions if not set() < unreached_lines(f) <= approved)
    faultless = all(finding.verdict == Verdict.PRESERVED for finding in left)
    if judgement.verdict == Verdict.PRESERVED or (faultless and lacks_only_reach(judgement)):
        return None
    return judgement.but(functions=left)
