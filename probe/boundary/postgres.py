"""psycopg 3, and with it whatever Django and SQLAlchemy send to PostgreSQL.

While a test is rerun, each connection is held in one transaction, which is rolled back at the end.
What the code takes for BEGIN, COMMIT and ROLLBACK moves a savepoint inside it.
"""

from __future__ import annotations

import contextlib
import importlib
import re
import weakref
from collections.abc import Iterator
from typing import Any

from .calls import VariedCall, intercept
from .tables import quoted
from .traffic import TRAFFIC, Describers, Facts, own_traffic

IDLE, IN_ERROR = 0, 3  # libpq's transaction statuses
ENDS_TRANSACTION = re.compile(
    r"(^|;)(\s|--.*\n|/\*[\s\S]*?\*/)*"
    r"(commit|end|abort|prepare\s+transaction|rollback(?!(\s+\w+)?\s+to\b))\b",
    re.IGNORECASE,
)
HELD: dict[Any, Postgres] = {}
POSTGRES_CONNECTIONS: list[Any] = []
# Unlike `nextval`, a restart is rolled back. It also gives both versions the same keys.
RESTARTS = """SELECT format('ALTER SEQUENCE %I.%I RESTART WITH %s', schemaname, sequencename,
    (coalesce(last_value, 0) / 1000000 + 1) * 1000000) FROM pg_sequences WHERE max_value > 1e9"""
POSTGRES_COLUMNS = """SELECT c.relname, a.attname, format_type(a.atttypid, NULL), NOT a.attnotnull,
    EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indisprimary
        AND a.attnum = ANY (i.indkey)),
    EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indisunique
        AND i.indnatts = 1 AND a.attnum = i.indkey[0]), p.relname, pa.attname
    FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
    LEFT JOIN LATERAL (SELECT confrelid, confkey FROM pg_constraint WHERE conrelid = c.oid
        AND contype = 'f' AND conkey[1] = a.attnum LIMIT 1) f ON true
    LEFT JOIN pg_class p ON p.oid = f.confrelid
    LEFT JOIN pg_attribute pa ON pa.attrelid = f.confrelid AND pa.attnum = f.confkey[1]
    WHERE c.relkind IN ('r', 'p') AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
    AND pg_table_is_visible(c.oid) AND c.relnamespace <> 'pg_catalog'::regnamespace
    ORDER BY c.relname, a.attnum"""


def watch_psycopg(patch: Any) -> None:
    psycopg = importlib.import_module("psycopg")
    connection, queries = psycopg.BaseConnection, importlib.import_module("psycopg._queries")

    def start_query(original: Any, args: Any, kwargs: Any) -> Iterator[Any]:
        if not (database := held(args[0])):
            yield from original(*args)
        elif not database.is_open and args[0].autocommit:
            database.settle()
        elif not database.is_open:
            yield from args[0]._exec_command(args[0]._get_tx_start_command())

    def exec_command(original: Any, args: Any, kwargs: Any) -> Any:
        command = args[1].as_bytes(args[0]) if hasattr(args[1], "as_bytes") else args[1]
        text = command.decode() if isinstance(command, bytes) else command
        verb, database = text.split()[0], held(args[0])
        is_outermost = verb == "BEGIN" or text in ("COMMIT", "ROLLBACK")
        if database and not is_outermost and ENDS_TRANSACTION.search(text):
            TRAFFIC.refuse("commit in two phases")
        if verb != "DEALLOCATE" and (not database or database.is_open or verb == "BEGIN"):
            TRAFFIC.note("sql", text)
        if not (database and is_outermost):
            return (yield from original(*args, **kwargs))
        database.settle(keep=verb != "ROLLBACK" or not database.is_open)
        database.is_open = verb == "BEGIN"
        return None

    def check_idle(original: Any, args: Any, kwargs: Any) -> Iterator[Any]:
        if args[0] not in HELD or HELD[args[0]].is_open:
            yield from original(*args, **kwargs)

    def push_savepoint(original: Any, args: Any, kwargs: Any) -> None:
        database = held(args[0]._conn)
        original(*args)
        if database and not database.is_open:
            args[0]._outer_transaction = True

    def dump(original: Any, args: Any, kwargs: Any) -> None:
        original(*args, **kwargs)
        text = bytes(args[0].query).decode(errors="replace")
        if TRAFFIC.held and ENDS_TRANSACTION.search(text):
            TRAFFIC.refuse("end a transaction with SQL of its own")
        if args[1] and not isinstance(args[0], queries.PostgresClientQuery):
            names = args[0]._order
            text = with_parameters(text, [args[1][name] for name in names] if names else args[1])
        TRAFFIC.note("sql", text)

    def unwatched(original: Any, args: Any, kwargs: Any) -> Any:
        TRAFFIC.note("lost", "the rows of a COPY are not recorded")
        return original(*args, **kwargs)

    def close(original: Any, args: Any, kwargs: Any) -> Any:
        TRAFFIC.note("connection", "closed")
        return original(*args, **kwargs)

    def resolve(original: Any, args: Any, kwargs: Any) -> Any:
        with own_traffic():
            return original(*args, **kwargs)

    intercept(patch, connection._start_query, start_query)
    intercept(patch, connection._exec_command, exec_command)
    intercept(patch, connection._check_intrans_gen, check_idle)
    intercept(patch, psycopg.Transaction._push_savepoint, push_savepoint)
    copy = getattr(psycopg.Cursor, "_start_copy_gen", None) or psycopg.Cursor._start_copy
    intercept(patch, copy, unwatched)
    intercept(patch, psycopg.conninfo.conninfo_attempts, resolve)
    intercept(patch, psycopg.Connection.close, close)
    intercept(patch, psycopg.AsyncConnection.close, close)
    for kind in vars(queries).values():
        if isinstance(kind, type) and "dump" in vars(kind):
            intercept(patch, vars(kind)["dump"], dump)
    patch.setattr(TRAFFIC, "databases", [*TRAFFIC.databases, postgres_databases])
    note_connections(patch, connection)


def with_parameters(statement: str, values: Any) -> str:
    """As SQLite reports a statement, so that a `LIMIT $1` is read like any other."""

    def literal(found: Any) -> str:
        if not found[1] or int(found[1]) > len(values):
            return str(found[0])
        value = values[int(found[1]) - 1]
        if value is None or isinstance(value, (int, float)):
            return "NULL" if value is None else str(value)
        return "'{}'".format(str(getattr(value, "obj", value)).replace("'", "''"))  # `obj` of Json

    return re.sub(r"'[^']*'|\$(\d+)", literal, statement)


def note_connections(patch: Any, kind: Any) -> None:
    """A connection's rows can be varied although it has not sent a statement yet."""
    start = kind.__init__

    def started(connection: Any, *args: Any) -> None:
        start(connection, *args)
        POSTGRES_CONNECTIONS.append(weakref.ref(connection))

    patch.setattr(kind, "__init__", started)


def held(connection: Any) -> Postgres | None:
    if TRAFFIC.held and connection not in HELD:
        HELD[connection] = Postgres(connection)
    return HELD.get(connection)


def postgres_databases() -> list[Postgres]:
    """For each database, the first connection that the test used, or else any that is open."""
    found: dict[bytes, Any] = {}
    for each in (*HELD, *(reference() for reference in POSTGRES_CONNECTIONS)):
        if each is not None and not each.closed:
            found.setdefault(each.pgconn.db, each)
    return [database for database in map(held, found.values()) if database]


@contextlib.contextmanager
def postgres_restored() -> Iterator[None]:
    """If the process dies instead, the server rolls back."""
    TRAFFIC.held = True
    try:
        yield
    finally:
        TRAFFIC.held = False
        while HELD:
            connection, database = HELD.popitem()
            if not connection.closed:
                database.run("ROLLBACK TO ouroboros_start" if database.was_open else "ROLLBACK")


class Postgres:
    literal = "quote_nullable"

    def __init__(self, connection: Any) -> None:
        self.pgconn = connection.pgconn
        self.is_open = self.was_open = self.pgconn.transaction_status != IDLE
        """Whether the code has a transaction open, as far as it knows."""
        self.run("SAVEPOINT ouroboros_start" if self.was_open else "BEGIN")
        # Another connection of the same test would wait for this one for ever.
        self.run("SET LOCAL lock_timeout = '1s'")
        for (restart,) in self.run(RESTARTS) if not HELD else ():
            self._attempt(restart)
        self.run("SAVEPOINT ouroboros_commit")

    def run(self, statement: str) -> list[tuple[Any, ...]]:
        result = self.pgconn.exec_(statement.encode())
        if result.error_message:
            raise RuntimeError(result.error_message.decode(errors="replace"))
        rows, columns = range(result.ntuples), range(result.nfields)
        return [tuple(bytes(result.get_value(r, c) or b"").decode() for c in columns) for r in rows]

    def settle(self, keep: bool = True) -> None:
        if keep and self.pgconn.transaction_status != IN_ERROR:
            self.run("RELEASE ouroboros_commit; SAVEPOINT ouroboros_commit")
        else:
            self.run("ROLLBACK TO ouroboros_commit")

    def _attempt(self, statement: str) -> bool:
        try:
            self.run(f"SAVEPOINT ouroboros_change; {statement}; RELEASE ouroboros_change")
        except RuntimeError:
            self.run("ROLLBACK TO ouroboros_change; RELEASE ouroboros_change")
            return False
        return True

    def change(self, statement: str) -> bool:
        taken = self._attempt(
            statement.replace(") VALUES (", ") OVERRIDING SYSTEM VALUE VALUES (", 1)
        )
        if not self.is_open:
            self.settle()
        return taken

    def columns(self) -> dict[str, list[dict[str, Any]]]:
        tables: dict[str, list[dict[str, Any]]] = {}
        for table, name, kind, *flags, parent, column in self.run(POSTGRES_COLUMNS):
            facts = dict(zip(("nullable", "key", "unique"), (flag == "t" for flag in flags)))
            link = [parent, column] if parent else None
            tables.setdefault(table, []).append(
                {"name": name, "type": kind, "parent": link, **facts}
            )
        return tables

    def refuse(self, verb: str, table: str, condition: str, call: VariedCall) -> None:
        self.change(
            "CREATE FUNCTION pg_temp.refusal() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            f"IF {condition} THEN RAISE unique_violation USING MESSAGE = 'the row was refused'; "
            f"END IF; RETURN NEW; END $$; CREATE TRIGGER refusal BEFORE {verb} ON {quoted(table)} "
            "FOR EACH ROW EXECUTE FUNCTION pg_temp.refusal()"
        )

    def is_uncommitted(self) -> bool:
        """Never, as a read opens a transaction too. A missing COMMIT shows in the traffic."""
        if self.pgconn.transaction_status == IN_ERROR:
            self.settle()
        return False


PSYCOPG_DESCRIBERS: Describers = {
    "psycopg:BaseConnection": lambda v: Facts(
        "Connection", {"closed": v.closed, "autocommit": v.autocommit}, True
    ),
    "psycopg:BaseCursor": lambda v: Facts("Cursor", {"closed": v.closed}, True),
    "psycopg:Error": lambda v: Facts(type(v).__name__, {}),
}
