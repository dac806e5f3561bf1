"""Questions that several parts ask of the ledger."""

import json
from collections.abc import Collection
from datetime import UTC, date, timedelta
from typing import Any, TypeVar

from sqlalchemy import select

from ouroboros import clock
from ouroboros.errors import CannotRun
from ouroboros.ledger import conditions
from ouroboros.ledger.database import transaction
from ouroboros.ledger.entries import (
    Began,
    Checked,
    ContestHeld,
    CycleStarted,
    Drilled,
    Drop,
    Dropped,
    Entry,
    Judged,
    Proposed,
    StopAsked,
    Switched,
    Switching,
)
from ouroboros.ledger.handoffs import Declined, Delivered, PullRequestChanged, PullState, Shadowed
from ouroboros.ledger.ledger import Ledger
from ouroboros.ledger.orders import StopOrdered
from ouroboros.ledger.parts import admits, tidy_ups
from ouroboros.ledger.tables import entries
from ouroboros.records.contest import Usage
from ouroboros.records.release import Move, Release
from ouroboros.settings import Settings

E = TypeVar("E", bound=Entry)

BATCH = 500  # a database takes only so many parameters
EFFECTS = (Switching, ContestHeld, Judged, Drilled, Shadowed, Delivered)
"""What a cycle writes when it acts, and not merely accounts for itself."""
# A write that was under way when the stop came is not disobedience.
TIME_TO_OBEY = timedelta(seconds=2)


def day_zero(ledger: Ledger, settings: Settings) -> date:
    began = ledger.first(Began)
    return settings.campaign.start or (began.at if began else clock.now()).date()


def today(ledger: Ledger, settings: Settings) -> int:
    """The campaign's day. It never goes back with the clock, or a due gate would open."""
    now = clock.now()
    reached = max(now, ledger.newest_time(CycleStarted) or now)
    return (reached.date() - day_zero(ledger, settings)).days


def spent_today(ledger: Ledger) -> Usage:
    midnight = clock.now().replace(hour=0, minute=0, second=0, microsecond=0)
    return sum((held.contest.spent for held in ledger.all(ContestHeld, since=midnight)), Usage())


def latest(ledger: Ledger, kind: type[E], subjects: Collection[str], **where: Any) -> dict[str, E]:
    """The last entry of each subject that has one, in far less time than asking for each."""
    wanted = sorted(subjects)
    batches = (wanted[start : start + BATCH] for start in range(0, len(wanted), BATCH))
    return {e.subject: e for batch in batches for e in ledger.all(kind, among=batch, **where)}


def live(ledger: Ledger) -> Release | None:
    switched = ledger.last(Switched)
    return switched.release if switched else None


def evidence_since(ledger: Ledger) -> int:
    """The serial from which on verdicts are those of today's judge, in today's environment."""
    changed = conditions.last_change(ledger)
    return changed.serial if changed else 0


def suite_on(ledger: Ledger, release: Release) -> Checked | None:
    """The last run of the suite on this release as live, in today's environment."""
    return ledger.last(Checked, subject=release.commit, after=conditions.environment_since(ledger))


def unconfirmed(ledger: Ledger) -> list[str]:
    """Live's rewrites that today's judge has not passed in today's environment."""
    release, since = live(ledger), evidence_since(ledger)
    if release is None or not since:
        return []
    # Advancing judges all that it carries.
    advanced = ledger.last(Switched, outcome=Move.ADVANCE, after=since)
    carried = advanced.release.ids if advanced and advanced.release.base == release.base else ()
    rest = [rewrite for rewrite in release.ids if rewrite not in carried]
    judged = latest(ledger, Judged, rest, after=since)
    return [each for each in rest if each not in judged or not admits(ledger, judged[each])]


def taken_back(ledger: Ledger) -> set[str]:
    return set(taking_back(ledger))


def taking_back(ledger: Ledger) -> dict[str, Entry]:
    """For each rewrite that was taken back, the switch or the refusal that did it."""
    switches = (
        s for move in (Move.ROLLBACK, Move.REVERT) for s in ledger.all(Switched, outcome=move)
    )
    found: dict[str, Entry] = {declined.subject: declined for declined in ledger.all(Declined)}
    found |= {rewrite: switched for switched in switches for rewrite in switched.taken_back}
    gathered = tidy_ups(ledger) if found else {}
    return {small: found[w] for w in gathered.keys() & found for small in gathered[w]} | found


def merged(ledger: Ledger) -> set[str]:
    return ledger.subjects(Dropped, outcome=Drop.MERGED.name)


def open_pull_request(ledger: Ledger) -> PullRequestChanged | None:
    """As last heard."""
    last = ledger.last(PullRequestChanged)
    return last if last and last.state == PullState.OPEN else None


def rollbacks(ledger: Ledger) -> list[tuple[Release, Release]]:
    """For each rollback, the release that it left and the one that it went to."""
    steps = (
        (ledger.last(Switched, before=back.serial), back)
        for back in ledger.all(Switched, outcome=Move.ROLLBACK)
    )
    return [(old.release, new.release) for old, new in steps if old]


def added_by(ledger: Ledger, switched: Switched) -> set[str]:
    before = ledger.last(Switched, before=switched.serial)
    return {*switched.release.ids} - {*(before.release.ids if before else ())}


def stops(ledger: Ledger, cycle: int | None = None, **where: Any) -> list[StopAsked]:
    """Each stop that a cycle was given. One that it never acknowledged has the serial 0."""
    heard = ledger.all(StopAsked, **where, **({"cycle": cycle} if cycle else {}))
    acknowledged = {None, *(stop.cycle for stop in heard)}
    unheard = (
        StopAsked(asked=order.at, cycle=order.running, at=order.at)
        for order in ledger.all(StopOrdered, **where)
        if order.running not in acknowledged and cycle in (None, order.running)
    )
    return [*heard, *unheard]


def effect_after(ledger: Ledger, stop: StopAsked) -> Entry | None:
    """What shows that the stop was ignored, if it was."""
    # By serial too: if the clock was set back, work from before the order has a later time.
    order = ledger.last(StopOrdered, since=stop.asked, until=stop.asked + TIME_TO_OBEY)
    after = order.serial if order and order.at == stop.asked else 0
    late: list[dict[str, Any]] = [{"since": stop.asked + TIME_TO_OBEY, "after": after}]
    late += [{"after": stop.serial}] if stop.serial else []
    found = (e for when in late for k in EFFECTS for e in ledger.all(k, cycle=stop.cycle, **when))
    return next((e for e in found if e.outcome != Move.ROLLBACK), None)  # that is never stopped


def records(ledger: Ledger, serials: Collection[int]) -> dict[int, dict[str, Any]]:
    """Entries of any kind, as they are stored."""
    query = select(entries).where(entries.c.id.in_(serials))
    with transaction(ledger.engine) as connection:
        return {
            row.id: {
                "record": row.id,
                "kind": row.kind,
                "cycle": row.cycle,
                "at": row.at.replace(tzinfo=UTC).isoformat(),
                "entry": json.loads(row.body),
            }
            for row in connection.execute(query)
            if row.target == ledger.target
        }


def find_candidate(ledger: Ledger, prefix: str) -> Proposed:
    found = sorted(ledger.subjects(Proposed, prefix=prefix.lower()))
    if len(found) > 1:
        some = ", ".join(found[:3])
        raise CannotRun(f"`{prefix}` begins several ids, such as {some}.", "Give more of the id.")
    proposed = ledger.last(Proposed, subject=found[0]) if found else None
    if proposed is None:
        raise CannotRun(f"No candidate has the id `{prefix}`.", "`ouroboros history` lists them.")
    return proposed
