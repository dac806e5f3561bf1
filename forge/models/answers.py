"""Finding the code in a reply: a tool call, else JSON, tags or a fenced block."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from forge.models.wire import Reply

FENCED = re.compile(
    r"^[ \t]*(`{3,})[ \t]*(?:python3?|py)?[ \t]*\n(.*?)^[ \t]*\1`*[ \t]*$", re.M | re.S | re.I
)
MOST_BRACES = 200


@dataclass(frozen=True)
class Answer:
    code: str
    hypothesis: str = ""


def answers_in(reply: Reply) -> Iterator[Answer]:
    """Every reading of a reply, the likeliest first."""
    arguments = reply.tool_arguments
    yield from _in_json(arguments) if isinstance(arguments, str) else _in_object(arguments)
    # Reasoning may come inline, and its opening tag may be missing.
    text = reply.text.replace("\r\n", "\n").rpartition("</think>")[2].partition("<think>")[0]
    yield from _in_json(text)
    hypothesis = next(_tagged("hypothesis", text), "")
    for code in _tagged("code", text):
        yield Answer(_unfenced(code), hypothesis)
    # A model that shows the old code too shows it first.
    for _, code in reversed(FENCED.findall(text)):
        yield Answer(code, hypothesis)
    yield Answer(text)


def _in_json(text: str) -> Iterator[Answer]:
    decoder = json.JSONDecoder(strict=False)  # small models leave line breaks in strings
    for brace in list(re.finditer(r'\{\s*"', text))[:MOST_BRACES]:
        try:
            yield from _in_object(decoder.raw_decode(text, brace.start())[0])
        except (ValueError, RecursionError):
            continue


def _in_object(value: object) -> Iterator[Answer]:
    match value:
        case {"code": str(code), **others}:
            hypothesis = others.get("hypothesis")
            yield Answer(_unfenced(code), hypothesis if isinstance(hypothesis, str) else "")
        case {"arguments": str(text)}:
            yield from _in_json(text)


def _tagged(name: str, text: str) -> Iterator[str]:
    opening = rf"""<{name}>|<parameter(?:=| name=)["']?{name}["']?>"""
    for found in re.finditer(rf"(?:{opening})(.*?)</(?:{name}|parameter)>", text, re.S):
        yield re.sub(r"(?s)^\s*<!\[CDATA\[(.*)\]\]>\s*$", r"\1", found[1])


def _unfenced(code: str) -> str:
    found = FENCED.fullmatch(code.strip())
    return found[2] if found else code
