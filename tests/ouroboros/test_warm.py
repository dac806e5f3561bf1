from contextlib import closing
from functools import partial

import pytest

from ouroboros.target.parity import measure_baseline
from ouroboros.target.warm import WarmSuite

TESTS = """
    import subprocess, sys
    from subject import double

    def test_here():
        assert double(2) == 4

    def test_in_another_process():
        code = "import subject; assert subject.double(3) == 6"
        subprocess.run([sys.executable, "-c", code], check=True)
"""
PLACE = ("subject.py", "double", 1)


@pytest.fixture
def warm(make_project):
    files = {"subject.py": "def double(n):\n    return n + n\n", "test_subject.py": TESTS}
    target, incumbent = make_project(files).open()
    baseline = measure_baseline(target, incumbent)
    with closing(WarmSuite(target, incumbent, baseline, None)) as suite:
        yield partial(suite.check, tests=baseline.passing)


def test_each_challenger_is_what_runs_here_and_in_child_processes(warm):
    def failing(body):
        parity = warm(PLACE, f"def double(n):\n    return {body}\n".encode())
        return [test.partition("::")[2] for test in parity.regressions]

    assert failing("n * 2") == []
    assert failing("n * n") == ["test_in_another_process"]
    assert failing("n * 3") == ["test_here", "test_in_another_process"]
    assert failing("2 * n") == []
    assert warm(PLACE, b"\n\ndef double(n):\n    return n * 2\n") is None
