"""Putting text from the target into markdown, where it must stay text."""

import re
from collections.abc import Iterable

_SPAN = re.compile(r"(`+)([^`]+)\1")
_SPECIAL = re.compile(r"[\\`*<\[|_#>+-]")
_MARKUP = re.compile(r"[\\`*<\[|]|(?<![^\W_])_|_(?![^\W_])|^[#>+-]")


def code(text: str, limit: int = 200) -> str:
    if len(text) > limit or not text.isprintable():
        text = cut(" ".join(text.split()), limit)
    if "`" not in text:
        return f"`{text}`"
    fence = "`" * (max(map(len, re.findall("`+", text))) + 1)
    return f"{fence} {text} {fence}"


def codes(texts: Iterable[str], most: int = 12) -> str:
    listed = list(texts)
    return ", ".join(map(code, listed[:most])) + (" and more" if listed[most:] else "")


def prose(text: str) -> str:
    """One line, with its code spans kept and all other markup escaped."""
    if not _SPECIAL.search(text):
        return text
    pieces = _SPAN.split(text)  # text, fence, code, text, ...
    return "".join(
        code(piece) if index % 3 else _MARKUP.sub(r"\\\g<0>", piece)
        for index, piece in enumerate(pieces)
        if index % 3 != 1
    )


def table(heads: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    names = list(heads)
    lines = [names, ["---"] * len(names), *rows]
    cells = ([re.sub(r"(?<!\\)\|", r"\|", str(cell)) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit].rpartition(' ')[0] or text[:limit]} ..."
