"""Mutants, varied calls and candidates leave the world outside their scratch folder alone."""

import socket
import sqlite3

import pytest

from ouroboros.records import Verdict
from ouroboros.target.sandbox import Confinement
from tests import confinement, postgresql

# The suite lets `act` run only behind a mock, and a mutant of the condition runs it for real.
GUARDED = """
    import outside

    def handle(size, is_trial):
        if %s:
            return "left"
        outside.act()
        return "done"
    """
VERSIONS = GUARDED % "is_trial or size < 1", GUARDED % "is_trial in (True,) or not size >= 1"
TESTS = """
    import outside
    from subject import handle

    def test_left():
        assert handle(3, True) == handle(0, False) == "left"

    def test_done(monkeypatch):
        monkeypatch.setattr(outside, "act", lambda: None)
        assert handle(3, False) == "done"
    """
THOROUGH = {"thorough": True}


def with_outside(source):
    return {"subject.py": VERSIONS[0], "outside.py": source}, VERSIONS[1]


@pytest.mark.parametrize("way", [Confinement.LANDLOCK, Confinement.NONE])
def test_without_bubblewrap_no_file_and_no_row_is_changed(judged, tmp_path, monkeypatch, way):
    confined = confinement.use(way, monkeypatch) is not Confinement.NONE
    (data := tmp_path / "data").mkdir()
    (data / "kept").touch()
    with sqlite3.connect(data / "stock.db") as database:
        database.executescript("CREATE TABLE stock (size int); INSERT INTO stock VALUES (1), (9)")
    written = (data / "stock.db").stat().st_mtime_ns
    before, after = with_outside(f"import os\ndef act(): os.remove('{data}/kept')")
    large = "def large(db):\n    return db.execute('SELECT * FROM stock WHERE %s').fetchall()\n"
    tests = f"""{TESTS}
    def test_large():
        import sqlite3, stock
        assert stock.large(sqlite3.connect("{data}/stock.db")) == [(9,)]
    """
    judgement = judged(
        {**before, "stock.py": large % "size > 5"},
        {"subject.py": after, "stock.py": large % "size > 6"},
        tests,
        THOROUGH,
        sandbox={"bubblewrap": confined, "read": [str(data)]},
    )
    assert judgement.verdict is Verdict.UNPROVEN
    assert any(each.mutation and each.mutation.killed_by_tests for each in judgement.functions)
    assert (data / "kept").exists()
    assert (data / "stock.db").stat().st_mtime_ns == written


def test_a_replay_writes_through_no_link(judged, tmp_path):
    form = f"""
    import os, tempfile

    def note(size: int):
        if size > 5:
            link = os.path.join(tempfile.mkdtemp(), "link")
            os.symlink("{tmp_path}", link)
            open(os.path.join(link, "written"), "w").close()
        return %s
    """
    test = "import subject\ndef test_it():\n    assert subject.note(1) == 2"
    judgement = judged(form % "size * 2", form % "size + size", test, sandbox={"bubblewrap": False})
    assert any("outside files" in why for why in judgement.discarded)
    assert not (tmp_path / "written").exists()


def test_a_candidate_reaches_no_service_that_the_base_leaves_alone(judged):
    with socket.create_server(("127.0.0.1", 0)) as server:
        calling = f"import socket\ndef act(): socket.create_connection({server.getsockname()})"
        before, _ = with_outside(calling)
        judgement = judged(before, GUARDED % "size < 1", TESTS, sandbox={"network": True})
        assert judgement.verdict is Verdict.BROKEN
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_mutant_commits_nothing_to_the_database_that_the_suite_uses(
    judged, postgres, python_with_psycopg
):
    psycopg = pytest.importorskip("psycopg")
    postgresql.execute(postgres, "CREATE TABLE audit (way text)")
    # Straight through libpq, as a driver that has no adapter would.
    outside = f"""
        from psycopg.pq import PGconn

        OPEN = PGconn.connect(b"{postgres}")

        def act():
            OPEN.exec_(b"INSERT INTO audit VALUES ('an open connection')")
            PGconn.connect(b"{postgres}").exec_(b"INSERT INTO audit VALUES ('a new one')")
        """
    settings = {"python": python_with_psycopg, "sandbox": {"network": True}}
    tests = f"""{TESTS}
    def test_that_needs_the_database():
        assert outside.OPEN.exec_(b"SELECT 1").ntuples == 1
        assert handle(3, True) == "left"
    """
    judgement = judged(*with_outside(outside), tests, THOROUGH, **settings)
    assert not judgement.tests.set_aside
    assert judgement.functions[0].mutation.killed_by_tests
    with psycopg.connect(postgres) as connection:
        assert connection.execute("SELECT * FROM audit").fetchall() == []
