"""Who takes part in a contest."""

from collections import Counter

from forge.agents import command, model, ruff, rules
from forge.agents.agent import Agent
from ouroboros.errors import CannotRun
from ouroboros.settings import Settings
from ouroboros.settings.forge import AgentSettings

AGENTS: dict[str, Agent] = {
    "rules": rules.propose,
    "ruff": ruff.propose,
    "command": command.propose,
    "model": model.propose,
}
DEFAULT_AGENTS = (
    AgentSettings(name="rules", kind="rules"),
    AgentSettings(name="ruff", kind="ruff"),
)
MODEL_REPAIRS = 2


def agents_of(settings: Settings) -> tuple[AgentSettings, ...]:
    for name, count in Counter(agent.name for agent in settings.agents).items():
        if count > 1:
            raise CannotRun(f"Two agents are called `{name}`.", "Give each its own `name`.")
    return settings.agents or DEFAULT_AGENTS


def repairs_of(agent: AgentSettings) -> int:
    """How often a refused proposal goes back to its agent."""
    usual = MODEL_REPAIRS if agent.kind == "model" else 0
    return usual if agent.repairs is None else agent.repairs
