"""What was worked out before, by the content that it came from. Deleting it costs only time."""

import contextlib
import functools
import hashlib
import logging
import marshal
import sqlite3
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from mirror.facts import Facts, File, Reading
from mirror.reader import read_files
from ouroboros.packages import code_digest
from ouroboros.syntax.effects.link import Link, link
from ouroboros.syntax.effects.names import Names

log = logging.getLogger(__name__)
T = TypeVar("T")

# The working tree, the live release and two refs can take turns without evicting each other.
VERSIONS_KEPT = 4
SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, subject TEXT, value BLOB);
CREATE INDEX IF NOT EXISTS by_subject ON entries (subject);
"""


def using(file: Path, schema: str, work: Callable[[sqlite3.Connection], T]) -> T:
    """Work in a database that can be rebuilt, and so is never a reason to fail."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        return _transact(str(file), schema, work)
    except (OSError, sqlite3.DatabaseError) as error:
        _warn_once(f"Going on without the cache {file}: {error}")
        if type(error) is sqlite3.DatabaseError:  # damaged, not merely busy or read-only
            file.unlink(missing_ok=True)
        return _transact(":memory:", schema, work)


@functools.cache
def _warn_once(message: str) -> None:
    log.warning(message)


def _transact(name: str, schema: str, work: Callable[[sqlite3.Connection], T]) -> T:
    with contextlib.closing(sqlite3.connect(name, timeout=60)) as database, database:
        database.executescript(f"PRAGMA synchronous = OFF; {schema}")
        return work(database)


def digest(*parts: object) -> str:
    # With our own code and interpreter, so that an upgrade never reads old answers.
    state = hashlib.sha256(f"{sys.version}{code_digest('mirror')}".encode())
    for part in parts:
        state.update(part if isinstance(part, bytes) else ascii(part).encode())
    return state.hexdigest()


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._keys: dict[str, str] = {}

    def readings(self, files: Sequence[File]) -> dict[str, Reading]:
        """By path, in the order of `files`."""
        keys = self._keys = {file.path: digest(*file) for file in files}
        found = self._get(keys)
        fresh = read_files([file for file in files if file.path not in found])
        self._put(keys, fresh)
        found |= fresh
        return {path: found[path] for path in keys}

    def links(self, facts: Mapping[str, Facts], names: Names) -> dict[str, dict[str, Link]]:
        """By module, after `readings`. One is linked anew if a shape that it used changed."""
        paths = {each["outline"]["name"]: path for path, each in facts.items()}
        shapes = {module: facts[path]["shape"] for module, path in paths.items()}
        among = digest(list(paths))
        keys = {module: self._keys[path] + among for module, path in paths.items()}
        found, fresh = self._get(keys), {}
        for module in paths:
            if module not in found or not found[module][0].items() <= shapes.items():
                links = link(marshal.loads(facts[paths[module]]["bodies"]), names)
                fresh[module] = ({other: shapes[other] for other in names.consulted}, links)
        self._put(keys, fresh)
        found |= fresh
        return {module: found[module][1] for module in paths}

    def remember(self, subject: str, given: object, work: Callable[[], T]) -> T:
        """The result of `work`, which is plain data and depends on `given` alone."""
        keys = {subject: digest(subject, given)}
        if not (found := self._get(keys)):
            self._put(keys, found := {subject: work()})
        result: T = found[subject]
        return result

    def _get(self, keys: Mapping[str, str]) -> dict[str, Any]:
        def get(database: sqlite3.Connection) -> dict[str, Any]:
            query = "SELECT value FROM entries WHERE key = ?"
            return {
                subject: marshal.loads(row[0])
                for subject, key in keys.items()
                if (row := database.execute(query, (key,)).fetchone())
            }

        return using(self.folder / "facts.sqlite", SCHEMA, get)

    def _put(self, keys: Mapping[str, str], values: Mapping[str, Any]) -> None:
        def put(database: sqlite3.Connection) -> None:
            for subject, value in values.items():
                row = (keys[subject], subject, marshal.dumps(value))
                database.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", row)
                database.execute(
                    "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries"
                    " WHERE subject = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                    (subject, VERSIONS_KEPT),
                )

        if values:
            using(self.folder / "facts.sqlite", SCHEMA, put)
