"""Finding the code in a reply: a tool call, else JSON, tags or a fenced block."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from forge.models.wire import Reply

FENCED = re.compile(
    r"^[ \t]*(`{3,})[ \t]*(?:python3?|py)?[ \t]*\n(.*?)^[ \t]*\1`*[ \t]*$", re.M | re.S | re.I
)
LABELLED = re.compile(
    r"^[#* ]*File:[*` ]*([\w./-]+\.py)[*` ]*\n+(`{3,})\w*\n(.*?)^\2`*[ \t]*$", re.M | re.S
)
MOST_BRACES = 200  # each starts a parse, so a reply full of them would take quadratic time


@dataclass(frozen=True)
class Answer:
    code: str
    hypothesis: str = ""
    files: Mapping[str, str] = field(default_factory=dict)
    """The text of other files, by path."""


def without_reasoning(text: str) -> str:
    """Reasoning may come inline, and its opening tag may be missing."""
    return text.replace("\r\n", "\n").rpartition("</think>")[2].partition("<think>")[0]


def answers_in(reply: Reply, path: str = "") -> Iterator[Answer]:
    """Every reading of a reply, the likeliest first. `path` is the file that was asked about."""
    arguments = reply.tool_arguments
    yield from _in_json(arguments) if isinstance(arguments, str) else _in_object(arguments)
    text = without_reasoning(reply.text)
    files = {name: code for name, _, code in LABELLED.findall(text) if name != path}
    rest = LABELLED.sub(lambda found: "" if found[1] in files else found[0], text)
    yield from (replace(answer, files={**files, **answer.files}) for answer in _in_text(rest))


def _in_text(text: str) -> Iterator[Answer]:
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
            subject = hypothesis if isinstance(hypothesis, str) else ""
            yield Answer(_unfenced(code), subject, dict(_files(others.get("files"))))
        case {"arguments": str(text)}:
            yield from _in_json(text)


def _files(listed: object) -> Iterator[tuple[str, str]]:
    for file in listed if isinstance(listed, list) else ():
        match file:
            case {"path": str(path), "text": str(text)}:
                yield path, _unfenced(text)


def _tagged(name: str, text: str) -> Iterator[str]:
    opening = rf"""<{name}>|<parameter(?:=| name=)["']?{name}["']?>"""
    for found in re.finditer(rf"(?:{opening})(.*?)</(?:{name}|parameter)>", text, re.S):
        yield re.sub(r"(?s)^\s*<!\[CDATA\[(.*)\]\]>\s*$", r"\1", found[1])


def _unfenced(code: str) -> str:
    found = FENCED.fullmatch(code.strip())
    return found[2] if found else code
