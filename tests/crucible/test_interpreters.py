"""The probe in interpreters and environments unlike our own."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ouroboros.records import Verdict

UV = Path(sys.executable).with_name("uv")
BEFORE = "def double(words):\n    for word in words:\n        yield word * 2"
TEST = "from subject import double\ndef test_it():\n    assert list(double(['a'])) == ['aa']\n"


def environment(folder, python, *packages):
    subprocess.run([UV, "venv", "--quiet", "--no-project", "--python", python, folder], check=True)
    subprocess.run([UV, "pip", "install", "--quiet", "--python", folder, *packages], check=True)
    return str(folder / "bin/python")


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
