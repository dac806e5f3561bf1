"""A connection that is held in one transaction, on a real PostgreSQL."""

import asyncio

import pytest

from probe import seal
from probe.boundary import postgres as adapter
from probe.boundary.traffic import TRAFFIC
from tests import postgresql

psycopg = pytest.importorskip("psycopg")
ADD = "INSERT INTO notes VALUES (%s)"


@pytest.fixture
def db(postgres):
    """It is held, and afterwards no row may be left."""
    postgresql.execute(postgres, "CREATE TABLE notes (id int)")
    with pytest.MonkeyPatch.context() as patch:
        adapter.watch_psycopg(patch)
        patch.setattr(TRAFFIC, "listeners", 1)
        patch.setattr(TRAFFIC, "events", [])
        patch.setattr(TRAFFIC, "refused", False)
        connection = psycopg.connect(postgres)
        with adapter.postgres_restored():
            yield connection
        connection.close()
    with psycopg.connect(postgres) as other:
        assert count(other) == 0


def count(connection):
    return connection.execute("SELECT count(*) FROM notes").fetchone()[0]


def losses():
    return [what for kind, what in TRAFFIC.events if kind == "lost"]


def test_the_server_refuses_a_commit_that_gets_past_the_adapter(db):
    db.execute(ADD, [1])
    assert db.pgconn.exec_(b"COMMIT").error_message
    with pytest.raises(PermissionError):
        db.execute(ADD, [2])


@pytest.mark.parametrize("autocommit", [False, True])
def test_pipelines_work(db, autocommit):
    db.autocommit = autocommit
    db.cursor().executemany(ADD, [[1], [2]])
    with db.pipeline():
        db.execute(ADD, [3])
        db.commit()
        db.execute(ADD, [4])
        db.rollback()
        with db.transaction():
            db.execute(ADD, [5])
    assert count(db) == (5 if autocommit else 4)


def test_a_transaction_keeps_its_modes(db):
    db.execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
    db.commit()
    db.read_only = True
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        db.execute(ADD, [1])
    db.rollback()
    count(db)
    db.commit()
    db.read_only = False
    db.execute(ADD, [1])
    assert (count(db), losses()) == (1, [])


def test_a_local_setting_that_outlives_a_commit_is_a_loss(db):
    db.execute("SET LOCAL app.tenant = 'a'")
    count(db)
    db.commit()
    assert not losses()
    count(db)
    assert losses()


def test_a_connection_that_a_sealed_call_opens_is_held_at_once(db, postgres, monkeypatch):
    monkeypatch.setitem(seal.ORDERS, "has_services", True)
    monkeypatch.setattr(seal, "_leading_out", set)  # this process has sockets of its own
    with seal.sealed():
        opened = psycopg.connect(postgres), asyncio.run(psycopg.AsyncConnection.connect(postgres))
    for connection in opened:
        connection.pgconn.exec_(b"INSERT INTO notes VALUES (1); COMMIT")
        connection.pgconn.finish()


def test_a_template_is_recorded_and_cannot_commit(db):
    template = pytest.importorskip("string.templatelib", reason="needs Python 3.14")
    db.execute(template.Template("INSERT INTO notes VALUES (", template.Interpolation(1), ")"))
    assert any("INSERT" in what for _, what in TRAFFIC.events)
    with pytest.raises(PermissionError):
        db.execute(template.Template("commit"))
