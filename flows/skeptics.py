"""The agents that read a change and offer calls: the Forge asks them, the Crucible runs those."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from ouroboros.records import Version
from ouroboros.records.contest import Usage
from ouroboros.settings.forge import AgentSettings
from ouroboros.target import Target

log = logging.getLogger(__name__)


@dataclass
class Skeptics:
    target: Target
    incumbent: Version
    deadline: float | None = None
    spent_today: Usage = field(default_factory=Usage)
    spent: dict[str, Usage] = field(default_factory=dict)
    """By the name of the agent."""

    @property
    def askers(self) -> list[Callable[[str], str]]:
        agents = self.target.settings.agents
        return [partial(self._ask, agent) for agent in agents if agent.role == "skeptic"]

    def _ask(self, agent: AgentSettings, brief: str) -> str:
        """A skeptic that fails offers nothing, and the verdict is reached without it."""
        import forge  # slow to import, and most verdicts have no skeptic

        today = sum(self.spent.values(), self.spent_today)
        answer = forge.consult(
            self.target, self.incumbent, agent, brief, deadline=self.deadline, spent_today=today
        )
        self.spent[agent.name] = self.spent.get(agent.name, Usage()) + answer.spent
        if answer.failure:
            log.warning("The skeptic %s gave no calls: %s", agent.name, answer.failure)
        return answer.text
