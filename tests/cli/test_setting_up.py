"""What a new user meets first: init, completion, the version and the wrong system."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from cli.main import invoke
from ouroboros.settings import load_settings

FILES = {"src/café/__init__.py": "x = 1\n", "tests/test_it.py": "def test_it(): pass\n"}
BIN = Path(sys.executable).parent


def test_init_writes_what_it_detects_and_its_comments_are_valid_settings(make_project):
    project = make_project(FILES)
    (project.path / ".venv/bin").mkdir(parents=True)
    (project.path / ".venv/bin/python").symlink_to(sys.executable)
    assert invoke(["init", str(project.path)]) == 0
    settings = load_settings(project.path)
    assert (settings.sources, settings.python, settings.base) == (("src",), ".venv", "main")

    file = project.path / "ouroboros.toml"
    file.write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", file.read_text()))
    settings = load_settings(project.path)
    assert (settings.sandbox.env, settings.cycle.budget) == (("DATABASE_URL",), 1800)


@pytest.mark.parametrize("name", ["ouroboros.toml", "pyproject.toml"])
def test_init_neither_overwrites_nor_hides_settings(make_project, capsys, name):
    text = "[tool.ouroboros]\nsources = ['src']\n"
    project = make_project({**FILES, name: text})
    assert invoke(["init", str(project.path)]) == 2
    assert name in capsys.readouterr().err
    assert project.git("status", "--porcelain") == ""


def test_bash_completes_commands_and_options():
    script = """
        eval "$(_OUROBOROS_COMPLETE=source_bash ouroboros)"
        COMP_WORDS=(ouroboros ver) COMP_CWORD=1; _ouroboros_completion ouroboros
        echo "${COMPREPLY[@]}"
        COMP_WORDS=(ouroboros verify --cand) COMP_CWORD=2; _ouroboros_completion ouroboros
        echo "${COMPREPLY[@]}"
    """
    env = {**os.environ, "PATH": f"{BIN}:{os.defpath}"}
    done = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["verify", "--candidate"], "")


@pytest.mark.parametrize("option", ["--install-completion", "--show-completion"])
def test_completion_is_set_up_without_complaint(option, tmp_path):
    env = {**os.environ, "PATH": f"{BIN}:{os.defpath}", "HOME": str(tmp_path)}
    script = f"ouroboros {option}; exit $?"  # so that bash stays, to be found as the shell
    done = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "") and "completion" in done.stdout


def test_the_version_is_told(capsys):
    assert invoke(["--version"]) == 0
    assert capsys.readouterr().out.startswith("ouroboros 0.")


def test_another_system_gets_a_clear_message(monkeypatch, capsys):
    monkeypatch.setattr(sys, "platform", "win32")
    assert invoke(["status"]) == 2
    assert "Linux only" in capsys.readouterr().err


def test_that_message_needs_nothing_that_only_unix_has():
    blocked = "import sys; sys.modules.update(dict.fromkeys(['fcntl', 'resource', 'termios']))"
    subprocess.run([sys.executable, "-c", f"{blocked}; import cli.main"], check=True)
