"""A ledger that is lost or damaged. It is never taken for a new one, as a stop would go with it.

An order must not wait for the next backup, so each target's orders are copied to a journal in the
home, with their serials in the ledger. Whatever the journal lacks is added each time the ledger is
opened, whichever release or machine wrote it. A ledger that does not reach a serial in a journal
has forgotten that order, and is given it again.
"""

import contextlib
import json
import logging
import shlex
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Engine

from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.ledger import database
from ouroboros.ledger.entries import Entry, Switched
from ouroboros.ledger.handoffs import Declined
from ouroboros.ledger.ledger import Ledger
from ouroboros.ledger.orders import HandsOff, Resumed, StopOrdered, Waived
from ouroboros.ledger.parts import Reviewed
from ouroboros.records.release import Move

log = logging.getLogger(__name__)

JOURNALS = "targets/*/orders.jsonl"
SIGNS = ("checkouts/*", JOURNALS, "targets/*/releases/current")
"""Files of the home that are written only once the ledger has entries."""
ORDERS = {
    kind.__name__: kind for kind in (StopOrdered, Resumed, Waived, HandsOff, Declined, Reviewed)
}
START_OVER = "Or give that campaign up, and begin at day 0: ouroboros start-over"


class StartedOver(Entry):
    """A person gave up a campaign that this ledger does not hold."""

    commits: tuple[str, ...]
    """Where that campaign had left `ouroboros/live`."""


def require_whole(engine: Engine) -> None:
    # The signs first: a process beside us may write its first entry, and then a sign.
    if any(next(home().glob(pattern), None) for pattern in SIGNS) and database.is_empty(engine):
        where = database.address(engine)
        cause = f"The ledger at {where} is missing or empty, but {home()} holds a campaign."
        raise CannotRun(cause, advice())
    serials = [order.serial for file in home().glob(JOURNALS) for order in _orders_in(file)]
    if serials and max(serials) > database.last_serial(engine):
        repeat_orders(engine)
        log.warning("The ledger is an old copy. Later stops and rollbacks hold again.")
    for folder in home().glob("targets/*/"):
        copy_orders(Ledger(engine, folder.name))


def advice() -> str:
    from ouroboros.ledger.backups import fullest_backup

    if file := fullest_backup():
        command = f"ouroboros import {shlex.quote(str(file))}"
        return f"Restore it from its last backup: {command}\n{START_OVER}"
    return f"Restore it from a backup or an export: ouroboros import FILE\n{START_OVER}"


def record_order(ledger: Ledger, order: Entry) -> None:
    ledger.append(order)
    copy_orders(ledger)


def copy_orders(ledger: Ledger) -> None:
    """Add to the target's journal the orders that only the ledger has."""
    file = home() / "targets" / ledger.target / "orders.jsonl"
    with contextlib.suppress(OSError):  # the ledger has them, so they hold
        copied = {_identity(order) for order in _orders_in(file)} if file.exists() else set()
        if missing := [order for order in _orders_of(ledger) if _identity(order) not in copied]:
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("a") as journal:
                journal.write("".join(f"\n{_as_line(order)}" for order in missing))


def repeat_orders(engine: Engine) -> int:
    """Give again the orders that are newer than a restored ledger. Returns how many."""
    newest, repeated = database.last_serial(engine), 0
    for file in sorted(home().glob(JOURNALS)):
        ledger = Ledger(engine, file.parent.name)
        later = [order for order in _orders_in(file) if order.serial > newest]
        ledger.append(*later)
        file.rename(file.with_suffix(".old"))  # its serials are those of the lost ledger
        copy_orders(ledger)
        repeated += len(later)
    return repeated


def _orders_of(ledger: Ledger) -> Iterator[Entry]:
    for kind in (StopOrdered, Resumed, Waived, HandsOff, Declined):
        yield from ledger.all(kind)
    # An approval rests on a verdict, which may be lost with the ledger.
    yield from ledger.all(Reviewed, outcome="rejected")
    for move in (Move.ROLLBACK, Move.REVERT):
        for switched in ledger.all(Switched, outcome=move):
            for rewrite in switched.taken_back:
                yield Declined(candidate=rewrite, reason=switched.reason, serial=switched.serial)


def _identity(order: Entry) -> tuple[int, str]:
    """One rollback may take several rewrites back."""
    return order.serial, order.subject


def _as_line(order: Entry) -> str:
    body = order.model_dump(mode="json")
    return json.dumps({"serial": order.serial, "kind": type(order).__name__, "body": body})


def _orders_in(file: Path) -> list[Entry]:
    """Each once, in the order in which they were given."""
    orders = {}
    for text in file.read_bytes().splitlines():
        with contextlib.suppress(ValueError, KeyError, TypeError):  # what a crash cut short
            line = json.loads(text)
            # The cycle that a stop was meant for is gone, and its number will be used again.
            fields = line["body"] | {"serial": line["serial"], "running": None}
            order = ORDERS[line["kind"]].model_validate(fields)
            orders[_identity(order)] = order
    return sorted(orders.values(), key=_identity)
