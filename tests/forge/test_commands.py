"""How commands are found and run. benchmarks/presets.py runs the real CLIs."""

import json
import os
import shutil

import pytest

from forge import consult, try_agents
from forge.commands.presets import PRESETS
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


CLAUDE_USAGE = {"inputTokens": 1000, "cacheReadInputTokens": 59_000, "outputTokens": 400}
GEMINI_USAGE = {"prompt": 60_000, "candidates": 10, "thoughts": 390, "total": 60_400}
CODEX_USAGE = {"input_tokens": 60_000, "output_tokens": 400, "reasoning_output_tokens": 390}
CODEX_EVENTS = (
    {"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}},
    {"type": "turn.completed", "usage": CODEX_USAGE},
)
REPORTS = {
    "claude": json.dumps({"type": "result", "result": "Done.", "modelUsage": {"m": CLAUDE_USAGE}}),
    "codex": "\n".join(map(json.dumps, CODEX_EVENTS)),
    "gemini": json.dumps(
        {"response": "Done.", "stats": {"models": {"m": {"tokens": GEMINI_USAGE}}}}, indent=2
    ),
    "aider": "Done.\nTokens: 60k sent, 400 received. Cost: $0.20 message, $0.20 session.",
}
PROJECT_SETTINGS = {
    "claude": (".claude/settings.json", "tools/.claude/settings.local.json", ".mcp.json"),
    "codex": (".codex/config.toml",),
    "gemini": (".gemini/settings.json", ".env"),
    "aider": (".aider.conf.yml", ".env"),
}


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_keeps_to_the_limits_and_finds_none_of_the_targets_settings_for_it(
    contest_on, install, monkeypatch, preset
):
    settings = PROJECT_SETTINGS[preset]
    absent = "".join(f"[ -e {path} ] && exit 9\n" for path in settings)
    install(preset, f"{absent}cat <<'END'\n{REPORTS[preset]}\nEND")
    monkeypatch.setenv(PRESETS[preset].keys[0], "a-made-up-key")
    agents, limits = [{"preset": preset, "network": False}], {"tokens_per_cycle": 100_000}
    hold = contest_on(dict.fromkeys(settings, "{}"), agents=agents, forge=limits)
    first, second = answer(hold), answer(hold)
    assert first.failure is None and first.text.startswith("Done.")
    assert (first.spent.input_tokens, first.spent.output_tokens) == (60_000, 400)
    assert "tokens_per_cycle" in second.failure and not second.spent.tokens


def test_an_agent_sees_what_git_tracks_and_the_packages_but_nothing_else(make_project, python):
    project = make_project({"app/__init__.py": "", ".gitignore": ".venv\nlocal.py\n.env\n"})
    shutil.copytree(python.parent.parent, project.path / ".venv", symlinks=True)
    private = ["app/local.py", ".env", ".venv/bin/activate"]
    project.write(dict.fromkeys(private, "KEY = 'made-up'"))
    paths = [*private, *(str(project.path / path) for path in private), "app/__init__.py"]
    script = (
        "import os, pytest, sys; print([p for p in sys.argv[1:] if not os.system(f'cat {p} >&2')])"
    )
    target, version = project.open(
        python=".venv", generated=[".env"], agents=[command(script, *paths)]
    )
    if not target.confined:
        pytest.skip("Nothing confines an agent on this machine.")
    assert {"app/local.py", ".env"} <= target.generated.keys()
    seen = consult(target, version, target.settings.agents[0], "")
    assert (seen.text, seen.failure) == ("['app/__init__.py']\n", None)
