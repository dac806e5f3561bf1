"""Judging live's rewrites again, once the judge or the environment is not what verified them.

Each is judged alone, against the commit before it. So a cycle with a short budget gets through
some of them, and a bad verdict names its rewrite.
"""

import logging
from collections.abc import Callable

from handoff.history.assembly import verified
from handoff.history.commits import version_of
from handoff.releases.live import Live
from handoff.releases.undo import take_out
from ouroboros import wording
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import Judged
from ouroboros.ledger.parts import admits
from ouroboros.records import Judgement, Parity, Verdict, Version
from ouroboros.records.release import Release

log = logging.getLogger(__name__)

Rejudge = Callable[[Version, Version], Judgement]
"""The Crucible, given an incumbent and a challenger. It may end unfinished."""


def judge_again(
    live: Live, judge: Rejudge, suite: Callable[[Release], Parity], has_time: Callable[[], bool]
) -> str | None:
    """Returns why rewrites were taken back, if any was."""
    ledger, reasons = live.ledger, []
    for rewrite in _owed(ledger):
        release = live.release
        if release is None or rewrite not in release.ids:
            continue  # it left with one that it needs
        if not has_time():
            break
        judged = _verdict(live, release, rewrite, judge)
        found = judged.judgement
        if not found.finished or admits(ledger, judged):
            continue
        unit = verified(ledger, rewrite)[0].candidate.unit
        reason = f"judged again, the rewrite of {unit} is {found.verdict}: {found.reason}"
        log.warning("Taking it out of live: %s", reason)
        # One that is merely unproven may come back, once there are tests for it.
        refuted = found.verdict != Verdict.UNPROVEN
        take_out(live, release, [rewrite], suite, reason.rstrip("."), for_good=refuted)
        reasons += [reason.rstrip(".")] * refuted
    if left := queries.unconfirmed(ledger):
        some = wording.count(len(left), "live rewrite")
        log.warning("The budget left no time to judge %s again. Delivery waits for that.", some)
    return "; ".join(reasons) or None


def _owed(ledger: Ledger) -> list[str]:
    """One that ran out of time goes last and rests for a cycle, or it would take every budget."""
    ids = queries.unconfirmed(ledger)
    tried = queries.latest(ledger, Judged, ids, after=queries.evidence_since(ledger))
    overran = {id: judged for id, judged in tried.items() if not judged.judgement.finished}
    rested = (id for id, judged in overran.items() if (judged.cycle or 0) + 1 != ledger.cycle)
    again = sorted(rested, key=lambda id: overran[id].serial)
    return [*(id for id in ids if id not in overran), *again]


def _verdict(live: Live, release: Release, rewrite: str, judge: Rejudge) -> Judged:
    ledger, place = live.ledger, release.ids.index(rewrite)
    old, new = (
        version_of(live.clone, release.but(rewrites=release.rewrites[:number]))
        for number in (place, place + 1)
    )
    known = ledger.last(Judged, subject=rewrite, after=queries.evidence_since(ledger))
    if known and known.judgement.finished and known.incumbent == old.key:
        return known  # a cycle was cut short before it could act on this
    log.info("Judging the live rewrite %s again", rewrite)
    ledger.append(Judged(candidate=rewrite, judgement=judge(old, new), incumbent=old.key))
    return ledger.all(Judged, subject=rewrite, last=1)[0]
