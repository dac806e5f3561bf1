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
    """By qualname: the function's code after each step."""


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """The time and money that an agent may take for one task."""

    budget: ModelBudget
    deadline: float
    """On `time.monotonic`."""
    spent: list[Usage] = field(default_factory=list)

    def seconds_left(self) -> float:
        """Raises once there are none."""
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise AgentFailed("its time ran out")
        return left


@dataclass(frozen=True)
class Turn(Allowance):
    """What an agent may use in a contest, besides its brief."""

    settings: AgentSettings
    target: Target
    incumbent: Version
    critic: Critic
    skills: Skills = field(default_factory=Skills)
    withheld: frozenset[str] = frozenset()
    """Rules that the strategy keeps from it."""


Agent = Callable[[Brief, Turn], Proposal | None]
"""Returns None if it sees nothing to simplify."""
