"""How commands are found and run. benchmarks/presets.py runs the real CLIs."""

import os

import pytest

from forge import consult, try_agents
from forge.commands.runner import KEPT_BYTES
from tests.forge.conftest import command


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a shell script on PATH as npm would: a link into a package that has other files."""

    def put(name, script):
        package, folder = tmp_path / "npm/lib/node_modules" / name, tmp_path / "npm/bin"
        package.mkdir(parents=True)
        folder.mkdir(exist_ok=True)
        (package / "main.sh").write_text(script)
        (package / "entry").write_text('#!/bin/sh\n. "$(dirname "$0")/main.sh"\n')
        (package / "entry").chmod(0o755)
        (folder / name).symlink_to(package / "entry")
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    return put


def answer(hold, text="Hello."):
    return consult(hold.target, hold.incumbent, hold.target.settings.agents[0], text)


def test_a_command_answers_on_standard_output(contest_on):
    script = "import sys; print('thinking', file=sys.stderr); print(sys.stdin.read().upper())"
    assert answer(contest_on(agents=[command(script, role="skeptic")])).text == "HELLO.\n"


def test_only_the_end_of_a_flood_is_kept_and_none_of_it_in_a_file(contest_on):
    script = "import os, stat; print('x' * 5_000_000); print(stat.S_ISFIFO(os.fstat(1).st_mode))"
    text = answer(contest_on(agents=[command(script)])).text
    assert len(text) == KEPT_BYTES and text.endswith("x\nTrue\n")


def test_a_preset_finds_its_package_and_gets_its_key(contest_on, install, monkeypatch):
    install("codex", 'echo "$1 $CODEX_API_KEY ${OTHER_KEY-none}"; cat ~/.codex/config.toml -')
    monkeypatch.setenv("OTHER_KEY", "another-made-up-key")
    monkeypatch.delenv("CODEX_API_KEY", raising=False)
    hold = contest_on(agents=[{"preset": "codex", "network": False}])
    (tried,) = try_agents(hold.target, hold.incumbent)
    assert (tried.agent, tried.failure) == ("codex", "it has no key: set CODEX_API_KEY")
    monkeypatch.setenv("CODEX_API_KEY", "a-made-up-key")
    text = answer(hold).text
    assert text.startswith("exec [redacted] none\n") and text.endswith("Hello.")
    assert "analytics.enabled = false" in text


def test_a_preset_that_is_not_installed_says_how_to_install_it(contest_on):
    hold = contest_on(agents=[{"preset": "gemini", "command": ["no-such-gemini"]}])
    assert "npm install --global @google/gemini-cli" in answer(hold).failure


def test_an_api_error_fails_the_turn_although_aider_exits_with_0(contest_on, install, monkeypatch):
    install("aider", "echo 'litellm.AuthenticationError: bad key'")
    monkeypatch.setenv("OPENAI_API_KEY", "a-made-up-key")
    contest = contest_on(agents=[{"preset": "aider", "network": False}])()
    assert not contest.finished
    assert contest.refused[0].detail == "litellm.AuthenticationError: bad key"
