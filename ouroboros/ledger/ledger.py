"""Writing and reading one target's part of the ledger."""

import hashlib
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from sqlalchemy import (
    ColumnElement,
    Engine,
    Insert,
    Select,
    Table,
    delete,
    func,
    insert,
    select,
)

from ouroboros import clock
from ouroboros.ledger import target_locks
from ouroboros.ledger.database import transaction
from ouroboros.ledger.entries import Entry
from ouroboros.ledger.tables import cache, entries, files
from ouroboros.records import Edits, Record

E = TypeVar("E", bound=Entry)
R = TypeVar("R", bound=Record)

CACHE_ROWS = 20
# What a suite does also depends on things that no key can hold, such as the date.
CACHE_AGE = timedelta(days=7)


@dataclass(frozen=True)
class Ledger:
    """Safe to share between threads.

    Queries take any of `subject`, `prefix` (of the subject), `among` (subjects), `outcome`,
    `cycle`, `since` and `until` (times), `before` and `after` (serials), and `mentioning`
    (an id anywhere in the entry, which spares reading the others).
    """

    engine: Engine
    target: str
    cycle: int | None = None
    guard: Callable[[], None] | None = None
    """Called before each write, and raises if what is about to be written cannot be trusted."""

    def within(self, cycle: int, guard: Callable[[], None] | None = None) -> "Ledger":
        return replace(self, cycle=cycle, guard=guard)

    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[None]:
        """One of the target's locks, against all who share the ledger. May raise `Busy`."""
        return target_locks.held(self.engine, self.target, name, wait=wait)

    def is_locked(self, name: str) -> bool:
        return target_locks.is_held(self.engine, self.target, name)

    def append(self, *new: Entry) -> None:
        """Write all of these entries, or none."""
        self._check()
        shared = {"target": self.target, "cycle": self.cycle, "at": _stored(clock.now())}
        with target_locks.fenced(self.engine, self.target) as connection:
            for entry in new:
                row = {"kind": type(entry).__name__, "body": entry.model_dump_json()}
                labels = {"subject": entry.subject, "outcome": entry.outcome}
                connection.execute(insert(entries), shared | row | labels)

    def all(self, kind: type[E], *, last: int | None = None, **where: Any) -> list[E]:
        """Oldest first."""
        ids = select(entries.c.id).where(*self._matching(kind, **where))
        return self._read(kind, ids.order_by(entries.c.id.desc()).limit(last))

    def first(self, kind: type[E], **where: Any) -> E | None:
        ids = select(entries.c.id).where(*self._matching(kind, **where))
        return next(iter(self._read(kind, ids.order_by(entries.c.id).limit(1))), None)

    def last(self, kind: type[E], **where: Any) -> E | None:
        return next(iter(self.all(kind, last=1, **where)), None)

    def tally(self, kind: type[Entry], **where: Any) -> dict[str, int]:
        """How many entries there are of each outcome."""
        query = select(entries.c.outcome, func.count()).where(*self._matching(kind, **where))
        with transaction(self.engine) as connection:
            return {row[0]: row[1] for row in connection.execute(query.group_by(entries.c.outcome))}

    def newest_serial(self) -> int:
        """It changes whenever anything is recorded, for any target."""
        with transaction(self.engine) as connection:
            return connection.scalar(select(func.max(entries.c.id))) or 0

    def newest_time(self, kind: type[Entry]) -> datetime | None:
        """Not always the last entry's: a clock may have been set back."""
        with transaction(self.engine) as connection:
            found = connection.scalar(select(func.max(entries.c.at)).where(*self._matching(kind)))
        return found.replace(tzinfo=UTC) if found else None

    def subjects(self, kind: type[Entry], **where: Any) -> set[str]:
        query = select(entries.c.subject).where(*self._matching(kind, **where))
        with transaction(self.engine) as connection:
            return set(connection.scalars(query))

    def keep(self, edits: Edits) -> dict[str, str | None]:
        """Store files, each content once, and return the digests that `recall` takes."""
        digests: dict[str, str | None] = dict.fromkeys(edits)
        with transaction(self.engine) as connection:
            for path, content in edits.items():
                if content is not None:
                    digests[path] = hashlib.sha256(content).hexdigest()
                    row = {"digest": digests[path], "content": zlib.compress(content)}
                    connection.execute(self._insert_if_new(files), row)
        return digests

    def recall(self, digests: Mapping[str, str | None]) -> Edits:
        query = select(files).where(files.c.digest.in_([d for d in digests.values() if d]))
        with transaction(self.engine) as connection:
            found = {row.digest: zlib.decompress(row.content) for row in connection.execute(query)}
        return {path: found[digest] if digest else None for path, digest in digests.items()}

    def cached(self, kind: type[R], key: str, measure: Callable[[], R]) -> R:
        ours = cache.c.target == self.target
        now = _stored(clock.now())
        stale = (cache.c.at < now - CACHE_AGE) | (cache.c.at > now + clock.SLACK)
        with transaction(self.engine) as connection:
            found = connection.scalar(
                select(cache.c.content).where(ours, ~stale, cache.c.key == key)
            )
        if found is not None:
            return kind.model_validate_json(zlib.decompress(found))
        record = measure()
        self._check()
        content = zlib.compress(record.model_dump_json().encode())
        row = {"target": self.target, "key": key, "at": _stored(clock.now()), "content": content}
        newest = select(cache.c.key).where(ours).order_by(cache.c.at.desc()).limit(CACHE_ROWS)
        with transaction(self.engine) as connection:
            connection.execute(delete(cache).where(ours, stale | cache.c.key.not_in(newest)))
            connection.execute(self._insert_if_new(cache), row)
        return record

    def _read(self, kind: type[E], ids: Select[Any]) -> list[E]:
        """The ids are chosen first, so that whole rows are not sorted."""
        query = select(entries).where(entries.c.id.in_(ids)).order_by(entries.c.id)
        with transaction(self.engine) as connection:
            return [
                kind.model_validate_json(row.body).but(
                    serial=row.id, cycle=row.cycle, at=row.at.replace(tzinfo=UTC)
                )
                for row in connection.execute(query)
            ]

    def _check(self) -> None:
        if self.guard:
            self.guard()

    def _matching(
        self,
        kind: type[Entry],
        prefix: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        before: int | None = None,
        after: int | None = None,
        among: Collection[str] | None = None,
        mentioning: str | None = None,
        **equal: object,
    ) -> list[ColumnElement[bool]]:
        wanted = {"target": self.target, "kind": kind.__name__, **equal}
        columns: dict[str, ColumnElement[Any]] = dict(entries.c.items())
        if among is not None or wanted.keys() & {"subject", "cycle"}:
            columns["outcome"] += ""  # or SQLite would take its index, which narrows far less
        conditions = [columns[column] == value for column, value in wanted.items()]
        if prefix is not None:
            # Not LIKE, which ignores case on one database and not on the other.
            conditions.append(func.substr(entries.c.subject, 1, len(prefix)) == prefix)
        if since is not None:
            conditions.append(entries.c.at >= _stored(since))
        if until is not None:
            conditions.append(entries.c.at < _stored(until))
        if before is not None:
            conditions.append(entries.c.id < before)
        if after is not None:
            conditions.append(entries.c.id > after)
        if among is not None:
            conditions.append(entries.c.subject.in_(list(among)))
        if mentioning is not None:
            conditions.append(entries.c.body.contains(mentioning, autoescape=True))
        return conditions

    def _insert_if_new(self, table: Table) -> Insert:
        from sqlalchemy.dialects import postgresql, sqlite

        if self.engine.name == "sqlite":
            return sqlite.insert(table).on_conflict_do_nothing()
        return postgresql.insert(table).on_conflict_do_nothing()


def _stored(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None)
