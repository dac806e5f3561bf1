"""psycopg 3, and with it whatever Django and SQLAlchemy send to PostgreSQL.

While a test is rerun, each connection is held in one transaction, which is rolled back at the end.
What the code takes for BEGIN, COMMIT and ROLLBACK moves a savepoint inside it. The server
itself refuses to commit that transaction: it has a cursor that must be read to its end at a commit,
and that divides by zero.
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
PIPELINE_ABORTED = 2
ENDS_TRANSACTION = re.compile(
    r"(^|;)(\s|--.*\n|/\*[\s\S]*?\*/)*"
    r"(commit|end|abort|close\s+all|prepare\s+transaction|rollback(?!(\s+\w+)?\s+to\b))\b",
    re.IGNORECASE,
)
SETS_TRANSACTION = re.compile(r"\s*set\s+transaction\b[^;]*", re.IGNORECASE)
READ_ONLY = re.compile(r"\bread\s+only\b", re.IGNORECASE)
# A real commit ends these, and a savepoint's release does not.
ENDS_WITH_TRANSACTION = re.compile(
    r"\bset\s+(local|constraints)\b|\bset_config\b|_xact_lock|\bon\s+commit\s+(drop|delete)\b",
    re.IGNORECASE,
)
FORBID_COMMIT = "DECLARE ouroboros_hold CURSOR WITH HOLD FOR SELECT 1 / (random() * 0)::int"
# Another connection of the same test would wait for this one for ever.
LIMIT_WAITING = "SET LOCAL lock_timeout = '1s'"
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
            if not is_waiting(args[0]):  # up to its next sync, a pipeline is one transaction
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
        if is_waiting(args[0]):
            yield from args[0]._pipeline._sync_gen()
        database.settle(keep=verb != "ROLLBACK" or not database.is_open)
        database.is_open = verb == "BEGIN"
        if READ_ONLY.search(text):
            database.run("SET TRANSACTION READ ONLY")  # which ends with the savepoint
        return None

    def enter_pipeline(original: Any, args: Any, kwargs: Any) -> Any:
        held(args[0]._conn)
        return (yield from original(*args))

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
        query, values = args[0], args[1]
        if isinstance(query, queries.PostgresClientQuery):  # which has put them in its text
            values = None
        elif values and query._order:
            values = [values[name] for name in query._order]
        note_statement(query, values)

    def convert_template(original: Any, args: Any, kwargs: Any) -> None:
        original(*args, **kwargs)
        sent = args[0].params or ()
        note_statement(args[0], [None if each is None else bytes(each).hex() for each in sent])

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
    intercept(patch, psycopg.Pipeline._enter_gen, enter_pipeline)
    intercept(patch, psycopg.Transaction._push_savepoint, push_savepoint)
    copy = getattr(psycopg.Cursor, "_start_copy_gen", None) or psycopg.Cursor._start_copy
    intercept(patch, copy, unwatched)
    intercept(patch, psycopg.conninfo.conninfo_attempts, resolve)
    intercept(patch, psycopg.Connection.close, close)
    intercept(patch, psycopg.AsyncConnection.close, close)
    for kind in vars(queries).values():
        for name, wrapper in (("dump", dump), ("_convert_template", convert_template)):
            if isinstance(kind, type) and name in vars(kind):
                intercept(patch, vars(kind)[name], wrapper)
    patch.setattr(TRAFFIC, "databases", [*TRAFFIC.databases, postgres_databases])
    note_connections(patch, connection)


def note_statement(query: Any, values: Any) -> None:
    """See a query just before it is sent."""
    text = bytes(query.query).decode(errors="replace")
    if TRAFFIC.held and ENDS_TRANSACTION.search(text):
        TRAFFIC.refuse("end a transaction with SQL of its own")
    TRAFFIC.note("sql", with_parameters(text, values) if values else text)
    if not (database := HELD.get(query._tx.connection)):
        return
    if database.has_outlived:
        TRAFFIC.note("lost", "a setting or a lock outlives a commit that was held back")
    database.has_local_state |= bool(ENDS_WITH_TRANSACTION.search(text))
    if modes := SETS_TRANSACTION.match(text):
        # A savepoint has no isolation level, and with no one else writing it needs none.
        instead = "SET TRANSACTION READ ONLY" if READ_ONLY.search(modes[0]) else LIMIT_WAITING
        query.query = f"{instead}{text[modes.end() :]}".encode()


def is_waiting(connection: Any) -> bool:
    """Whether it is in a pipeline that has statements under way."""
    pipeline = connection._pipeline
    if pipeline is None:
        return False
    is_aborted = connection.pgconn.pipeline_status == PIPELINE_ABORTED
    return bool(pipeline.command_queue or pipeline.result_queue or is_aborted)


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


def hold(connection: Any) -> Postgres:
    """From now on it can commit nothing."""
    if connection not in HELD:
        HELD[connection] = Postgres(connection)
        if connection not in open_connections():  # it is older than the watch
            POSTGRES_CONNECTIONS.append(weakref.ref(connection))
    return HELD[connection]


def held(connection: Any) -> Postgres | None:
    """For a connection that is about to be used. None if connections are not being held."""
    if not TRAFFIC.held:
        return None
    database = hold(connection)
    if connection.pgconn.transaction_status == IDLE and not is_waiting(connection):
        TRAFFIC.refuse("go on after it has ended the transaction that held it")
    if not database.is_used:
        if not any(each.is_used for each in HELD.values()):
            database.restart_sequences()
        database.is_used = True
        HELD[connection] = HELD.pop(connection)  # so that they are in the order of first use
    return database


def open_connections() -> list[Any]:
    known = (reference() for reference in POSTGRES_CONNECTIONS)
    return [each for each in known if each is not None and not each.closed]


def postgres_databases() -> list[Postgres]:
    """For each database, the first connection that the test used, or else any that is open."""
    used = (each for each, database in HELD.items() if database.is_used and not each.closed)
    found: dict[bytes, Any] = {}
    for each in (*used, *open_connections()):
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
            if not connection.closed and connection.pgconn.transaction_status != IDLE:
                database.run("ROLLBACK TO ouroboros_start" if database.was_open else "ROLLBACK")


class Postgres:
    literal = "quote_nullable"

    def __init__(self, connection: Any) -> None:
        self.pgconn = connection.pgconn
        self.is_open = self.was_open = self.pgconn.transaction_status != IDLE
        """Whether the code has a transaction open, as far as it knows."""
        self.is_used = False
        self.has_local_state = self.has_outlived = False
        """Whether it has something that a real commit would end, and whether one was held back."""
        self.run("SAVEPOINT ouroboros_start" if self.was_open else "BEGIN")
        self.run(f"{FORBID_COMMIT}; {LIMIT_WAITING}; SAVEPOINT ouroboros_commit")

    def restart_sequences(self) -> None:
        for (restart,) in self.run(RESTARTS):
            self._attempt(restart)
        self.settle()

    def run(self, statement: str) -> list[tuple[Any, ...]]:
        if in_pipeline := self.pgconn.pipeline_status:
            self.pgconn.exit_pipeline_mode()
        result = self.pgconn.exec_(statement.encode())
        if in_pipeline:
            self.pgconn.enter_pipeline_mode()
        if result.error_message:
            raise RuntimeError(result.error_message.decode(errors="replace"))
        rows, columns = range(result.ntuples), range(result.nfields)
        return [tuple(bytes(result.get_value(r, c) or b"").decode() for c in columns) for r in rows]

    def settle(self, keep: bool = True) -> None:
        if keep and self.pgconn.transaction_status != IN_ERROR:
            self.run("RELEASE ouroboros_commit; SAVEPOINT ouroboros_commit")
            self.has_outlived |= self.has_local_state
        else:
            self.run("ROLLBACK TO ouroboros_commit")
        self.has_local_state = False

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
