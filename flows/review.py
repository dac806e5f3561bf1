"""What waits for a person's review, and their decision. The terminal and the UI share this."""

import contextlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from handoff import version_of
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import Drop, Dropped, Judged, Proposed
from ouroboros.ledger.parts import (
    Offered,
    Reviewed,
    Trimmed,
    admits,
    lacks_only_reach,
    unreached_lines,
)
from ouroboros.ledger.recovery import record_order
from ouroboros.metrics import cost
from ouroboros.records import Judgement, Verdict
from ouroboros.records.contest import Candidate
from ouroboros.redact import redact
from ouroboros.syntax import source
from ouroboros.target import open_clone

LISTS_THEM = "`ouroboros review` lists what can be approved."
Read = Callable[[str], bytes | None]


@dataclass(frozen=True)
class Item:
    candidate: Candidate
    """With its edits, diff and gain on what is live now."""
    judgement: Judgement

    @property
    def unknown(self) -> dict[str, tuple[str, ...]]:
        """The lines and branches that never ran, by function."""
        return {f.name: f.unexercised for f in self.judgement.functions if unreached_lines(f)}


def offered(ledger: Ledger) -> set[str]:
    """Those that nobody has decided on since they were last offered. A rejection is for good."""
    offers = queries.latest(ledger, Offered, ledger.subjects(Offered) - _settled(ledger))
    reviews = queries.latest(ledger, Reviewed, offers)
    answered = {
        r.subject for r in reviews.values() if not r.approved or r.serial > offers[r.subject].serial
    }
    verdicts = queries.latest(ledger, Judged, offers.keys() - answered)
    return {rewrite for rewrite, judged in verdicts.items() if lacks_only_reach(judged.judgement)}


def approved(ledger: Ledger) -> set[str]:
    """Those that wait for a cycle. An approval lapses once anything new stands against it."""
    ids = ledger.subjects(Reviewed, outcome="approved") - _settled(ledger)
    found = set()
    for rewrite, review in queries.latest(ledger, Reviewed, ids).items():
        verdicts = ledger.all(Judged, subject=rewrite, after=review.serial)
        drops = ledger.all(Dropped, subject=rewrite, after=review.serial)
        doubted = any(each.judgement.finished and not admits(ledger, each) for each in verdicts)
        if review.approved and not doubted and all(d.reason == Drop.CONFLICTS for d in drops):
            found.add(rewrite)
    return found


def decided(ledger: Ledger) -> set[str]:
    """Those that have left the contests: rejected, or approved and waiting."""
    reviews = queries.latest(ledger, Reviewed, ledger.subjects(Reviewed, outcome="rejected"))
    return approved(ledger) | {rewrite for rewrite, each in reviews.items() if not each.approved}


def items(ledger: Ledger, ids: Collection[str], read: Read) -> list[Item]:
    """Those of these candidates that still apply and gain something, the largest gain first."""
    verdicts, found = queries.latest(ledger, Judged, ids), []
    for rewrite, proposed in queries.latest(ledger, Proposed, ids, outcome="RANKED").items():
        candidate = _carried(ledger, proposed, read)
        if candidate and cost(candidate.gain) > 0:
            found.append(Item(candidate, verdicts[rewrite].judgement))
    return sorted(found, key=lambda item: (-cost(item.candidate.gain), item.candidate.id))


def _carried(ledger: Ledger, proposed: Proposed, read: Read) -> Candidate | None:
    """Where its trimmed form has landed, it is what is left to do."""
    # The Forge takes a second to import, and `status` seldom has anything under review.
    from forge.parts.assembly import Outdated
    from forge.parts.unions import carried

    before, after = ledger.recall(proposed.before), ledger.recall(proposed.after)
    lesser = [each.candidate for each in ledger.all(Trimmed, outcome=proposed.subject)]
    forms = queries.latest(ledger, Proposed, lesser, outcome="RANKED").values()
    for landed in ({}, *(ledger.recall(each.after) for each in forms)):
        with contextlib.suppress(Outdated, source.Unreadable):
            return carried(proposed.candidate, {**before, **landed}, after, read)
    return None


def on_live(repo: Path, ledger: Ledger, ids: Collection[str]) -> list[Item]:
    release = queries.live(ledger)
    if not (ids and release):
        return []
    clone = open_clone(repo)
    return items(ledger, ids, partial(clone.read, version_of(clone, release)))


def approve(repo: Path, ledger: Ledger, prefix: str, by: str, reason: str) -> Reviewed:
    rewrite = _undecided(ledger, prefix)
    judged = ledger.last(Judged, subject=rewrite)
    if judged is None:
        raise CannotRun(f"{rewrite} has had no verdict, so it cannot be approved.", LISTS_THEM)
    judgement = judged.judgement
    if judgement.verdict == Verdict.PRESERVED:
        raise CannotRun(f"{rewrite} is preserved, and needs no approval.", LISTS_THEM)
    if not lacks_only_reach(judgement):
        cause = f"{rewrite} is {judgement.verdict}, and cannot be approved: {judgement.reason}"
        raise CannotRun(
            cause, "Only a part that lacks nothing but the reach of named lines can be."
        )
    if not ledger.last(Offered, subject=rewrite):
        raise CannotRun(f"{rewrite} is a union, whose parts are reviewed one by one.", LISTS_THEM)
    if not on_live(repo, ledger, [rewrite]):
        raise CannotRun(f"The code that {rewrite} rewrites has changed since.", LISTS_THEM)
    unknown = sorted(line for finding in judgement.functions for line in unreached_lines(finding))
    return _recorded(ledger, rewrite, by, reason, approved=True, unknown=tuple(unknown))


def reject(ledger: Ledger, prefix: str, by: str, reason: str) -> Reviewed:
    return _recorded(ledger, _undecided(ledger, prefix), by, reason, approved=False)


def _recorded(
    ledger: Ledger,
    rewrite: str,
    by: str,
    reason: str,
    approved: bool,
    unknown: tuple[str, ...] = (),
) -> Reviewed:
    by, reason = (redact(" ".join(text.split())) for text in (by, reason))
    review = Reviewed(candidate=rewrite, approved=approved, by=by, reason=reason, unknown=unknown)
    record_order(ledger, review)
    return review


def _undecided(ledger: Ledger, prefix: str) -> str:
    rewrite = queries.find_candidate(ledger, prefix).candidate.id
    if rewrite in queries.taken_back(ledger):
        raise CannotRun(f"{rewrite} was taken back, and is not offered again.", LISTS_THEM)
    if rewrite in _settled(ledger):
        raise CannotRun(f"{rewrite} is live.", f"`ouroboros revert {rewrite}` takes it out.")
    return rewrite


def _settled(ledger: Ledger) -> set[str]:
    release = queries.live(ledger)
    live = release.ids if release else ()
    return {*live, *queries.merged(ledger), *queries.taken_back(ledger)}
