"""The agents that read a change and offer calls: the Forge asks them, the Crucible runs those."""

from dataclasses import dataclass, field
from functools import partial

from crucible import NotAsked, Skeptic
from ouroboros.records import Version
from ouroboros.records.contest import Usage
from ouroboros.settings.forge import AgentSettings
from ouroboros.target import Target

LEAST_ROOM = 40_000
"""In characters, for an agent that is only a skeptic: about 10,000 tokens."""


@dataclass
class Skeptics:
    target: Target
    incumbent: Version
    deadline: float | None = None
    spent_today: Usage = field(default_factory=Usage)
    spent: dict[str, Usage] = field(default_factory=dict)
    """By the name of the agent."""

    def of(self, authors: str = "") -> list[Skeptic]:
        """Those in settings, and each model or preset among a candidate's agents.

        Such an author is asked afresh, with nothing of its own turn, and the verdict waits for it.
        """
        found = []
        for agent in self.target.settings.agents:
            ask = partial(self._ask, agent)
            if agent.role == "skeptic":
                found.append(Skeptic(agent.name, ask, max(LEAST_ROOM, agent.brief_characters)))
            elif agent.is_paid and f", {agent.name}, " in f", {authors}, ":
                found.append(Skeptic(agent.name, ask, agent.brief_characters, is_required=True))
        return found

    def _ask(self, agent: AgentSettings, brief: str) -> str:
        import forge  # slow to import, and most verdicts have no skeptic

        today = sum(self.spent.values(), self.spent_today)
        answer = forge.consult(
            self.target, self.incumbent, agent, brief, deadline=self.deadline, spent_today=today
        )
        self.spent[agent.name] = self.spent.get(agent.name, Usage()) + answer.spent
        if answer.failure:
            raise NotAsked(f"`{agent.name}` could not be asked: {answer.failure}")
        return answer.text
