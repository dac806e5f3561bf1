"""Which switch of a service is still owed its watch, and how a watch ends."""

import contextlib

from handoff.releases.live import Live, Overtaken
from handoff.releases.undo import roll_back
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import Switched
from ouroboros.ledger.handoffs import Watched
from ouroboros.redact import redact


def watch_of(ledger: Ledger, switched: Switched) -> Watched | None:
    return ledger.last(Watched, subject=switched.release.commit, after=switched.serial)


def unwatched(ledger: Ledger) -> Switched | None:
    """The last switch, if it went forward to other code and has not passed a watch."""
    switches = ledger.all(Switched, last=2)
    if len(switches) < 2:
        return None
    before, last = switches
    if not last.move.is_forward or before.release.commit == last.release.commit:
        return None
    watched = watch_of(ledger, last)
    return None if watched and watched.passed else last


def conclude(live: Live, switched: Switched, passed: bool, detail: str, requests: int = 0) -> None:
    """The finding is written first, so that whoever starts next finishes the rollback."""
    release, detail = switched.release, redact(detail)
    if not watch_of(live.ledger, switched):
        watched = Watched(commit=release.commit, passed=passed, detail=detail, requests=requests)
        live.ledger.append(watched)
    if not passed:
        with contextlib.suppress(Overtaken):
            roll_back(live, release, detail)
