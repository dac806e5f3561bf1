"""Putting text from the target into markdown, where it must stay text."""

import re
from collections.abc import Iterable

_SPAN = re.compile(r"(`+)([^`]+)\1")
_ROLE = re.compile(r":[\w:]+:(?=`)")
_MARKUP = re.compile(r"[\\`*<\[|]|(?<![^\W_])_|_(?![^\W_])|^[#>+-]")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)\.(?= [A-Z`])|(?= >>> | :param )")
_BOILERPLATE = re.compile(r"(?i)copyright|\(c\)|licen[sc]e|.*\n[=~-]{3,}\s*$|[\W_]*$|\.\. |>>>")


def code(text: str, limit: int = 200) -> str:
    text = _cut(" ".join(text.split()), limit)
    if "`" not in text:
        return f"`{text}`"
    fence = "`" * (max(map(len, re.findall("`+", text))) + 1)
    return f"{fence} {text} {fence}"


def codes(texts: Iterable[str], most: int = 12) -> str:
    listed = list(texts)
    return ", ".join(map(code, listed[:most])) + (" and more" if listed[most:] else "")


def prose(text: str) -> str:
    """One line, with its code spans kept and all other markup escaped."""
    text = _ROLE.sub("", " ".join(text.split()))
    pieces = _SPAN.split(text)  # text, fence, code, text, ...
    return "".join(
        code(piece) if index % 3 else _MARKUP.sub(r"\\\g<0>", piece)
        for index, piece in enumerate(pieces)
        if index % 3 != 1
    )


def summary(docstring: str, *, whole_paragraph: bool = False) -> str:
    """How a docstring starts, past any title or licence."""
    told = (each for each in docstring.split("\n\n") if not _BOILERPLATE.match(each.strip()))
    paragraph = " ".join(next(told, "").split())
    if not whole_paragraph and (end := _SENTENCE_END.search(paragraph)):
        paragraph = paragraph[: end.end()]
    return prose(_cut(paragraph, 400 if whole_paragraph else 200))


def table(heads: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    names = list(heads)
    lines = [names, ["---"] * len(names), *rows]
    cells = ([re.sub(r"(?<!\\)\|", r"\|", str(cell)) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit].rpartition(' ')[0] or text[:limit]} ..."
