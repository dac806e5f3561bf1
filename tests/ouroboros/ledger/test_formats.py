"""Ledgers that released versions wrote. Never edit those in `formats`: add one for a new format.

Each is there as SQLite's dump and as an export. It holds real cycles on the demo, at `/srv/shop`,
and under the target `samples` a made-up entry of every kind.
"""

import contextlib
import importlib
import json
import pkgutil
import sqlite3
from pathlib import Path

import pytest
from sqlalchemy import select

import ouroboros.ledger
from cli.main import invoke
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import Entry, Proposed
from ouroboros.ledger.startup import open_database
from ouroboros.ledger.tables import REVISION, entries

FORMATS = Path(__file__).with_name("formats")
each_format = pytest.mark.parametrize("revision", sorted(f.stem for f in FORMATS.glob("*.sql")))


def kinds(base=Entry):
    for module in pkgutil.iter_modules(ouroboros.ledger.__path__):
        importlib.import_module(f"ouroboros.ledger.{module.name}")
    return {k.__name__: k for sub in base.__subclasses__() for k in (sub, *sub.__subclasses__())}


def holds(now, stored):
    """Fields may be added, but none may be lost or change its meaning."""
    if isinstance(stored, dict):
        return all(key in now and holds(now[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(now) == len(stored) and all(map(holds, now, stored))
    return now == stored


def test_todays_format_is_among_them():
    assert (FORMATS / f"{REVISION}.sql").exists()


@each_format
def test_every_entry_still_reads_as_it_was_written(revision, home):
    with contextlib.closing(sqlite3.connect(home / "ledger.db")) as old:
        old.executescript((FORMATS / f"{revision}.sql").read_text())
    engine, known = open_database(), kinds()
    with engine.connect() as connection:
        rows = connection.execute(select(entries)).all()
    assert len({row.kind for row in rows}) >= 50
    for row in rows:
        ledger = Ledger(engine, row.target)
        entry = ledger.first(known[row.kind], after=row.id - 1)
        assert holds(entry.model_dump(mode="json"), json.loads(row.body)), row.kind
        assert (entry.subject, entry.outcome) == (row.subject, row.outcome), row.kind
    shop = Ledger(engine, rows[0].target)
    assert b"def can_ship" in shop.recall(shop.first(Proposed).after)["shop/orders.py"]


@each_format
def test_its_export_imports_and_the_commands_read_it(revision, database, make_project, capsys):
    def ask(*arguments):
        assert invoke([*map(str, arguments), "--json"]) in (0, 1)
        return json.loads(capsys.readouterr().out)

    repo = make_project({}).path
    ask("import", FORMATS / f"{revision}.zip", "--moved", f"/srv/shop={repo}")
    status = ask("status", repo)
    assert status["verdicts"] == {"preserved": 4, "diverged": 1}
    assert status["live"] == status["base"] is not None
    assert "blocked" in json.dumps(ask("history", repo))
    assert [gate["day"] for gate in ask("gates", repo)["gates"]] == [30, 60]
