"""Taking things back. Neither move is ever gated."""

import logging
from collections.abc import Callable

from handoff.history.assembly import Assembly, assemble, stack, verified
from handoff.history.merge import Conflict
from handoff.history.patch import Patch
from handoff.releases.live import Live
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.commits import restore
from ouroboros.ledger.entries import Drop, Dropped, Switched
from ouroboros.ledger.handoffs import Declined
from ouroboros.records import Parity
from ouroboros.records.release import BY_HAND, Move, Release

log = logging.getLogger(__name__)


def way_back(ledger: Ledger, release: Release) -> Release | None:
    """The latest earlier release that holds nothing which was taken back."""
    unconfirmed = ledger.subjects(Dropped, outcome=Drop.UNCONFIRMED.name) - {*release.ids}
    unwanted = queries.taken_back(ledger) | unconfirmed
    left = {release.commit, *(old.commit for old, _ in queries.rollbacks(ledger))}
    earlier = (switched.release for switched in reversed(ledger.all(Switched)))
    return next((r for r in earlier if r.commit not in left and unwanted.isdisjoint(r.ids)), None)


def roll_back(live: Live, release: Release, reason: str) -> Release:
    earlier = way_back(live.ledger, release)
    if earlier is None:
        cause = "There is no earlier release to go back to."
        raise CannotRun(cause, "`ouroboros revert ID` takes back a single rewrite.")
    restore(live.ledger, live.clone, earlier)
    log.info("Rolling back to %s: %s", earlier.commit[:10], reason)
    # Once it has been merged, the same commit is a base that lists no rewrite.
    same = (s.release for s in live.ledger.all(Switched) if s.release.commit == release.commit)
    held = dict.fromkeys(rewrite for each in (release, *same) for rewrite in each.ids)
    lost = [rewrite for rewrite in held if rewrite not in earlier.ids]
    live.switch(release, earlier, Move.ROLLBACK, reason=reason, taken_back=lost)
    return earlier


def revert(
    live: Live,
    release: Release,
    rewrite: str,
    check: Callable[[Release], Parity],
    reason: str = BY_HAND,
) -> Assembly:
    """Switch to the release without one rewrite, and without the later ones that need it."""
    if rewrite not in release.ids:
        if rewrite in queries.merged(live.ledger):
            cause = f"{rewrite} was merged into the base, which Ouroboros never changes."
            raise CannotRun(cause, "Take it out there with `git revert`.")
        raise CannotRun(f"{rewrite} is not live.", "`ouroboros status` lists what is.")
    return take_out(live, release, [rewrite], check, reason)


def take_out_declined(live: Live, check: Callable[[Release], Parity]) -> None:
    """What people have refused does not stay live, where later rewrites would build on it."""
    release = live.release
    declined = queries.latest(live.ledger, Declined, release.ids) if release else {}
    if release and declined:
        reason = "; ".join(dict.fromkeys(each.reason for each in declined.values()))
        take_out(live, release, [each for each in release.ids if each in declined], check, reason)


def take_out(
    live: Live,
    release: Release,
    ids: list[str],
    check: Callable[[Release], Parity],
    reason: str,
    *,
    for_good: bool = True,
) -> Assembly:
    """Switch to the release without these. Unless it is `for_good`, they may be offered again."""
    clone, ledger = live.clone, live.ledger
    place = min(map(release.ids.index, ids))
    start, needing = release.but(rewrites=release.rewrites[:place]), dict[str, Dropped]()
    for rewrite in ids:
        after = release.ids[release.ids.index(rewrite) + 1 :]
        needing |= _needing(ledger, rewrite, tuple(each for each in after if each not in ids))
    later = [other for other in release.ids[place:] if other not in {*ids, *needing}]
    try:
        result = assemble(clone, ledger, start, later, check)
    except CannotRun as error:
        log.warning("Reverting unchecked, as the suite cannot judge. %s", error.cause)
        result = stack(clone, ledger, start, later)
    result.left_out += needing.values()
    if not for_good:
        result.left_out += (
            Dropped(candidate=i, reason=Drop.UNCONFIRMED, detail=reason) for i in ids
        )
    gone, dropped = ids if for_good else [], result.left_out
    live.switch(
        release, result.release, Move.REVERT, reason=reason, taken_back=gone, dropped=dropped
    )
    return result


def _needing(ledger: Ledger, rewrite: str, later: tuple[str, ...]) -> dict[str, Dropped]:
    """Those that were made on top of it, and use a name that goes with it, in whatever file."""
    reverted = verified(ledger, rewrite)[0]
    patch = Patch.of(ledger, reverted)
    undoing, needing = Patch(patch.after, patch.before), {}
    for other in later:
        proposed = verified(ledger, other)[0]
        try:
            if proposed.incumbent != reverted.incumbent:
                Patch.of(ledger, proposed).require_independent(undoing)
        except Conflict as why:
            detail = f"it needs {rewrite}: {why}"
            needing[other] = Dropped(candidate=other, reason=Drop.CONFLICTS, detail=detail)
    return needing
