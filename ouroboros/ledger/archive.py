"""A whole ledger as one zip file, which reads the same on SQLite and PostgreSQL.

It holds a manifest, a file of JSON lines for each table, and optionally our clones, as the
ledger names commits that exist nowhere else.
"""

import base64
import contextlib
import itertools
import json
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import Connection, Engine, MetaData, Table, func, insert, select, text

from ouroboros import clock
from ouroboros.errors import CannotRun
from ouroboros.files import replacing
from ouroboros.ledger import database
from ouroboros.ledger.tables import REVISION
from ouroboros.records import Record

MANIFEST = "manifest.json"
KEPT = ("entries", "files")  # the cache can be measured again
# Refs come before objects, so that what they name is there even if a cycle is at work.
CLONE_PARTS = ("HEAD", "config", "shallow", "refs", "packed-refs", "objects")
BATCH = 500
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError)


class Manifest(Record):
    format: Literal["ouroboros-ledger"]
    revision: str
    written: datetime
    rows: Mapping[str, int]
    """By table."""
    targets: Mapping[str, str]
    """The repository of each target, by its key. Empty for one that never began."""


def write(engine: Engine, file: Path, clones: Path | None = None) -> Manifest:
    """The file appears whole or not at all. `clones` is the folder of the targets' homes."""
    with replacing(file) as draft:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            manifest = _write_tables(engine, archive)
            for key in manifest.targets if clones else ():
                assert clones
                for part in _clone_files(clones / key / "clone.git"):
                    with contextlib.suppress(FileNotFoundError):  # a lock, or a ref just packed
                        archive.write(part, f"targets/{part.relative_to(clones)}")
            archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))
        with draft.open("rb") as written:
            os.fsync(written.fileno())
    return manifest


def manifest_of(file: Path) -> Manifest:
    with _opened(file) as archive:
        return Manifest.model_validate_json(archive.read(MANIFEST))


def read(engine: Engine, file: Path, clones: Path, moved: Mapping[str, str]) -> None:
    """Fill an empty ledger, wholly or not at all. `moved` gives targets new keys."""
    manifest = manifest_of(file)
    with contextlib.ExitStack() as stack:
        archive = stack.enter_context(_opened(file))
        tables = archive
        if manifest.revision != REVISION:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=clones.parent)))
            tables = stack.enter_context(_opened(_upgraded(archive, manifest, scratch)))
        with database.transaction(engine) as connection:
            _read_tables(connection, tables, moved)
            for key in manifest.targets:
                _read_clone(archive, key, clones, moved.get(key, key))


def _write_tables(engine: Engine, archive: zipfile.ZipFile) -> Manifest:
    with database.snapshot(engine) as connection:
        tables, rows = _tables(connection), {}
        for name, table in tables.items():
            query = select(table).order_by(*table.primary_key).execution_options(yield_per=BATCH)
            rows[name] = 0
            with archive.open(f"{name}.jsonl", "w", force_zip64=True) as lines:
                for row in connection.execute(query).mappings():
                    lines.write(json.dumps(dict(row), default=_encoded).encode() + b"\n")
                    rows[name] += 1
        entries = tables["entries"].c
        targets = dict.fromkeys(connection.scalars(select(entries.target).distinct()), "")
        began = select(entries.target, entries.body).where(entries.kind == "Began")
        return Manifest(
            format="ouroboros-ledger",
            revision=str(connection.scalar(text("SELECT version_num FROM alembic_version"))),
            written=clock.now(),
            rows=rows,
            targets=targets
            | {k: json.loads(b)["repo"] for k, b in connection.execute(began.order_by(entries.id))},
        )


def _read_tables(
    connection: Connection, archive: zipfile.ZipFile, moved: Mapping[str, str]
) -> None:
    manifest, tables = Manifest.model_validate_json(archive.read(MANIFEST)), _tables(connection)
    if connection.scalar(select(func.count()).select_from(tables["entries"])):
        # Reports cite entries by number, so two ledgers cannot be shuffled into one.
        fix = "Point OUROBOROS_HOME or OUROBOROS_LEDGER at a new one, or move ledger.db* away."
        raise CannotRun("This ledger is not empty, and nothing in it is ever overwritten.", fix)
    for name, table in tables.items():
        with archive.open(f"{name}.jsonl") as lines:
            rows = (_decoded(table, json.loads(line), moved) for line in lines)
            while batch := list(itertools.islice(rows, BATCH)):
                connection.execute(insert(table), batch)
        if connection.scalar(select(func.count()).select_from(table)) != manifest.rows[name]:
            raise ValueError(f"it does not hold the {manifest.rows[name]} {name} that it should")
    if connection.dialect.name == "postgresql":
        next_id = "SELECT setval(pg_get_serial_sequence('entries', 'id'), max(id)) FROM entries"
        connection.execute(text(next_id))


def _upgraded(archive: zipfile.ZipFile, manifest: Manifest, scratch: Path) -> Path:
    """An older archive as it would be written today, by way of the migrations."""
    engine = database.sqlite_at(scratch / "ledger.db")
    database.migrate(engine, manifest.revision)
    with database.transaction(engine) as connection:
        _read_tables(connection, archive, {})
    database.migrate(engine)
    write(engine, scratch / "ledger.zip")
    return scratch / "ledger.zip"


def _tables(connection: Connection) -> dict[str, Table]:
    """As the database has them: before a migration, they are not the ones that we declare."""
    metadata = MetaData()
    metadata.reflect(connection, only=lambda name, _: name in KEPT)
    return dict(metadata.tables)


def _encoded(value: bytes | datetime) -> str:
    return value.isoformat() if isinstance(value, datetime) else base64.b64encode(value).decode()


def _decoded(table: Table, row: dict[str, Any], moved: Mapping[str, str]) -> dict[str, Any]:
    readers: dict[type, Any] = {datetime: datetime.fromisoformat, bytes: base64.b64decode}
    for column in table.columns:
        if (reader := readers.get(column.type.python_type)) and row[column.name] is not None:
            row[column.name] = reader(row[column.name])
    if row.get("target") in moved:
        row["target"] = moved[row["target"]]
    return row


def _clone_files(clone: Path) -> Iterable[Path]:
    for name in CLONE_PARTS:
        yield from filter(Path.is_file, (clone / name, *(clone / name).rglob("*")))


def _read_clone(archive: zipfile.ZipFile, key: str, clones: Path, new_key: str) -> None:
    """Files that are there already stay: git names objects, and we name refs, by their content."""
    prefix, clone = f"targets/{key}/clone.git/", clones / new_key / "clone.git"
    for name in (name for name in archive.namelist() if name.startswith(prefix)):
        file = clone / name.removeprefix(prefix)
        if ".." in file.parts or not file.is_relative_to(clones):
            raise ValueError(f"`{name}` leads out of its folder")
        if not file.exists():
            for folder in (file.parent, clone / "refs"):
                folder.mkdir(parents=True, exist_ok=True)
            with replacing(file) as draft, archive.open(name) as source, draft.open("wb") as copy:
                shutil.copyfileobj(source, copy)


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except DAMAGE as error:
        cause = f"{file} is damaged, or not a ledger's export: {str(error).splitlines()[0]}."
        fix = "Give a file from `ouroboros export`, or a backup. Nothing was imported."
        raise CannotRun(cause, fix) from error
