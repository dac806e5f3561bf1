"""A strategy's changes, applied to the agents that settings give."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ouroboros.records.learning import Action, StrategyChange
from ouroboros.settings.forge import AgentSettings


@dataclass(frozen=True)
class Participant:
    """An agent, as one version of the strategy lets it take part."""

    agent: AgentSettings
    withheld: frozenset[str] = frozenset()
    """Rules that it must not use."""
    deferred: bool = field(default=False, compare=False)
    """It is asked only if the others have nothing that passes."""


def participants_of(
    agents: Sequence[AgentSettings], changes: Collection[StrategyChange], briefs: Collection[str]
) -> list[Participant]:
    """A change that names an agent or a brief which is gone does nothing."""

    def named(action: Action) -> set[str]:
        return {change.agent or change.name for change in changes if change.action == action}

    given = {c.agent: c.name for c in changes if c.action == Action.USE_BRIEF and c.name in briefs}
    active = [agent for agent in agents if agent.name not in named(Action.SKIP_AGENT)] or agents
    return [
        Participant(
            agent.model_copy(update={"brief": given[agent.name]})
            if agent.name in given and takes_any_brief(agent)
            else agent,
            frozenset(named(Action.SKIP_RULE) if agent.uses_rules else ()),
            agent.name in named(Action.DEFER_AGENT),
        )
        for agent in active
    ]


def takes_any_brief(agent: AgentSettings) -> bool:
    """A model that is kept from seeing the old code stays so."""
    return agent.reads_a_brief and agent.brief != "clean-room"
