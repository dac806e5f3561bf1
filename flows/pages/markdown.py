"""Markdown for the Prefect UI, which renders raw HTML. Text from the target must stay text."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ouroboros.wording import fenced

MOST_ROWS = 50
MOST_CHARACTERS = 20_000


class Markup(str):
    """Markdown of our own making, which `escape` lets through."""


class Alarm(str):
    """Plain text that must catch the eye. The UI drops colours, so it gets a red mark."""


FAILS = Alarm("FAILS")


class Table(NamedTuple):
    """In plain text, so that a terminal can show it too."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def escape(value: object) -> Markup:
    """One line of plain text."""
    if isinstance(value, Markup):
        return value
    line = " ".join(str(value).encode(errors="backslashreplace").decode().split())
    line = re.sub(r"[^\w ,]|_", lambda match: f"&#{ord(match[0])};", line)
    return Markup(f"\N{CROSS MARK} <strong>{line}</strong>" if isinstance(value, Alarm) else line)


def prose(text: str) -> Markup:
    """One line of plain text, in which backticks mark code."""
    parts = enumerate(map(escape, text.split("`")))
    return Markup(" ".join(f"<code>{part}</code>" if place % 2 else part for place, part in parts))


def stacked(*lines: object) -> Markup:
    """Several lines in one cell, as the UI's column is narrow."""
    return Markup("<br>".join(map(escape, lines)))


def heading(value: object, level: int = 2) -> Markup:
    return Markup(f"{'#' * level} {escape(value)}")


def table(
    title: str, header: Sequence[str], rows: Sequence[Iterable[object]], level: int = 2
) -> Markup:
    """Every cell is escaped. With no rows there is nothing, not even the title."""
    if not rows:
        return Markup()
    cells = ([*map(escape, row)] for row in (header, *rows[:MOST_ROWS]))
    lines = [f"| {' | '.join(row)} |" for row in cells]
    lines.insert(1, "| --- " * len(header) + "|")
    return page(title and heading(title, level), "\n".join(lines), _more(rows))


def tables(*each: Table) -> Markup:
    return page(*(table(*one) for one in each))


def bullets(title: str, items: Sequence[object], level: int = 2) -> Markup:
    """With no items there is nothing, not even the title."""
    lines = [f"- {escape(item)}" for item in items[:MOST_ROWS]]
    return page(heading(title, level), "\n".join(lines), _more(items)) if items else Markup()


def fence(text: str, language: str = "") -> Markup:
    """A block of code that nothing in it can close."""
    if len(text) > MOST_CHARACTERS:
        text = f"{text[:MOST_CHARACTERS]}\n... and {len(text) - MOST_CHARACTERS:,} more characters"
    text = text.replace("\0", "\\0").encode(errors="backslashreplace").decode()
    return Markup(fenced(text, language))


def page(*parts: str) -> Markup:
    """Blocks that are Markdown already. Empty ones are left out."""
    return Markup("\n\n".join(filter(None, parts)))


def sections(each: Sequence[str]) -> Markup:
    """As `page`, for a number of blocks that has no bound."""
    blocks = [block for block in each if block]
    return page(*blocks[:MOST_ROWS], _more(blocks))


def _more(items: Sequence[object]) -> str:
    return f"And {len(items) - MOST_ROWS} more." * (len(items) > MOST_ROWS)
