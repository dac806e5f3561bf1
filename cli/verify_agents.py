"""What a coding agent is told about its change: the verdict, and what to do next."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, Field

# Clients cut a tool's output at about 25,000 tokens, and a hook's at 10,000 characters.
MOST_PROBLEMS, MOST_CHARACTERS = 8, 9000
RUNNING = "running"
NEXT_STEPS = {
    "preserved": "Nothing more is needed.",
    "broken": "Tests that passed before now fail. Mend the change, and do not edit those tests.",
    "diverged": "Behaviour changed. If that is not meant, mend the change so that the"
    " counterexample gives what it gave before. If it is meant, tell the user what changed.",
    "unproven": "No difference was found, but some questions are open. Complete the draft with"
    " calls that answer them and pass it as `calls`, or follow each problem's advice.",
    RUNNING: "It is still being judged. Call again with the same arguments, and edit nothing.",
}


class Problem(BaseModel):
    name: str
    path: str
    line: int | None = None
    verdict: str
    reason: str
    advice: str | None = None
    counterexample: dict[str, str | None] | None = Field(
        default=None,
        description="A call, what each version gives, and a pytest file that shows it.",
    )
    unexercised: list[str] = Field(default=[], description="Changed lines that no call reached.")
    swaps: list[str] = Field(default=[], description="Operations that only one version has.")


class Outcome(BaseModel):
    verdict: str = Field(description="preserved, diverged, broken, unproven or running.")
    reason: str
    next_step: str
    problems: list[Problem] = []
    draft: str | None = Field(default=None, description="Python to complete and pass as `calls`.")
    unusable_calls: list[str] = []


def outcome_of(report: Mapping[str, Any]) -> Outcome:
    """From what `verify --json` prints."""
    verdict = report["verdict"]
    standing = (f for f in report["functions"] if f["verdict"] != "preserved" and not f["accepted"])
    worst_first = sorted(standing, key=lambda finding: finding["verdict"] != verdict)
    calls: Sequence[Mapping[str, Any]] = (report["offered"] or {}).get("calls", ())
    return Outcome(
        verdict=verdict,
        reason=report["reason"],
        next_step=NEXT_STEPS[verdict],
        problems=[*map(Problem.model_validate, worst_first[:MOST_PROBLEMS])],
        draft=report["draft"],
        unusable_calls=[f"{c['call']}: {c['why']}" for c in calls if c["outcome"] == "unusable"],
    )


def for_stop_hook(outcome: Outcome) -> dict[str, str]:
    """Only a difference sends the agent back."""
    if outcome.verdict not in ("diverged", "broken"):
        return {"systemMessage": f"Ouroboros: {outcome.verdict}. {outcome.reason}"}
    lines = [f"Ouroboros: {outcome.verdict}. {outcome.reason}", outcome.next_step]
    for problem in outcome.problems:
        if example := problem.counterexample:
            lines += (f"\n{problem.name}: {problem.reason}", str(example["call"]))
            lines += (f"before: {example['incumbent']}", f"after: {example['challenger']}")
    return {"decision": "block", "reason": "\n".join(lines)[:MOST_CHARACTERS]}
