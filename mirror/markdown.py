"""Names and texts from the target, cut to the length that suits a page of the spec."""

from collections.abc import Iterable

from ouroboros.report import markdown


def code(text: str, limit: int = 200) -> str:
    if len(text) > limit or not text.isprintable():
        text = cut(" ".join(text.split()), limit)
    return markdown.code(text)


def codes(texts: Iterable[str], most: int = 12) -> str:
    listed = list(texts)
    return ", ".join(map(code, listed[:most])) + (" and more" if listed[most:] else "")


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit].rpartition(' ')[0] or text[:limit]} ..."
