"""Other rows for the tables that a call uses, as SQL that runs just before it."""

import datetime
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice
from random import Random
from typing import Any

from crucible.boundary import sql
from crucible.boundary.values import NUMERIC, from_sql, near, to_sql
from crucible.inputs.cases import in_turn
from crucible.inputs.hard_values import HARD
from probe.boundary.tables import quoted
from probe.messages import Column, Table

Row = dict[str, str]
# Far from the keys that a test writes down, or that its pending rows are about to get.
FIRST_KEY = 9001
# One variation adds a row for each of the test's first rows and each value. It should stay small.
TEMPLATES, VALUES_A_COLUMN, ROWS_AT_RANDOM = 4, 10, 4
MAX_ANCESTORS = 3  # foreign keys may form a ring
BLANKS: dict[str, Any] = {
    "bool": HARD[bool].plain,
    "json": "{}",
    "uuid": str(uuid.UUID(int=1)),
    NUMERIC: 1,
    "datetime|timestamp": HARD[datetime.datetime].plain,
    "date": HARD[datetime.date].plain,
    "": HARD[str].plain,
}
"""A value to start from in an empty table, by a pattern for the column's type."""


class Rows:
    def __init__(
        self,
        tables: Mapping[str, Table],
        statements: Sequence[str],
        clues: Sequence[Any],
        seed: int,
    ) -> None:
        self.tables, self.rng, self.keys = tables, Random(seed), count(FIRST_KEY)
        self.used = sql.tables_in(statements, tables)
        literals = (from_sql(each) for each in sql.literals_in(statements))
        self.clues = [*(each for each in literals if each is not None), *clues]
        # The select list of an ORM names every column, so it tells nothing.
        clauses = (re.sub(r"(?is)^\s*select .*? from ", "", each) for each in statements)
        self.words = {word.lower() for each in clauses for word in re.findall(r"\w+", each)}

    def variations(self) -> Iterator[list[str]]:
        """Endless, unless no table is in use. The statements of one variation run together."""
        ways = (self._neighbours(), self._edits(), self._shapes(), self._at_random())
        return filter(None, in_turn(ways if self.used else ()))

    def _columns(self) -> list[tuple[str, Column]]:
        """First those that a statement decides by."""
        found = [(t, c) for t in self.used for c in self.tables[t]["columns"] if not _is_own_key(c)]
        return sorted(found, key=lambda each: each[1]["name"].lower() not in self.words)

    def _neighbours(self) -> Iterator[list[str]]:
        """Rows that differ from the test's own in one column: another owner, NULL, a boundary."""
        for table, column in self._columns():
            values, name = self._values(table, column), column["name"]
            rows = ({**row, name: value} for row in self._templates(table) for value in values)
            yield [statement for row in rows for statement in self._inserted(table, row, name)]

    def _edits(self) -> Iterator[list[str]]:
        """A row that is looked up by its key is only ever the test's own."""
        edits = (
            [[f"UPDATE {quoted(t)} SET {quoted(c['name'])} = {v}"] for v in self._values(t, c)]
            for t, c in self._columns()
            if self.tables[t]["rows"] and not c["key"]
        )
        return in_turn(edits)

    def _shapes(self) -> Iterator[list[str]]:
        """Duplicates, children under other parents, parents without children, and no rows."""
        for table in self.used:
            for column in (each for each in self.tables[table]["columns"] if each["parent"]):
                parents, name = self._values(table, column), column["name"]
                rows = self._templates(table)
                for shift in (1, 2) if parents else ():
                    moved = (
                        {**row, name: parents[(at + shift) % len(parents)]}
                        for at, row in enumerate(rows)
                    )
                    yield [each for row in moved for each in self._inserted(table, row)]
        for table in self.used:
            yield [each for row in self._templates(table) for each in self._inserted(table, row)]
            yield [f"DELETE FROM {quoted(each)}" for each in self._with_children(table)[::-1]]

    def _at_random(self) -> Iterator[list[str]]:
        while True:
            found: list[str] = []
            for table in self.rng.choices(self.used, k=ROWS_AT_RANDOM):
                row = {**self.rng.choice(self._templates(table))}
                for column in self.tables[table]["columns"]:
                    values = self._values(table, column)
                    if values and not _is_own_key(column) and self.rng.random() < 0.5:
                        row[column["name"]] = self.rng.choice(values)
                found += self._inserted(table, row)
            yield found

    def _with_children(self, table: str) -> list[str]:
        """It, and the tables whose rows cannot do without its."""
        found = [table]
        for parent in found:
            for name, each in self.tables.items():
                if name not in found and any(
                    (c["parent"] or [""])[0] == parent for c in each["columns"]
                ):
                    found.append(name)
        return found

    def _templates(self, table: str) -> list[Row]:
        columns, rows = self.tables[table]["columns"], self.tables[table]["rows"]
        names = [column["name"] for column in columns]
        found = [dict(zip(names, row, strict=True)) for row in rows[:TEMPLATES]]
        return found or [
            {c["name"]: (self._values(table, c, False) or ["NULL"])[0] for c in columns}
        ]

    def _present(self, table: str, name: str | None) -> list[str]:
        """The values in a column, or in the key if it has no name."""
        known = self.tables.get(table, {"columns": [], "rows": []})
        places = (
            at
            for at, c in enumerate(known["columns"])
            if c["name"] == name or (not name and c["key"])
        )
        return [*dict.fromkeys(row[at] for at in islice(places, 1) for row in known["rows"])]

    def _values(self, table: str, column: Column, nulls: bool = True) -> list[str]:
        null = ["NULL"] if column["nullable"] and nulls else []
        if column["parent"]:
            return [*self._present(*column["parent"])[:VALUES_A_COLUMN], *null]
        present, kind = self._present(table, column["name"]), column["type"]
        typed = [value for each in present if (value := from_sql(each, kind)) is not None]
        blank = next(value for pattern, value in BLANKS.items() if re.search(pattern, kind))
        first = typed[0] if typed else blank
        clued = [each for each in self.clues if type(each) is type(first)]
        others = [*near(first, clued), first] if typed else [*clued[:2], *near(first, clued), first]
        fitting = [to_sql(each) for each in others if _fits(each, kind)]
        return [*dict.fromkeys((*null, *fitting[:VALUES_A_COLUMN], *present[:TEMPLATES]))]

    def _inserted(
        self, table: str, row: Row, varied: str = "", depth: int = MAX_ANCESTORS
    ) -> Iterator[str]:
        """With keys of its own, and after any parent that it needs."""
        row = {**row}
        for column in self.tables[table]["columns"]:
            name, parent = column["name"], column["parent"]
            if parent and row[name] == "NULL" and not column["nullable"]:
                if not depth or parent[0] not in self.tables:
                    return
                keys = [c for c in self.tables[parent[0]]["columns"] if c["key"]]
                made = {**self._templates(parent[0])[0]}
                for key in keys[:1]:
                    row[name] = made[key["name"]] = self._fresh(made[key["name"]], key)
                    yield from self._inserted(parent[0], made, key["name"], depth - 1)
            elif name != varied and not parent and (column["key"] or column["unique"]):
                row[name] = self._fresh(row[name], column)
        names, values = ", ".join(map(quoted, row)), ", ".join(row.values())
        yield f"INSERT INTO {quoted(table)} ({names}) VALUES ({values})"

    def _fresh(self, literal: str, column: Column) -> str:
        value, number = from_sql(literal, column["type"]), next(self.keys)
        if isinstance(value, str):
            is_uuid = re.fullmatch(r"[0-9a-f-]{32,36}", value)
            return to_sql(f"{value[:-8]}{number:08}" if is_uuid else f"{value}{number}")
        return str(number) if type(value) is int else literal


def _is_own_key(column: Column) -> bool:
    return column["key"] and not column["parent"] and bool(re.search("int|uuid|32", column["type"]))


def _fits(value: Any, kind: str) -> bool:
    """SQLite takes what the schema forbids, and no real database would hold that."""
    width = re.search(r"char\w*\((\d+)\)", kind)
    is_negative = "unsigned" in kind and isinstance(value, int) and value < 0
    return not is_negative and not (width and len(str(value)) > int(width[1]))
