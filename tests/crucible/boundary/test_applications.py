import pytest

from crucible.boundary.variations import Variation
from crucible.compare.comparison import Outcome
from crucible.compare.reruns import _first_look
from ouroboros.records import Verdict
from tests import postgresql


def example_of(judgement):
    assert judgement.verdict is Verdict.DIVERGED, judgement.reason
    return judgement.functions[0].counterexample


def test_a_request_that_loses_its_error_handling_is_caught_and_reaches_no_server(judged):
    code = """
        import urllib.error
        import urllib.request

        def is_listed(url, name):
            try:
                with urllib.request.urlopen(f"{url}/{name}", timeout=5) as response:
                    return response.status == 200
            except urllib.error.%s:
                return False
        """
    tests = """
        import threading
        from http.server import BaseHTTPRequestHandler, HTTPServer

        from subject import is_listed

        class Registry(BaseHTTPRequestHandler):
            def do_GET(self):
                assert self.path == "/ada"  # a varied name would end the connection
                self.send_response(200)
                self.end_headers()

        def test_listed():
            with HTTPServer(("127.0.0.1", 0), Registry) as server:
                threading.Thread(target=server.handle_request, daemon=True).start()
                assert is_listed(f"http://127.0.0.1:{server.server_port}", "ada")
        """
    example = example_of(judged(code % "URLError", code % "HTTPError", tests))
    assert "answer('request', 0, error='refused')" in example.call
    assert (example.incumbent, "URLError" in example.challenger) == ("False", True)
    assert "original.test_listed()" in example.test


def test_a_process_that_is_started_in_another_way_is_accepted(judged):
    before = """
        import subprocess

        def shout(text):
            ran = subprocess.run(["tr", "a-z", "A-Z"], input=text, stdout=-1, text=True, check=True)
            return ran.stdout.strip()
        """
    after = """
        import subprocess

        def shout(text):
            return subprocess.check_output(["tr", "a-z", "A-Z"], input=text, text=True).strip()
        """
    tests = "from subject import shout\ndef test_shout(): assert shout('a') == 'A'"
    judgement = judged(before, after, tests)
    assert judgement.verdict is Verdict.PRESERVED, judgement.reason


def test_a_read_that_leaves_its_lock_is_not_accepted(judged):
    code = """
        import threading

        class Gauge:
            def __init__(self):
                self.lock, self.total, self.count = threading.Lock(), 6, 2

            def mean(self):
                with self.lock:
                    total = self.total
                %sreturn total / self.count
        """
    tests = "from subject import Gauge\ndef test_mean(): assert Gauge().mean() == 3"
    judgement = judged(code % "    ", code % "", tests)
    assert (judgement.code, "`count`" in judgement.reason) == ("lock-scope", True)


def test_a_lock_that_only_replays_reach_is_not_taken_on_trust(judged):
    code = """
        import threading

        class Tally:
            def __init__(self):
                self.lock, self.pairs = threading.Lock(), 0

            def add(self, a, b):
                if a == 40 and b == 41:
                    with self.lock:
                        pairs = self.pairs + 1
                    %sself.pairs = pairs
                return a + b
        """
    tests = "from subject import Tally\ndef test_add(): assert Tally().add(1, 2) == 3"
    judgement = judged(code % "    ", code % "", tests)
    assert "does not see its SQL or its locks" in judgement.reason


def test_a_cleanup_that_cancellation_skips_is_caught(judged):
    code = """
        async def lease(pool, job):
            pool.busy.append(job)
            try:
                await pool.work(job)
            except %s:
                pool.busy.remove(job)
                raise
        """
    tests = """
        import asyncio
        import socket

        from subject import lease

        class Pool:
            def __init__(self):
                self.busy, self.socket = [], socket.socket()

            async def work(self, job):
                pass

        def test_lease():
            asyncio.run(lease(pool := Pool(), "a"))
            assert pool.busy == ["a"]
        """
    example = example_of(judged(code % "BaseException", code % "Exception", tests))
    assert "cancel('work', 0)" in example.call


def test_rows_are_varied_on_postgresql_and_none_is_left(
    judged, postgres, python_with_psycopg, monkeypatch
):
    psycopg = pytest.importorskip("psycopg")
    postgresql.execute(
        postgres,
        "CREATE TABLE jobs (id serial PRIMARY KEY, team int NOT NULL, state text NOT NULL);"
        "INSERT INTO jobs (team, state) VALUES (1, 'new'), (2, 'done')",
    )
    code = """
        def finish(db, team):
            count = db.execute("UPDATE jobs SET state = 'done' WHERE team = %%s AND %s", [team])
            db.commit()
            return count.rowcount
        """
    tests = """
        import os

        import psycopg
        import pytest

        from subject import finish

        @pytest.fixture
        def db():
            with psycopg.connect(os.environ["JOBS_URL"]) as db:
                yield db
                db.execute("UPDATE jobs SET state = 'new' WHERE id = 1")

        def test_finish(db):
            assert finish(db, 1) == 1
        """

    def rows():
        with psycopg.connect(postgres) as connection:
            return connection.execute("SELECT * FROM jobs ORDER BY id").fetchall()

    monkeypatch.setenv("JOBS_URL", postgres)
    before, sandbox = rows(), {"network": True, "env": ["JOBS_URL"]}
    versions = code % "state = 'new'", code % "state <> 'done'"
    example = example_of(judged(*versions, tests, python=python_with_psycopg, sandbox=sandbox))
    assert '# after: INSERT INTO "jobs"' in example.call or "# after: UPDATE" in example.call
    assert "postgres_restored" in example.test
    assert rows() == before


@pytest.mark.parametrize("step", [1, -1], ids=["incumbent", "challenger"])
def test_an_outcome_that_only_one_version_makes_too_large_is_a_doubt(step):
    replies = [{"why": "a value is too large"}, {"why": "", "call": {}}][::step]
    assert _first_look(Variation(), *replies).outcome is Outcome.DOUBTFUL


def test_a_setting_is_varied_and_what_a_mock_then_gets_is_shown_by_a_test(judged):
    code = """
        import configparser
        import urllib.request

        SETTINGS = configparser.ConfigParser()

        def report():
            urllib.request.urlopen(SETTINGS.get("backend", "url")%s + "/frames")
        """
    tests = """
        from unittest.mock import patch

        import subject

        def test_report():
            subject.SETTINGS.read_dict({"backend": {"url": "http://example.invalid"}})
            with patch("urllib.request.urlopen") as urlopen:
                subject.report()
            urlopen.assert_called_once_with("http://example.invalid/frames")
        """
    example = example_of(judged(code % '.rstrip("/")', code % "", tests))
    assert "setting('backend', 'url', 'http://example.invalid/')" in example.call
    assert "'http://example.invalid/frames' in call.seen['given to mocks']" in example.test
