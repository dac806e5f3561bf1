"""How the common coding CLIs are run: unattended, with no telemetry and no update check."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from forge.commands import reports
from ouroboros.settings.forge import AgentSettings


@dataclass(frozen=True)
class Preset:
    arguments: tuple[str, ...]
    """Unless one of them names the brief, the CLI reads it from standard input."""
    keys: tuple[str, ...]
    """The variables that may hold its key. One of them must be set."""
    install: str
    optional: tuple[str, ...] = ()
    """Variables that point it at another server or model. It gets those that are set."""
    env: Mapping[str, str] = field(default_factory=dict)
    home: Mapping[str, str] = field(default_factory=dict)
    """Files for its home folder, which is otherwise empty."""
    confined: tuple[str, ...] = ()
    unconfined: tuple[str, ...] = ()
    """More arguments, for where bubblewrap confines it and where nothing of ours does."""
    project_settings: tuple[str, ...] = ()
    """The files and folders through which a repository gives it hooks, servers or variables."""
    read_output: Callable[[str], reports.Output] = reports.Output


GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}
CODEX_SETTINGS = """\
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
"""

PRESETS = {
    "claude": Preset(
        arguments=(
            *("--print", "--output-format", "json", "--permission-mode", "acceptEdits"),
            *("--strict-mcp-config", "--setting-sources", "user"),
        ),
        keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
        install="npm install --global @anthropic-ai/claude-code",
        optional=("ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL"),
        env={"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"},
        project_settings=(".claude", ".mcp.json", ".env"),
        read_output=reports.from_claude,
    ),
    "codex": Preset(
        arguments=("exec", "--json", "--skip-git-repo-check", "--ephemeral", "--color", "never"),
        keys=("CODEX_API_KEY",),
        install="npm install --global @openai/codex",
        home={".codex/config.toml": CODEX_SETTINGS},
        # Its own sandbox does not start inside ours, which confines it already.
        confined=("--sandbox", "danger-full-access"),
        unconfined=("--sandbox", "workspace-write"),
        project_settings=(".codex", ".agents", ".env"),
        read_output=reports.from_codex,
    ),
    "gemini": Preset(
        # The brief comes on standard input, and the prompt is added to it.
        arguments=(
            *("--skip-trust", "--output-format", "json", "--approval-mode", "auto_edit"),
            *("--prompt", "Do as above."),
        ),
        keys=("GEMINI_API_KEY",),
        install="npm install --global @google/gemini-cli",
        optional=("GOOGLE_GEMINI_BASE_URL", "GEMINI_MODEL"),
        home={".gemini/settings.json": json.dumps(GEMINI_SETTINGS)},
        project_settings=(".gemini", ".agents", ".env"),
        read_output=reports.from_gemini,
    ),
    "aider": Preset(
        arguments=(
            *("--yes-always", "--no-git", "--no-detect-urls", "--no-check-update"),
            *("--no-analytics", "--no-show-release-notes", "--no-show-model-warnings"),
            *("--no-auto-lint", "--no-suggest-shell-commands", "--no-pretty", "--no-stream"),
            *("--message-file", "{brief}", "{path}"),
        ),
        keys=("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"),
        install="uv tool install aider-chat",
        optional=("OPENAI_API_BASE", "AIDER_MODEL"),
        # It is written in Python, and must not take the target's packages for its own.
        env={"PYTHONPATH": "", "PYTHONPYCACHEPREFIX": "", "LITELLM_LOCAL_MODEL_COST_MAP": "True"},
        project_settings=(".aider*", ".env"),
        read_output=reports.from_aider,
    ),
}
PLAIN = Preset(arguments=(), keys=(), install="")


def preset_of(agent: AgentSettings) -> Preset:
    return PRESETS[agent.preset] if agent.preset else PLAIN
