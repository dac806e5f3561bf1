import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from ouroboros import clock
from ouroboros.errors import CannotRun
from ouroboros.ledger import open_ledger, tables
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.database import kept_open, transaction
from ouroboros.ledger.entries import Drilled, ImportTimed
from ouroboros.records import Size


def drilled(detail="", passed=True):
    return Drilled(passed=passed, detail=detail)


def test_entries_come_back_in_order_and_can_be_counted(ledger):
    ledger.within(1).append(drilled("é\0"), drilled("b", passed=False))
    ledger.within(2).append(drilled("c"))
    assert [(e.cycle, e.detail) for e in ledger.all(Drilled)] == [(1, "é\0"), (1, "b"), (2, "c")]
    assert ledger.last(Drilled, cycle=1).detail == "b"
    assert ledger.tally(Drilled) == {"passed": 2, "failed": 1}
    assert not ledger.all(Drilled, since=clock.now() + timedelta(hours=1))


def test_a_prefix_is_not_a_pattern(ledger):
    ledger.append(ImportTimed(commit="abc", ratio=1))
    assert ledger.subjects(ImportTimed, prefix="ab") == {"abc"}
    assert not ledger.subjects(ImportTimed, prefix="%")
    assert not ledger.subjects(ImportTimed, prefix="AB")


def test_targets_share_a_ledger_and_see_only_their_own(ledger):
    ledger.append(drilled())
    assert open_ledger(Path("/another")).last(Drilled) is None


@pytest.mark.parametrize("change", ["UPDATE entries SET body = ''", "DELETE FROM entries"])
def test_the_database_refuses_changes(ledger, change):
    ledger.append(drilled())
    with pytest.raises(CannotRun, match="append-only"), transaction(ledger.engine) as connection:
        connection.execute(text(change))


def test_the_migrations_make_the_tables_that_we_declare(ledger):
    with ledger.engine.connect() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == tables.REVISION
        assert compare_metadata(context, tables.metadata) == []


def test_threads_lose_nothing(ledger):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(ledger.append, map(drilled, map(str, range(40)))))
    assert {entry.detail for entry in ledger.all(Drilled)} == {*map(str, range(40))}


def test_files_are_kept_byte_for_byte(ledger):
    edits = {"a.py": b"\xe9\r\n", "same.py": b"\xe9\r\n", "empty.py": b"", "gone.py": None}
    assert ledger.recall(ledger.keep(edits)) == edits


def test_a_guard_stops_entries_and_the_cache(ledger):
    def refuse():
        raise InterruptedError

    guarded = ledger.within(1, refuse)
    with pytest.raises(InterruptedError):
        guarded.append(drilled())
    with pytest.raises(InterruptedError):
        guarded.cached(Size, "key", lambda: Size(sloc=1))
    assert ledger.last(Drilled) is None
    assert ledger.cached(Size, "key", lambda: Size(sloc=2)).sloc == 2


def test_a_baseline_is_measured_again_only_if_something_changed(make_project, database):
    tests = "def test_a(): pass\ndef test_b(): pass\n"
    project = make_project({"lib.py": "", "test_lib.py": tests})
    ledger, (target, version) = open_ledger(project.path), project.open()
    assert baseline_of(target, ledger, version) == baseline_of(target, ledger, version)
    narrowed, _ = project.open(pytest_args=["-k", "test_a"])
    assert baseline_of(narrowed, ledger, version).passing == ("test_lib.py::test_a",)


def test_a_damaged_ledger_is_reported_and_left_alone(home, tmp_path):
    (home / "ledger.db").write_bytes(b"not a database" * 100)
    with pytest.raises(CannotRun, match="not a database"):
        open_ledger(tmp_path)
    assert (home / "ledger.db").read_bytes() == b"not a database" * 100


def test_a_ledger_from_the_future_is_refused(ledger, tmp_path):
    with ledger.engine.begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(CannotRun, match="newer"):
        open_ledger(tmp_path)


@pytest.mark.parametrize(("oldest", "opens"), [(tables.REVISION, True), ("9998", False)])
def test_a_later_ledger_opens_only_if_it_says_that_it_suits_us(ledger, tmp_path, oldest, opens):
    with ledger.engine.begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        connection.execute(tables.readable_by.insert(), {"revision": "9999", "oldest": oldest})
    if opens:
        open_ledger(tmp_path).append(drilled("later"))
        assert ledger.last(Drilled).detail == "later"
    else:
        with pytest.raises(CannotRun, match="newer"):
            open_ledger(tmp_path)


def test_postgresql_refuses_to_truncate_and_lets_two_machines_migrate_at_once(
    postgres, monkeypatch, tmp_path
):
    monkeypatch.setenv("OUROBOROS_LEDGER", postgres.replace("postgresql:", "postgres:"))
    script = "from ouroboros.ledger.startup import open_database; open_database()"
    machines = []
    for name in "ab":
        monkeypatch.setenv("OUROBOROS_HOME", str(tmp_path / name))
        machines.append(subprocess.Popen([sys.executable, "-c", script]))
    assert [machine.wait() for machine in machines] == [0, 0]
    engine = open_ledger(tmp_path).engine
    with pytest.raises(CannotRun, match="append-only"), transaction(engine) as connection:
        connection.execute(text("TRUNCATE entries"))


@pytest.mark.parametrize(
    "url", ["hunter22", "oracle://me:hunter22@/x", "sqlite://", "sqlite:///relative.db"]
)
def test_a_url_that_we_cannot_use_is_refused(url, monkeypatch, tmp_path):
    monkeypatch.setenv("OUROBOROS_LEDGER", url)
    with pytest.raises(CannotRun, match="not the URL") as refused:
        open_ledger(tmp_path)
    assert "hunter22" not in str(refused.value)


def test_a_server_that_is_down_is_named_without_its_password(monkeypatch, tmp_path):
    pytest.importorskip("psycopg", reason="the extra `postgres` is not installed")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        where = f"127.0.0.1:{deaf.getsockname()[1]}/x"
        url = f"postgresql://me:hunter22@{where}?password=hunter22"
        monkeypatch.setenv("OUROBOROS_LEDGER", url)
        with pytest.raises(CannotRun, match=where) as refused:
            open_ledger(tmp_path)
    assert "hunter22" not in str(refused.value)


def test_a_connection_that_is_kept_open_never_writes_to_a_deleted_ledger(tmp_path, home):
    ledger = open_ledger(tmp_path)
    with kept_open(ledger.engine) as engine:
        kept = replace(ledger, engine=engine)
        kept.append(drilled())
        assert ledger.last(Drilled)
        for file in home.glob("ledger.db*"):
            file.unlink()
        with pytest.raises(CannotRun, match="no such table"):
            kept.append(drilled())
