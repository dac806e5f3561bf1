"""The one interface that all agents stand behind."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from forge.brief import Brief
from forge.models.budget import ModelBudget
from forge.skills.skill import Skills
from forge.taste.critic import Critic
from ouroboros.records import Edits, Version
from ouroboros.records.contest import Usage
from ouroboros.settings.forge import AgentSettings
from ouroboros.target import Target


class AgentFailed(Exception):
    """The agent loses its turn. The message says why."""


@dataclass(frozen=True)
class Proposal:
    hypothesis: str
    edits: Edits
    steps: tuple[str, ...] = ()
    drafts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By qualname: the function's code after each step of a climb."""


@dataclass(frozen=True)
class Turn:
    """What an agent may use, besides its brief."""

    settings: AgentSettings
    target: Target
    incumbent: Version
    critic: Critic
    budget: ModelBudget
    deadline: float
    skills: Skills = field(default_factory=Skills)
    withheld: frozenset[str] = frozenset()
    """Rules that the strategy keeps from it."""
    spent: list[Usage] = field(default_factory=list)

    def seconds_left(self) -> float:
        """Raises once there are none."""
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise AgentFailed("its time ran out")
        return left


Agent = Callable[[Brief, Turn], Proposal | None]
"""Returns None if it sees nothing to simplify."""
