"""What people approved is judged again on the live release before it may join it."""

import logging

from flows import review
from flows.stages import contests
from flows.stages.state import Cycle
from ouroboros.ledger import queries
from ouroboros.ledger.entries import Judged
from ouroboros.ledger.parts import Reviewed, admits, beyond
from ouroboros.records import Verdict
from ouroboros.records.contest import Candidate
from ouroboros.target.layout import is_under

log = logging.getLogger(__name__)


def waiting(cycle: Cycle) -> list[Candidate]:
    """With their edits on today's incumbent."""
    ids = review.approved(cycle.ledger)
    items = review.items(cycle.ledger, ids, cycle.read)
    return [
        candidate
        for candidate in (item.candidate for item in items)
        if not cycle.only or is_under(candidate.unit.path, cycle.only.path)
    ]


def holds(cycle: Cycle, candidate: Candidate) -> bool:
    """Whether nothing is unknown about it, here and now, that the person did not see."""
    ledger, key = cycle.ledger, cycle.incumbent.version.key
    known = ledger.last(Judged, subject=candidate.id)
    current = known and known.incumbent == key and known.serial > queries.evidence_since(ledger)
    if known and current and admits(ledger, known):
        return True
    approval = ledger.last(Reviewed, subject=candidate.id)
    if approval is None or cycle.seconds_left <= 0:
        return False
    judgement = contests.verdict(cycle, candidate)
    covered = beyond([approval], judgement) is None
    if covered and judgement.verdict != Verdict.PRESERVED:
        judgement = judgement.but(reason=f"Some lines never ran, and it was {approval}.")
    log.info("Crucible: %s, which was approved: %s", candidate.id, judgement.reason)
    ledger.append(
        contests.proposed(cycle, candidate),
        Judged(candidate=candidate.id, judgement=judgement, incumbent=key),
        *([] if covered else contests.offer(candidate, judgement)),
    )
    return covered
