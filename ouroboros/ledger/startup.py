"""Opening the ledger: migrated, whole, and at the part that belongs to a repository."""

import contextlib
import logging
import sqlite3
from pathlib import Path

from sqlalchemy import Engine

from ouroboros import clock
from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.ledger import checkouts, database, recovery
from ouroboros.ledger.ledger import Ledger
from ouroboros.ledger.tables import REVISION
from ouroboros.locks import locked

log = logging.getLogger(__name__)


def open_ledger(repo: Path) -> Ledger:
    """The part of it that holds this repository's campaign, wherever the checkout is now."""
    try:
        engine = open_database()
        recovery.require_whole(engine)
        return checkouts.recognise(engine, repo)
    except database.Damaged as error:
        raise CannotRun(error.cause, recovery.advice()) from error


def open_database() -> Engine:
    """The database that OUROBOROS_LEDGER names, else a SQLite file in our home."""
    engine = database.configured()
    if not database.suits_us(engine):
        with locked(home() / "migration.lock"):
            # Revisions are numbered. A later one than ours is left for `migrate` to refuse.
            if (found := database.revision_of(engine)) and found < REVISION:
                from ouroboros.ledger.backups import back_up_before_migration

                back_up_before_migration(engine)
            database.migrate(engine)
    return engine


def open_for_repair() -> Engine:
    """The database. A SQLite file that cannot be read is moved aside, and never deleted."""
    file = database.sqlite_file()
    if file and file.exists() and _is_damaged(file):
        aside = f"{file}.damaged-{clock.now():%Y%m%dT%H%M%SZ}"
        for part in ("-wal", "-shm", ""):
            with contextlib.suppress(FileNotFoundError):
                Path(f"{file}{part}").rename(f"{aside}{part}")
        log.warning("The damaged ledger is now %s.", aside)
    return open_database()


def _is_damaged(file: Path) -> bool:
    try:
        with contextlib.closing(sqlite3.connect(file, database.BUSY_TIMEOUT_S)) as connection:
            return connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]
    except sqlite3.DatabaseError as error:
        return any(sign in str(error) for sign in database.DAMAGE)
