"""Questions that several parts ask of the ledger."""

from datetime import date
from itertools import pairwise

from ouroboros.campaign import clock
from ouroboros.contest import Usage
from ouroboros.errors import CannotRun
from ouroboros.ledger.entries import Began, ContestHeld, Drop, Dropped, Proposed, Switched
from ouroboros.ledger.ledger import Ledger
from ouroboros.release import Move, Release
from ouroboros.settings import Settings


def day_zero(ledger: Ledger, settings: Settings) -> date:
    began = ledger.last(Began)
    return settings.campaign.start or (began.at if began else clock.now()).date()


def spent_today(ledger: Ledger) -> Usage:
    midnight = clock.now().replace(hour=0, minute=0, second=0, microsecond=0)
    return sum((held.contest.spent for held in ledger.all(ContestHeld, since=midnight)), Usage())


def taken_back(ledger: Ledger) -> set[str]:
    switches = (
        s for move in (Move.ROLLBACK, Move.REVERT) for s in ledger.all(Switched, outcome=move)
    )
    return {rewrite for switched in switches for rewrite in switched.taken_back}


def merged(ledger: Ledger) -> set[str]:
    return ledger.subjects(Dropped, outcome=Drop.MERGED.name)


def rollbacks(ledger: Ledger) -> list[tuple[Release, Release]]:
    """For each rollback, the release that it left and the one that it went to."""
    if not ledger.last(Switched, outcome=Move.ROLLBACK):
        return []
    steps = pairwise(ledger.all(Switched))
    return [(old.release, new.release) for old, new in steps if new.move == Move.ROLLBACK]


def find_candidate(ledger: Ledger, prefix: str) -> Proposed:
    found = sorted(ledger.subjects(Proposed, prefix=prefix.lower()))
    if len(found) > 1:
        some = ", ".join(found[:3])
        raise CannotRun(f"`{prefix}` begins several ids, such as {some}.", "Give more of the id.")
    proposed = ledger.last(Proposed, subject=found[0]) if found else None
    if proposed is None:
        raise CannotRun(f"No candidate has the id `{prefix}`.", "`ouroboros history` lists them.")
    return proposed
