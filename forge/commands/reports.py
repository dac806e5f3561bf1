"""Reading what a coding CLI prints: its answer, a failure, and what it spent.

All the tokens that a CLI reports are counted, cached ones and reasoning too. Output that is not of
the expected shape is taken as plain text, with nothing known of its cost.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from forge.models.wire import Json, count_of
from ouroboros.records.contest import Usage

AIDER_TOKENS = re.compile(r"([\d.]+)(k?)\s+(sent|received)")
AIDER_COST = re.compile(r"Cost:\s+\$([\d.]+)\s+message")


@dataclass(frozen=True)
class Output:
    text: str
    """Its answer."""
    complaint: str | None = None
    """A failure that it reported, even if it exited with 0."""
    spent: Usage | None = None
    """None if it did not say."""


def from_claude(printed: str) -> Output:
    results = [each for each in _objects(printed) if each.get("type") == "result"]
    if not results:
        return Output(printed)
    result = results[-1]
    text, cost = str(result.get("result", "")), result.get("total_cost_usd")
    spent = Usage(calls=1, money=cost if isinstance(cost, int | float) else 0)
    for model in _members(result.get("modelUsage")):
        given = count_of(model, "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        spent += Usage(input_tokens=given, output_tokens=count_of(model, "outputTokens"))
    complaint = (text or str(result.get("subtype"))) if result.get("is_error") else None
    return Output(text, complaint, spent)


def from_codex(printed: str) -> Output:
    text, complaint, turns = printed, None, list[Usage]()
    for event in _objects(printed):
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(said)}}:
                text = said
            case {"type": "turn.failed", "error": {"message": str(said)}}:
                complaint = said
            case {"type": "turn.completed", "usage": usage}:
                made = count_of(usage, "output_tokens")
                reasoning = count_of(usage, "reasoning_output_tokens")
                if reasoning > made:  # so this server counts them apart
                    made += reasoning
                given = count_of(usage, "input_tokens")
                turns.append(Usage(calls=1, input_tokens=given, output_tokens=made))
    return Output(text, complaint, sum(turns, Usage()) if turns else None)


def from_gemini(printed: str) -> Output:
    for summary in _objects(printed):
        match summary:
            case {"stats": {"models": models}}:
                spent = Usage(calls=1)
                for tokens in (model.get("tokens") for model in _members(models)):
                    given = count_of(tokens, "prompt", "tool")
                    listed = count_of(tokens, "candidates", "thoughts")
                    made = max(listed, count_of(tokens, "total") - given)
                    spent += Usage(input_tokens=given, output_tokens=made)
                error = summary.get("error")
                return Output(
                    str(summary.get("response", "")), str(error) if error else None, spent
                )
    return Output(printed)


def from_aider(printed: str) -> Output:
    """It prints a line such as `Tokens: 2.3k sent, 150 received. Cost: $0.01 message`."""
    error = re.search(r"(?m)^litellm\.\w+:.*", printed)
    totals = {"sent": 0, "received": 0}
    for report in re.findall(r"(?ms)^Tokens: .*?received", printed):
        for number, thousands, way in AIDER_TOKENS.findall(report):
            totals[way] += round(float(number) * (1000 if thousands else 1))
    money = sum(map(float, AIDER_COST.findall(printed)))
    spent = Usage(
        calls=1, input_tokens=totals["sent"], output_tokens=totals["received"], money=money
    )
    return Output(printed, error[0] if error else None, spent if spent.tokens else None)


def _objects(printed: str) -> Iterator[Json]:
    """The JSON objects that start a line, alone or in a list."""
    decoder = json.JSONDecoder()
    for start in re.finditer(r"(?m)^[{\[]", printed):
        try:
            value, _ = decoder.raw_decode(printed, start.start())
        except (ValueError, RecursionError):
            continue
        yield from _members(value if isinstance(value, list) else [value])


def _members(holder: object) -> list[Json]:
    """The objects in a list, or among an object's values."""
    members = [*holder.values()] if isinstance(holder, dict) else holder
    return [each for each in members if isinstance(each, dict)] if isinstance(members, list) else []
