"""Reaching the ledger's database, and bringing its tables up to date."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    create_engine,
    event,
    func,
    inspect,
    make_url,
    select,
    text,
)
from sqlalchemy.exc import ArgumentError, DBAPIError, DisconnectionError
from sqlalchemy.pool import ConnectionPoolEntry, NullPool

from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.ledger.tables import REVISION, entries, readable_by

BUSY_TIMEOUT_S = 60
MIGRATIONS = Path(__file__).with_name("migrations")
MIGRATION_LOCK = 0x6F75726F626F726F
POSTGRESQL = ("postgres", "postgresql", "postgresql+psycopg")
DAMAGE = ("malformed", "not a database", "no such table", "unsupported file format")
# Unless the URL says otherwise. Without them, a server that has vanished is awaited for hours.
CONNECTING = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "60000"}


class Damaged(CannotRun):
    """The database cannot be read."""


def sqlite_at(file: Path) -> Engine:
    url = URL.create("sqlite", database=str(file))
    return create_engine(url, poolclass=NullPool, connect_args={"timeout": BUSY_TIMEOUT_S})


@contextlib.contextmanager
def kept_open(engine: Engine) -> Iterator[Engine]:
    """For a cycle's thousands of queries, as opening SQLite costs more than most of them."""
    if engine.name != "sqlite":
        yield engine
        return
    timeout, file = {"timeout": BUSY_TIMEOUT_S}, Path(engine.url.database or "")
    pooled = create_engine(engine.url, max_overflow=-1, connect_args=timeout)

    @event.listens_for(pooled, "checkout")
    def require_same_file(_: object, record: ConnectionPoolEntry, __: object) -> None:
        inode = file.stat().st_ino if file.exists() else None
        if record.info.setdefault("inode", inode) != inode:
            raise DisconnectionError  # or we would write on to a ledger that was deleted

    try:
        yield pooled
    finally:
        pooled.dispose()  # the last to close folds the log into the file
        pooled.pool = engine.pool


def sqlite_file() -> Path | None:
    """The ledger's file, if it is one. It is not opened."""
    engine = configured()
    return Path(engine.url.database or "") if engine.name == "sqlite" else None


def last_serial(engine: Engine) -> int:
    with transaction(engine) as connection:
        return connection.scalar(select(func.max(entries.c.id))) or 0


def is_empty(engine: Engine) -> bool:
    return not last_serial(engine)


def address(engine: Engine) -> str:
    """Where the ledger is, without a password."""
    return str(engine.url.database if engine.name == "sqlite" else engine.url.set(query={}))


@contextlib.contextmanager
def transaction(engine: Engine) -> Iterator[Connection]:
    with explained(engine), engine.begin() as connection:
        yield connection


@contextlib.contextmanager
def explained(engine: Engine) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        problem = str(error.orig).strip().partition("\n")[0].rstrip(".")
        cause = f"The ledger at {address(engine)} failed: {problem}."
        fix = "Check that it can be reached and written, or restore it from a backup."
        if any(sign in problem for sign in ("full", "I/O error", "No space left")):
            fix = "Free some disk space and run again: finished work is kept."
        elif any(sign in problem for sign in DAMAGE):
            fix = "Restore it from a backup or an export: ouroboros import FILE"
            raise Damaged(cause, fix) from error
        raise CannotRun(cause, fix) from error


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
        else:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
        settings.attributes["connection"] = connection
        try:
            command.upgrade(settings, revision)
        except util.CommandError as error:
            cause = f"The ledger was written by a newer Ouroboros ({error})."
            raise CannotRun(cause, "Upgrade Ouroboros.") from error


def configured() -> Engine:
    named = os.environ.get("OUROBOROS_LEDGER")
    try:
        home().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = f"Cannot make {home()}: {error.strerror}."
        raise CannotRun(cause, "Set OUROBOROS_HOME to a folder that you can write to.") from error
    if not named:
        return sqlite_at(home() / "ledger.db")
    with contextlib.suppress(ArgumentError, ValueError):  # these would quote the password
        url = make_url(named)
        if url.drivername in POSTGRESQL:
            return _postgresql(url)
        # Commands change their working folder, and a ledger in memory would be none.
        if url.drivername == "sqlite" and Path(url.database or "").is_absolute():
            return sqlite_at(Path(url.database or ""))
    fix = "Give postgresql://USER@HOST/NAME or sqlite:////PATH/FROM/THE/ROOT, or unset it."
    raise CannotRun("OUROBOROS_LEDGER is not the URL of a database that we can use.", fix)


@functools.cache
def _postgresql(url: URL) -> Engine:
    """One pool for the process, since connecting costs more than most of our queries."""
    query = {**CONNECTING, **url.query, "client_encoding": "utf8"}
    try:
        whole = url.set(drivername="postgresql+psycopg", query=query)
        return create_engine(whole, pool_size=2, max_overflow=-1, pool_pre_ping=True)
    except ImportError as error:
        fix = "Install Ouroboros with the extra `postgres`."
        raise CannotRun("A ledger on PostgreSQL needs psycopg, which is missing.", fix) from error


def suits_us(engine: Engine) -> bool:
    """It is at our revision, or at a later one which says that we can still use it."""
    found = revision_of(engine)
    if found is None or found <= REVISION:
        return found == REVISION
    with transaction(engine) as connection:
        oldest = select(readable_by.c.oldest).where(readable_by.c.revision == found)
        return bool((connection.scalar(oldest) or found) <= REVISION)


def revision_of(engine: Engine) -> str | None:
    with transaction(engine) as connection:
        if not inspect(connection).has_table("alembic_version"):
            return None
        found = connection.scalar(text("SELECT version_num FROM alembic_version"))
        return str(found)
