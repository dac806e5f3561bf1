"""The two APIs: what is sent, and how a reply is read."""

import json
from dataclasses import dataclass, replace
from typing import Any

from ouroboros.settings.forge import ModelSettings

SYSTEM = "You simplify Python code without changing what it does."
NEUTRAL_SYSTEM = "You are an exacting Python programmer. Answer in the form that is asked for."
TOOL = {"name": "propose_rewrite", "description": "Propose the simpler code."}
SCHEMA = {
    "type": "object",
    "properties": {
        "hypothesis": {"type": "string", "description": "The change, as a commit subject."},
        "code": {"type": "string", "description": "The whole rewritten code."},
        "files": {
            "type": "array",
            "description": "Only where the task allows it: other files, new or changed.",
            "items": {
                "type": "object",
                "properties": {"path": {"type": "string"}, "text": {"type": "string"}},
                "required": ["path", "text"],
            },
        },
    },
    "required": ["code"],
}
CUT_OFF = "its answer was cut off at `max_tokens`"
TROUBLES = {
    "length": CUT_OFF,
    "max_tokens": CUT_OFF,
    "model_context_window_exceeded": "its answer was cut off where its context ends",
    "error": "its answer was cut off by an error",
    "refusal": "it refused to answer",
    "content_filter": "it refused to answer",
}
CACHED_TOKENS = ("cache_creation_input_tokens", "cache_read_input_tokens")
"""Anthropic's API leaves these out of `input_tokens`."""
Json = dict[str, Any]


@dataclass(frozen=True)
class Question:
    text: str
    code_length: int | None = None
    """Of the code that is to be rewritten. None if plain text is wanted, and no tool is offered."""


@dataclass(frozen=True)
class ApiRequest:
    url: str
    headers: dict[str, str]
    body: Json

    @property
    def room_key(self) -> str:
        return "max_tokens" if "max_tokens" in self.body else "max_completion_tokens"

    @property
    def room(self) -> int:
        return int(self.body[self.room_key])

    def with_room(self, room: int) -> "ApiRequest":
        return replace(self, body={**self.body, self.room_key: room})


@dataclass(frozen=True)
class Reply:
    text: str
    tool_arguments: object
    """A mapping, JSON text, or None."""
    trouble: str | None
    tokens: tuple[int, int] | None
    """In and out, reasoning included, if the server counted them."""
    tool_name: object = None

    @property
    def called_the_tool(self) -> bool:
        """By its name, and with arguments that are strict JSON and fit its schema."""
        given = self.tool_arguments
        try:
            given = json.loads(given) if isinstance(given, str) else given
        except (ValueError, RecursionError):
            return False
        fits = isinstance(given, dict) and isinstance(given.get("code"), str)
        return fits and self.tool_name == TOOL["name"]


def request_for(model: ModelSettings, question: Question, room: int, key: str | None) -> ApiRequest:
    """`room` is the most tokens that the answer may have."""
    url, user = model.url.rstrip("/"), {"role": "user", "content": question.text}
    wants_code = question.code_length is not None
    system = SYSTEM if wants_code else NEUTRAL_SYSTEM
    body: Json = {"model": model.model, "max_tokens": room}
    if model.temperature is not None:
        body["temperature"] = model.temperature
    if model.api == "anthropic":
        headers = {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}
        body |= {"system": system, "messages": [user]}
        tool: Json = {**TOOL, "input_schema": SCHEMA}
        url = f"{url.removesuffix('/v1')}/v1/messages"
    else:
        headers = {"authorization": f"Bearer {key}"} if key else {}
        body["messages"] = [{"role": "system", "content": system}, user]
        tool = {"type": "function", "function": {**TOOL, "parameters": SCHEMA}}
        url = f"{url}/chat/completions"
    return ApiRequest(
        url, headers, body | ({"tools": [tool]} if model.tools and wants_code else {})
    )


def read_reply(model: ModelSettings, data: Json) -> Reply:
    """Raises ValueError if the reply is not of the API's shape."""
    try:
        return _anthropic(data) if model.api == "anthropic" else _openai(data)
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{error!r}") from error


def _openai(data: Json) -> Reply:
    choice = data["choices"][0]
    message = choice["message"]
    calls = message.get("tool_calls") or []
    content = message.get("content") or ""
    return Reply(
        text=content if isinstance(content, str) else _text_of(content),
        tool_arguments=calls[0]["function"]["arguments"] if calls else None,
        trouble=TROUBLES.get(str(choice.get("finish_reason"))),
        tokens=_tokens(data.get("usage"), "prompt_tokens", "completion_tokens"),
        tool_name=calls[0]["function"].get("name") if calls else None,
    )


def _anthropic(data: Json) -> Reply:
    calls = [block for block in data["content"] if block["type"] == "tool_use"]
    return Reply(
        text=_text_of(data["content"]),
        tool_arguments=calls[0]["input"] if calls else None,
        trouble=TROUBLES.get(str(data.get("stop_reason"))),
        tokens=_tokens(data.get("usage"), "input_tokens", "output_tokens"),
        tool_name=calls[0].get("name") if calls else None,
    )


def _text_of(blocks: list[Json]) -> str:
    return "".join(block["text"] for block in blocks if block["type"] == "text")


def _tokens(usage: object, given_key: str, made_key: str) -> tuple[int, int] | None:
    """Some servers count reasoning in the answer, some only in the total, and some apart."""
    if not isinstance(usage, dict) or not isinstance(usage.get(made_key), int):
        return None
    cached = CACHED_TOKENS if given_key == "input_tokens" else ()
    given, made = count_of(usage, given_key, *cached), count_of(usage, made_key)
    holders = (usage, usage.get(f"{made_key}_details"))
    reasoning = max(count_of(holder, "reasoning_tokens") for holder in holders)
    total = count_of(usage, "total_tokens")
    if reasoning > made or not total:  # without a total, nothing shows that they are included
        made += reasoning
    return (given, max(made, total - given)) if given else None


def count_of(counts: object, *keys: str) -> int:
    """The sum of these members of a JSON object. What is no count adds nothing."""
    values = [counts.get(key) for key in keys] if isinstance(counts, dict) else []
    return sum(value for value in values if isinstance(value, int) and value > 0)
