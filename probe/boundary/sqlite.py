"""sqlite3, and with it whatever Django, SQLAlchemy and aiosqlite send to SQLite."""

from __future__ import annotations

import contextlib
import gc
import itertools
import os
import sqlite3
import sys
import time
import types
import weakref
from collections.abc import Iterator
from typing import Any

from .calls import VariedCall
from .tables import quoted
from .traffic import TRAFFIC, own_traffic

# Each test may have a file of its own, and those of earlier tests are of no interest.
RECENT_FILES = 4
CONNECT_OPTIONS = (
    *("timeout", "detect_types", "isolation_level", "check_same_thread", "factory"),
    *("cached_statements", "uri"),
)
CONNECTIONS: list[Any] = []
"""Each gives its connection when called, or None once that is gone."""
SQLITE_FILES: dict[str, None] = {}


def trace_sql(statement: str) -> None:
    TRAFFIC.note("sql", statement)


def remember_connections() -> None:
    """Those that were opened before the watch began."""
    found = (each for each in gc.get_objects() if issubclass(type(each), sqlite3.Connection))
    CONNECTIONS.extend((lambda each=each: each) for each in found)


def watch_sqlite(patch: Any) -> None:
    connect = sqlite3.connect

    def watched(database: Any, *args: Any, **options: Any) -> Any:
        options.update(zip(CONNECT_OPTIONS, args))

        class Connection(options.get("factory", sqlite3.Connection)):  # type: ignore[misc]
            def close(self) -> None:
                TRAFFIC.note("connection", "closed")
                super().close()

            def set_trace_callback(self, theirs: Any) -> None:
                def both(statement: str) -> None:
                    trace_sql(statement)
                    theirs(statement)

                super().set_trace_callback(both if theirs else trace_sql)

        Connection.__module__, Connection.__qualname__ = "sqlite3", "Connection"
        # Rows are read and varied from the thread of the call, which may be another.
        connection = connect(
            database, **{**options, "factory": Connection, "check_same_thread": False}
        )
        connection.set_trace_callback(None)
        # SQLite's own clock is not the one that both versions share.
        connection.create_function(
            "current_timestamp", 0, lambda: time.strftime("%F %T", time.gmtime())
        )
        CONNECTIONS.append(weakref.ref(connection))
        if file := Sqlite(connection).file():
            SQLITE_FILES.pop(file, None)
            SQLITE_FILES[file] = None
        return connection

    # `from sqlite3 import connect` has kept the real one.
    for module in [each for each in sys.modules.values() if type(each) is types.ModuleType]:
        for name in [name for name, value in vars(module).items() if value is connect]:
            patch.setattr(module, name, watched)
    for database in sqlite_databases():
        database.connection.set_trace_callback(trace_sql)
    patch.setattr(TRAFFIC, "databases", [*TRAFFIC.databases, sqlite_databases])


def sqlite_databases() -> list[Sqlite]:
    """One connection to each database: the one that is in a transaction, if any is."""
    found: dict[Any, Sqlite] = {}
    for connection in filter(None, (each() for each in CONNECTIONS)):
        with contextlib.suppress(sqlite3.Error):  # it is closed
            key = Sqlite(connection).file() or id(connection)
            if key not in found or not found[key].connection.in_transaction:
                found[key] = Sqlite(connection)
    for file in [*SQLITE_FILES][-RECENT_FILES:]:
        if file not in found and os.path.isfile(file):
            found[file] = Sqlite(sqlite3.Connection(file, 1, check_same_thread=False))
    return [*found.values()]


@contextlib.contextmanager
def sqlite_restored() -> Iterator[None]:
    """Put back the databases that outlive a test. One in a transaction is its fixture's to undo."""
    copies = []
    for database in sqlite_databases():
        if not database.connection.in_transaction:
            copies.append((database.connection, database.file(), sqlite3.Connection(":memory:")))
            database.connection.backup(copies[-1][2])
    try:
        yield
    finally:
        for connection, file, copy in copies:
            try:
                connection.rollback()
            except sqlite3.Error:  # it was closed meanwhile
                connection = sqlite3.Connection(file if os.path.isfile(file) else ":memory:", 1)
            with contextlib.suppress(sqlite3.Error):
                copy.backup(connection, progress=give_up_if_busy)
            copy.close()


def give_up_if_busy(status: int, *pages: int) -> None:
    if status in (5, 6):  # SQLITE_BUSY and SQLITE_LOCKED, on which a backup would wait for ever
        raise sqlite3.OperationalError("database is locked")


class Sqlite:
    literal = "quote"
    numbers = itertools.count()

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def run(self, statement: str) -> list[tuple[Any, ...]]:
        with own_traffic():
            return sqlite3.Cursor(self.connection).execute(statement).fetchall()

    def file(self) -> str:
        return str(self.run("PRAGMA database_list")[0][2])

    def change(self, statement: str) -> bool:
        was_open, before = self.connection.in_transaction, self.connection.total_changes
        with contextlib.suppress(sqlite3.Error):
            self.run(statement)
        if not was_open:
            self.connection.commit()
        return self.connection.total_changes > before

    def columns(self) -> dict[str, list[dict[str, Any]]]:
        names = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
        return {table: self._columns(quoted(table)) for (table,) in self.run(names)}

    def _columns(self, table: str) -> list[dict[str, Any]]:
        parents = {
            row[3]: [row[2], row[4]] for row in self.run(f"PRAGMA foreign_key_list({table})")
        }
        indexes = (row[1] for row in self.run(f"PRAGMA index_list({table})") if row[2])
        members = (self.run(f"PRAGMA index_info({quoted(index)})") for index in indexes)
        unique = {rows[0][2] for rows in members if len(rows) == 1}
        return [
            {
                "name": name,
                "type": kind.lower(),
                "nullable": not (required or key),
                "key": bool(key),
                "unique": name in unique,
                "parent": parents.get(name),
            }
            for _, name, kind, required, _, key in self.run(f"PRAGMA table_info({table})")
        ]

    def refuse(self, verb: str, table: str, condition: str, call: VariedCall) -> None:
        name = f"refusal_{next(self.numbers)}"
        self.run(
            f"CREATE TRIGGER {name} BEFORE {verb} ON {quoted(table)} WHEN {condition} "
            "BEGIN SELECT RAISE(ABORT, 'the row was refused'); END"
        )
        call.stack.callback(self.change, f"DROP TRIGGER {name}")

    def is_uncommitted(self) -> bool:
        return self.connection.in_transaction
