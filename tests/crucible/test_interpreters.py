"""The probe in interpreters and environments unlike our own."""

import ast
import shutil
import sys
from pathlib import Path

import pytest

from crucible.change.marks import _WithoutFStrings
from ouroboros.records import Verdict
from tests.interpreters import environment, newest_python

BEFORE = "def double(words):\n    for word in words:\n        yield word * 2"
TEST = "from subject import double\ndef test_it():\n    assert list(double(['a'])) == ['aa']\n"


def test_the_probe_runs_on_python_3_9(judged, tmp_path):
    found = [*Path.home().glob(".pyenv/versions/3.9*/bin/python"), shutil.which("python3.9")]
    if not found[0]:
        pytest.skip("python3.9 is not installed")
    python = environment(tmp_path / "venv", found[0], "pytest")
    sound = judged(BEFORE, BEFORE.replace("word * 2", "2 * word"), TEST, python=python)
    assert sound.verdict is Verdict.PRESERVED, sound
    assert sound.functions[0].mutation.killed


@pytest.mark.parametrize("version", ["<3", ">=3"])
def test_a_test_that_travels_in_time_counts_like_any_other(judged, tmp_path, version):
    python = environment(tmp_path / "venv", sys.executable, "pytest", f"time-machine{version}")
    travel = "    import time, time_machine\n    with time_machine.travel(0, tick=False):\n"
    test = f"{TEST}{travel}        assert time.time() == 0"
    judgement = judged(BEFORE, BEFORE.replace("word * 2", "word + word[0]"), test, python=python)
    assert (judgement.verdict, judgement.tests.passed) == (Verdict.DIVERGED, 1)


def test_lazy_annotations_hide_no_default_and_stop_no_varied_call(judged, tmp_path):
    code = """
        from typing import TYPE_CHECKING

        if TYPE_CHECKING:
            from collections.abc import Sequence
            from sqlite3 import Connection

        def first(names: Sequence[str], limit: int = %s):
            return names[:limit]

        def count(db: Connection, team: int):
            %s
        """
    query = 'db.execute("SELECT count(*) FROM jobs WHERE team = ?", [team]).fetchone()'
    tests = """
        import sqlite3
        from subject import count, first

        def test_first():
            assert first(["a"]) == ["a"]

        def test_count():
            db = sqlite3.connect(":memory:")
            db.executescript("CREATE TABLE jobs (team int); INSERT INTO jobs VALUES (1), (2)")
            assert count(db, 1) == 1
        """
    before = code % ("100_000", f"return {query}[0]")
    after = code % ("10_000", f"(found,) = {query}; return found")
    python = environment(tmp_path / "venv", newest_python(), "pytest")
    found = {each.name: each for each in judged(before, after, tests, python=python).functions}
    assert found["subject.first"].code == "contract"
    assert "signature_of" in found["subject.first"].counterexample.test
    assert found["subject.count"].verdict is Verdict.PRESERVED, found["subject.count"].reason


def test_signatures_that_cannot_be_read_are_not_taken_for_equal(judged):
    code = """
        TABLE = list(range(50_000))

        def first(table=TABLE, limit=%s):
            return table[:limit][0]
        """
    tests = "from subject import first\ndef test_it(): assert first([1]) == 1"
    judgement = judged(code % "100_000", code % "10_000", tests)
    assert judgement.verdict is not Verdict.PRESERVED
    assert "signature" in judgement.reason


@pytest.mark.skipif(sys.version_info < (3, 14), reason="t-strings need Python 3.14")
def test_a_t_string_keeps_its_format():
    text = "t'{price:>6.2f}'"
    assert ast.unparse(_WithoutFStrings().visit(ast.parse(text))) == text
