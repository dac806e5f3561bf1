"""A language model as an agent, with others to fall back on."""

import re
from pathlib import PurePosixPath

from forge.agents.agent import AgentFailed, Proposal, Turn
from forge.brief import Brief
from forge.document import Document
from forge.models.answers import Answer, answers_in
from forge.models.budget import OverCeiling
from forge.models.client import NoAnswer, ask
from forge.models.splice import spliced
from forge.models.wire import Question, Reply
from forge.prompt import for_model
from ouroboros.syntax import source


def propose(brief: Brief, turn: Turn) -> Proposal | None:
    """The first model of the chain that gives a usable answer makes the proposal."""
    question = Question(for_model(brief, turn), len(brief.code))
    failures: list[tuple[str, Exception]] = []
    for model in turn.settings.models:
        try:
            return _proposal(ask(model, question, turn), model.model, brief, turn)
        except (NoAnswer, OverCeiling) as error:
            failures.append((model.model, error))
    only_ceilings = all(isinstance(error, OverCeiling) for _, error in failures)
    reasons = "; ".join(f"{name}: {error}" for name, error in failures)
    raise OverCeiling(reasons) if only_ceilings else AgentFailed(reasons)


def _proposal(reply: Reply, model: str, brief: Brief, turn: Turn) -> Proposal:
    problems = []
    for answer in answers_in(reply, brief.unit.path):
        if not answer.code.strip():
            continue
        try:
            data = brief.document.encode(spliced(brief, answer.code, turn.critic.style))
            others = {} if brief.unit.qualname else _other_files(answer, turn)
        except source.Unreadable as error:
            problems.append(f"its answer {error}")
            continue
        subject = re.sub(r"[^ -~]", " ", answer.hypothesis.strip().partition("\n")[0]).strip(". ")
        hypothesis = subject or f"Simplify as {turn.settings.name} proposes"
        return Proposal(hypothesis, {**others, brief.unit.path: data}, (model,))
    raise NoAnswer(problems[0] if problems else "its answer is empty")


def _other_files(answer: Answer, turn: Turn) -> dict[str, bytes]:
    edits = {}
    for name, text in answer.files.items():
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not name.isprintable():
            raise source.Unreadable(f"names {name!r}, which is not a path in the repository")
        old = turn.target.clone.read(turn.incumbent, str(path))
        edits[str(path)] = Document(old or b"").encode(text.rstrip("\n") + "\n")
    return edits
