"""A language model as an agent, with others to fall back on."""

import re

from forge.agents.agent import AgentFailed, Proposal, Turn
from forge.brief import Brief
from forge.models.answers import answers_in
from forge.models.client import NoAnswer, ask
from forge.models.purse import OverCeiling
from forge.models.splice import spliced
from forge.models.wire import Reply
from forge.prompt import for_model
from ouroboros import source


def propose(brief: Brief, turn: Turn) -> Proposal | None:
    """The first model of the chain that gives a usable answer makes the proposal."""
    prompt = for_model(brief, turn)
    failures: list[tuple[str, Exception]] = []
    for model in turn.settings.models:
        try:
            return _proposal(ask(model, prompt, turn), model.model, brief, turn)
        except (NoAnswer, OverCeiling) as error:
            failures.append((model.model, error))
    only_ceilings = all(isinstance(error, OverCeiling) for _, error in failures)
    reasons = "; ".join(f"{name}: {error}" for name, error in failures)
    raise OverCeiling(reasons) if only_ceilings else AgentFailed(reasons)


def _proposal(reply: Reply, model: str, brief: Brief, turn: Turn) -> Proposal:
    if reply.trouble:
        raise NoAnswer(reply.trouble)
    problems = []
    for answer in answers_in(reply):
        if not answer.code.strip():
            continue
        try:
            data = brief.document.encode(spliced(brief, answer.code, turn.critic.style))
        except source.Unreadable as error:
            problems.append(f"its answer {error}")
            continue
        subject = re.sub(r"[^ -~]", " ", answer.hypothesis.strip().partition("\n")[0]).strip(". ")
        hypothesis = subject or f"Simplify as {turn.settings.name} proposes"
        return Proposal(hypothesis, {brief.unit.path: data}, (model,))
    raise NoAnswer(problems[0] if problems else "its answer is empty")
