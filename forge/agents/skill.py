"""An agent that a skill brings."""

from forge.agents.agent import AgentFailed, Proposal, Turn
from forge.brief import Brief
from forge.document import Excerpt
from forge.skills.guard import Broken, bounded
from forge.skills.skill import Agent
from ouroboros.syntax import source


def propose(brief: Brief, turn: Turn) -> Proposal | None:
    agent = turn.skills.agents[turn.settings.name]
    try:
        text = bounded(lambda: rewritten(agent, brief), turn.seconds_left())
        edits = {brief.unit.path: brief.document.encode(text)} if text else None
    except Broken as error:
        raise AgentFailed(str(error)) from None
    except source.Unreadable as error:
        raise AgentFailed(f"its answer {error}") from None
    return Proposal(agent.summary, edits) if edits else None


def rewritten(agent: Agent, brief: Brief) -> str | None:
    """The new text of the unit's file."""
    code: object = agent.rewrite(brief)
    if code is None:
        return None
    if not isinstance(code, str):
        raise Broken(f"it returned {type(code).__name__}, not code or None")
    code, qualname = code.removesuffix("\n") + "\n", brief.unit.qualname
    return Excerpt.of(brief.document.text, qualname).file_with(code) if qualname else code
