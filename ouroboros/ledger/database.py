"""Reaching the ledger's database, and bringing its tables up to date."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, inspect, text
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.pool import NullPool

from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.ledger.tables import REVISION
from ouroboros.locks import locked

BUSY_TIMEOUT_S = 60
MIGRATIONS = Path(__file__).with_name("migrations")


def open_database() -> Engine:
    """The database that OUROBOROS_LEDGER names, else a SQLite file in our home."""
    engine = _engine(os.environ.get("OUROBOROS_LEDGER"))
    if _revision(engine) != REVISION:
        with locked(home() / "migration.lock"):
            # Revisions are numbered. A later one than ours is left for `migrate` to refuse.
            if (found := _revision(engine)) and found < REVISION:
                from ouroboros.ledger.backups import back_up_before_migration

                back_up_before_migration(engine)
            migrate(engine)
    return engine


def sqlite_at(file: Path) -> Engine:
    url = URL.create("sqlite", database=str(file))
    return create_engine(url, poolclass=NullPool, connect_args={"timeout": BUSY_TIMEOUT_S})


@contextlib.contextmanager
def transaction(engine: Engine) -> Iterator[Connection]:
    try:
        with engine.begin() as connection:
            yield connection
    except DBAPIError as error:
        problem = str(error.orig).strip()
        fix = "Check that it can be reached and written, or restore it from a backup."
        if "full" in problem or "I/O error" in problem:
            fix = "Free some disk space and run again: finished work is kept."
        where = engine.url.database if engine.name == "sqlite" else engine.url
        raise CannotRun(f"The ledger at {where} failed: {problem}.", fix) from error


@contextlib.contextmanager
def snapshot(engine: Engine) -> Iterator[Connection]:
    """All that is read from it is of one moment, and writers do not wait."""
    with transaction(engine) as connection:
        repeatable = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        connection.exec_driver_sql("BEGIN" if engine.name == "sqlite" else repeatable)
        yield connection


def migrate(engine: Engine, revision: str = "head") -> None:
    from alembic import command, config, util

    settings = config.Config()
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with transaction(engine) as connection:
        if engine.name == "sqlite":
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # readers never wait
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # its driver would commit each table
        settings.attributes["connection"] = connection
        try:
            command.upgrade(settings, revision)
        except util.CommandError as error:
            cause = f"The ledger was written by a newer Ouroboros ({error})."
            raise CannotRun(cause, "Upgrade Ouroboros.") from error


def _engine(url: str | None) -> Engine:
    try:
        home().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = f"Cannot make {home()}: {error.strerror}."
        raise CannotRun(cause, "Set OUROBOROS_HOME to a folder that you can write to.") from error
    if not url:
        return sqlite_at(home() / "ledger.db")
    try:
        return create_engine(url, poolclass=NullPool)
    except (ArgumentError, ImportError, ValueError) as error:
        fix = "Give a URL such as postgresql+psycopg://host/name, and install its driver."
        raise CannotRun(f"OUROBOROS_LEDGER cannot be used: {error}.", fix) from error


def _revision(engine: Engine) -> str | None:
    with transaction(engine) as connection:
        if not inspect(connection).has_table("alembic_version"):
            return None
        found = connection.scalar(text("SELECT version_num FROM alembic_version"))
        return str(found)
