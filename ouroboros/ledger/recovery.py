"""A ledger that is lost or damaged. It is never taken for a new one, as a stop would go with it."""

import contextlib
import json
import logging
import shlex
from pathlib import Path

from sqlalchemy import Engine

from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.ledger import database
from ouroboros.ledger.entries import Entry
from ouroboros.ledger.handoffs import Declined
from ouroboros.ledger.ledger import Ledger
from ouroboros.ledger.orders import HandsOff, Resumed, StopOrdered, Waived

log = logging.getLogger(__name__)

JOURNALS = "targets/*/orders.jsonl"
SIGNS = ("checkouts/*", JOURNALS, "targets/*/releases/current")
"""Files of the home that are written only once the ledger has entries."""
ORDERS = {kind.__name__: kind for kind in (StopOrdered, Resumed, Waived, HandsOff, Declined)}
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
    serials = [serial for file in home().glob(JOURNALS) for serial, _ in _orders_in(file)]
    if serials and max(serials) > database.last_serial(engine):
        repeat_orders(engine)
        log.warning("The ledger is an old copy. Later stops and rollbacks hold again.")


def advice() -> str:
    from ouroboros.ledger.backups import fullest_backup

    if file := fullest_backup():
        command = f"ouroboros import {shlex.quote(str(file))}"
        return f"Restore it from its last backup: {command}\n{START_OVER}"
    return f"Restore it from a backup or an export: ouroboros import FILE\n{START_OVER}"


def record_order(ledger: Ledger, order: Entry) -> None:
    """In the ledger, and in a file beside it: an order must not wait for the next backup."""
    ledger.append(order)
    journal_order(ledger, order, ledger.all(type(order), last=1)[0].serial)


def journal_order(ledger: Ledger, order: Entry, serial: int) -> None:
    """A ledger that does not reach this serial has forgotten the order, and gets it again."""
    line = {"serial": serial, "kind": type(order).__name__, "body": order.model_dump(mode="json")}
    file = home() / "targets" / ledger.target / "orders.jsonl"
    with contextlib.suppress(OSError):  # the ledger has it, so it holds
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as journal:
            journal.write(f"\n{json.dumps(line)}")


def repeat_orders(engine: Engine) -> int:
    """Give again the orders that are newer than a restored ledger. Returns how many."""
    newest, repeated = database.last_serial(engine), 0
    for file in sorted(home().glob(JOURNALS)):
        later = [order for serial, order in _orders_in(file) if serial > newest]
        file.rename(file.with_suffix(".old"))  # its serials are those of the lost ledger
        for order in later:
            record_order(Ledger(engine, file.parent.name), order)
        repeated += len(later)
    return repeated


def _orders_in(file: Path) -> list[tuple[int, Entry]]:
    orders: list[tuple[int, Entry]] = []
    for text in file.read_bytes().splitlines():
        with contextlib.suppress(ValueError, KeyError, TypeError):  # what a crash cut short
            line = json.loads(text)
            # The cycle that a stop was meant for is gone, and its number will be used again.
            order = ORDERS[line["kind"]].model_validate(line["body"] | {"running": None})
            orders.append((int(line["serial"]), order))
    return orders
