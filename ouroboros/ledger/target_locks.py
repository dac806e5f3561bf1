"""A target's locks. On PostgreSQL they are held in the database too, and so bind every machine."""

import contextlib
import hashlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import Connection, Engine, text

from ouroboros import locks
from ouroboros.errors import CannotRun
from ouroboros.home import home
from ouroboros.ledger.database import explained, transaction

# So that the server frees the locks of a machine that has vanished, in about a minute.
KEEPALIVE = (
    "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"
)
HOLDERS = """
    SELECT count(*) FROM pg_locks JOIN pg_database ON pg_database.oid = database
    WHERE locktype = 'advisory' AND granted AND datname = current_database()
    AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = :key
"""


@dataclass(eq=False)
class _Session:
    """The connection whose life is the lock's."""

    of: tuple[Engine, str]
    connection: Connection
    turn: threading.Lock = field(default_factory=threading.Lock)


_sessions: list[_Session] = []


@contextlib.contextmanager
def held(engine: Engine, target: str, name: str, *, wait: bool) -> Iterator[None]:
    with locks.locked(_file(target, name), wait=wait), contextlib.ExitStack() as stack:
        if engine.name == "postgresql":
            with explained(engine):
                connection = stack.enter_context(engine.connect())
                connection.detach()  # closing it must end it, and not hand the lock to the pool
                _take(connection, _key(target, name), wait)
            session = _Session((engine, target), connection)
            _sessions.append(session)
            stack.callback(_release, session)
        yield


def is_held(engine: Engine, target: str, name: str) -> bool:
    if engine.name != "postgresql":
        return locks.is_locked(_file(target, name))
    with transaction(engine) as connection:
        return bool(connection.scalar(text(HOLDERS), {"key": _key(target, name)}))


@contextlib.contextmanager
def fenced(engine: Engine, target: str) -> Iterator[Connection]:
    """A transaction that cannot commit once our lock is lost, as another machine may have it."""
    for session in [each for each in _sessions if each.of == (engine, target)]:
        with session.turn, explained(engine):
            if session.connection.closed:
                continue  # released in the meantime
            if session.connection.invalidated:
                cause = "The connection that held this target's lock in the ledger was lost."
                raise CannotRun(cause, "Run again: finished work is kept.")
            with session.connection.begin():
                yield session.connection
            return
    with transaction(engine) as connection:
        yield connection


def _take(connection: Connection, key: int, wait: bool) -> None:
    connection.exec_driver_sql(KEEPALIVE)
    take = "pg_advisory_lock" if wait else "pg_try_advisory_lock"
    if connection.scalar(text(f"SELECT {take}(:key)"), {"key": key}) is False:
        raise locks.Busy
    connection.commit()


def _release(session: _Session) -> None:
    """The server would free it a moment after we hang up, which is too late for the next taker."""
    with session.turn:
        _sessions.remove(session)
        if not session.connection.invalidated:
            with contextlib.suppress(CannotRun), explained(session.of[0]):
                session.connection.exec_driver_sql("SELECT pg_advisory_unlock_all()")
        session.connection.close()


def _file(target: str, name: str) -> Path:
    return home() / "targets" / target / f"{name}.lock"


def _key(target: str, name: str) -> int:
    return int(hashlib.sha256(f"ouroboros {target} {name}".encode()).hexdigest()[:15], 16)
