"""The rows of the databases that a test has open: changing them, and seeing what a call did.

A value is held as an SQL literal, so that no driver's conversions come between.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

from .traffic import TRAFFIC, own_traffic

if TYPE_CHECKING:
    from .calls import Change, VariedCall

MAX_ROWS = 2000  # each table is read twice for each call


class Database(Protocol):
    literal: str
    """The SQL function that writes a value as a literal."""

    def run(self, statement: str) -> list[tuple[Any, ...]]: ...

    def change(self, statement: str) -> bool:
        """Returns whether the database took it."""

    def columns(self) -> dict[str, list[dict[str, Any]]]:
        """By table: name, type, nullable, key, unique, and the parent's table and column."""

    def refuse(self, verb: str, table: str, condition: str, call: VariedCall) -> None: ...

    def is_uncommitted(self) -> bool: ...


def open_databases() -> list[Database]:
    return [database for find in TRAFFIC.databases for database in find()]


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def rows_in(database: Database, table: str, columns: list[dict[str, Any]]) -> list[Any]:
    listed = ", ".join(f"{database.literal}({quoted(column['name'])})" for column in columns)
    return database.run(f"SELECT {listed} FROM {quoted(table)} LIMIT {MAX_ROWS}")


def execute(*statements: str) -> Change:
    """These run before the call. One that breaks a constraint is left out."""

    def change(call: VariedCall) -> None:
        with own_traffic():
            for database in open_databases():
                call.rows_changed += sum(map(database.change, statements))

    return change


def refuse(verb: str, table: str, after: int = 0) -> Change:
    """The database refuses to INSERT, UPDATE or DELETE here. So many rows may still be added."""

    def change(call: VariedCall) -> None:
        count = f"SELECT count(*) FROM {quoted(table)}"
        with own_traffic():
            for database in (each for each in open_databases() if table in each.columns()):
                most = int(database.run(count)[0][0]) + after if verb == "INSERT" else 0
                database.refuse(verb, table, f"({count}) >= {most}", call)

    return change


def watch_tables(call: VariedCall) -> None:
    with own_traffic():
        schemas = [(database, database.columns()) for database in open_databases()]
        tables = [
            (database, table, columns, rows_in(database, table, columns))
            for database, schema in schemas
            for table, columns in schema.items()
        ]
    call.tables = {table: (columns, rows) for _, table, columns, rows in tables}

    def look_back() -> None:
        changes: dict[str, list[str]] = {}
        call.seen.update(tables=changes, uncommitted=False)
        with own_traffic():
            uncommitted = [each for each, _ in schemas if each.is_uncommitted()]
            for database, table, columns, before in tables:
                after = rows_in(database, table, columns)
                if MAX_ROWS in (len(before), len(after)):
                    call.has_large_table = True
                if changed := row_changes(columns, before, after):
                    changes[table] = changes.get(table, []) + changed
                    call.seen["uncommitted"] |= database in uncommitted

    call.stack.callback(look_back)


def row_changes(columns: list[dict[str, Any]], before: list[Any], after: list[Any]) -> list[str]:
    """In words, such as `id = 3: published = 1`."""
    if sorted(before) == sorted(after):
        return []
    names = [column["name"] for column in columns]
    keys = [at for at, column in enumerate(columns) if column["key"]]

    def said(row: Any, places: Any) -> str:
        return ", ".join(f"{names[at]} = {row[at]}" for at in places)

    def by_key(rows: list[Any]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for row in sorted(rows):
            key = said(row, keys or range(len(names)))
            while key in found:
                key += ", again"
            found[key] = row
        return found

    old, new = by_key(before), by_key(after)
    changes = [f"deleted {key}" for key in old if key not in new]
    for key, row in new.items():
        if key not in old:
            changes.append(f"added {said(row, range(len(names)))}")
        elif places := [at for at, value in enumerate(row) if value != old[key][at]]:
            changes.append(f"where {key}: {said(row, places)}")
    return changes
