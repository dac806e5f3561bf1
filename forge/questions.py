"""Asking a configured model or command for text, outside any contest."""

import math
import time
from collections.abc import Iterator

from forge.agents.agent import AgentFailed, Allowance
from forge.commands.runner import run_command
from forge.commands.workspace import workspace
from forge.models.answers import without_reasoning
from forge.models.budget import OverCeiling, budget_of
from forge.models.client import NoAnswer, ask
from forge.models.wire import Question
from ouroboros.records import Record, Version
from ouroboros.records.contest import Usage
from ouroboros.redact import redact
from ouroboros.settings.forge import AgentSettings
from ouroboros.target import Target

NOTHING = Usage()
GREETING = "This is only a check that you can be reached. Change nothing, and answer: ready"
GREETING_SECONDS = 120
"""Enough for a CLI to start, or for a local server to load its model."""


class Consulted(Record):
    agent: str
    text: str = ""
    failure: str | None = None
    """Why there is no answer, if there is none."""
    spent: Usage = Usage()


def consult(
    target: Target,
    version: Version,
    agent: AgentSettings,
    text: str,
    *,
    deadline: float | None = None,
    spent_today: Usage = NOTHING,
) -> Consulted:
    """A command runs in a workspace of `version`, and answers on standard output.

    Models are tried in order, under the usual ceilings. `deadline` is on `time.monotonic`.
    """
    started = time.monotonic()
    end = min(math.inf if deadline is None else deadline, started + agent.timeout)
    allowance = Allowance(budget=budget_of(target, spent_today), deadline=end)
    answer, failure = "", None
    try:
        if agent.models:
            answer = _from_models(agent, text, allowance)
        else:
            answer = _from_command(target, version, agent, text, allowance)
    except (AgentFailed, OverCeiling) as error:
        failure = redact(str(error), 1500)
    own = Usage(asked=1, usable=int(failure is None), seconds=time.monotonic() - started)
    spent = sum(allowance.spent, own)
    return Consulted(agent=agent.name, text=answer, failure=failure, spent=spent)


def try_agents(target: Target, version: Version) -> Iterator[Consulted]:
    """Greet each command, and each model of a chain. `text` says what answered."""
    for agent in target.settings.agents:
        singly = {model.model: {"models": (model,)} for model in agent.models}
        for name, update in ({agent.command[0]: {}} if agent.command else singly).items():
            alone, deadline = agent.model_copy(update=update), time.monotonic() + GREETING_SECONDS
            tried = consult(target, version, alone, GREETING, deadline=deadline)
            yield tried if tried.failure else tried.but(text=f"{name} answers")


def _from_models(agent: AgentSettings, text: str, allowance: Allowance) -> str:
    failures = []
    for model in agent.models:
        try:
            if answer := without_reasoning(ask(model, Question(text), allowance).text).strip():
                return answer
            failures.append(f"{model.model}: its answer is empty")
        except (NoAnswer, OverCeiling) as error:
            failures.append(f"{model.model}: {error}")
    raise AgentFailed("; ".join(failures))


def _from_command(
    target: Target, version: Version, agent: AgentSettings, text: str, allowance: Allowance
) -> str:
    with workspace(target, version, agent) as copy:
        output = run_command(agent, copy, text, allowance)
    if output.complaint:
        raise AgentFailed(output.complaint)
    return output.text
