"""Who takes part in a contest."""

import difflib
from collections import Counter
from collections.abc import Collection

from forge.agents import command, debt, model, ruff, rules, skill
from forge.agents.agent import Agent
from forge.prompt import AIMS
from forge.rules import catalogue
from forge.skills.loader import skills_of
from forge.skills.skill import Skills
from ouroboros.campaign.lanes import in_lane
from ouroboros.errors import CannotRun
from ouroboros.records import Unit
from ouroboros.records.spec import Spec
from ouroboros.settings import Settings
from ouroboros.settings.forge import AgentSettings

AGENTS: dict[str, Agent] = {
    "rules": rules.propose,
    "ruff": ruff.propose,
    "debt": debt.propose,
    "command": command.propose,
    "model": model.propose,
    "skill": skill.propose,
}
DEFAULT_AGENTS = (
    AgentSettings(name="rules", kind="rules"),
    AgentSettings(name="ruff", kind="ruff"),
    AgentSettings(name="debt", kind="debt"),
)
MODEL_REPAIRS = 2  # each repair is a paid request, and repeats the whole brief


def agents_of(settings: Settings) -> tuple[AgentSettings, ...]:
    """Those of settings, then those of skills, less skeptics and any that need a broken skill."""
    names, skills = Counter(agent.name for agent in settings.agents), skills_of(settings)
    for name, count in names.items():
        if count > 1:
            raise CannotRun(f"Two agents are called `{name}`.", "Give each its own `name`.")
    absent = {*skills.set_aside, *settings.skills.skip}
    rewriters = [agent for agent in settings.agents if agent.role == "rewriter"]
    named = [agent for agent in rewriters or DEFAULT_AGENTS if _ready(agent, skills, absent)]
    dropped_in = [AgentSettings(name=n, kind="skill") for n in skills.agents if n not in names]
    if not (named or dropped_in):
        cause = "Every agent needs a skill that is set aside or skipped."
        raise CannotRun(cause, "`ouroboros skills check` says what to repair.")
    return (*named, *dropped_in)


def has_work(agent: AgentSettings, unit: Unit, spec: Spec) -> bool:
    """Whether a unit is for this agent, unless a person names it."""
    scope = "function" if unit.qualname else "module"
    if agent.scope != scope or not in_lane(agent.lane, unit.path):
        return False
    settled = (each.paths[0] for each in spec.debt if debt.can_settle(each))
    return agent.kind != "debt" or unit.path in settled


def briefs_of(settings: Settings) -> list[str]:
    return [*AIMS, *skills_of(settings).briefs]


def repairs_of(agent: AgentSettings) -> int:
    """How often a refused proposal goes back to its agent."""
    usual = MODEL_REPAIRS if agent.kind == "model" else 0
    return usual if agent.repairs is None else agent.repairs


def _ready(agent: AgentSettings, skills: Skills, absent: Collection[str]) -> bool:
    def known(key: str, name: str, what: str, names: Collection[str]) -> bool:
        if name in names or name in absent:
            return name in names
        nearest = difflib.get_close_matches(name, names, n=1, cutoff=0)
        fix = f"Did you mean `{nearest[0]}`?" if nearest else "`ouroboros skills` lists them."
        raise CannotRun(f"`{key}` names `{name}`, which is no {what}.", fix)

    for name in agent.skip if agent.kind == "rules" else ():
        known("skip", name, "rule", [rule.name for rule in (*catalogue(), *skills.rules)])
    if agent.kind == "skill":
        return known("name", agent.name, "agent among the skills", skills.agents)
    return known("brief", agent.brief, "brief", [*AIMS, *skills.briefs])
