"""A report as Markdown, for the Prefect UI and for GitHub and Gitea.

All of them render raw HTML, and the last two turn `@name` into a notification and `#1` into a
link that can close an issue. Text stays text: markup is escaped, and a mention is set as code.
"""

import base64
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from ouroboros.redact import without_known_secrets
from ouroboros.report.blocks import (
    Alarm,
    Block,
    Bullets,
    Code,
    Lines,
    Links,
    Paragraph,
    Picture,
    Prose,
    Section,
    Table,
    shown,
)

MOST_CHARACTERS = 20_000  # of one block of code
MAY_NEED_ESCAPING = re.compile(r"[\\`*<\[\]|~$&_#@!>+-]|^\d")
MARKUP = re.compile(
    r"[\\`*\[\]|~$]|&(?=#?\w+;)"
    r"|(?<![^\W_])_|_(?![^\W_])"  # inside a word it is no emphasis
    r"|^[#>+-]|#$"
)
LIST_NUMBER = re.compile(r"^(\d+)(?=[.)](?: |$))")
WORD = re.compile(r"([\w./:@#!-]+)")
MENTION = re.compile(r"@\w|[#!]\d|\bGH-\d", re.IGNORECASE)
CODE_SPAN = re.compile(r"(`+)([^`]+)\1")

LinkFor = Callable[[str], tuple[str, str] | None]
"""For a span of code in our own prose: the words and the address of a link to stand for it."""


def render(
    blocks: Iterable[Block],
    *,
    level: int = 2,
    most: int | None = None,
    link_for: LinkFor | None = None,
) -> str:
    """Headings begin at `level`. `most` bounds each table, list and run of blocks."""
    return _Page(most, link_for).render(blocks, level)


def escape(text: str, link_for: LinkFor | None = None) -> str:
    """One line that shows as it is written."""
    line = " ".join(_printable(text).split())
    return prose(line, link_for) if isinstance(text, Prose) else _escaped(line)


def prose(line: str, link_for: LinkFor | None = None) -> str:
    """Its code spans are kept, and all other markup is escaped."""
    parts, position = [], 0
    for span in CODE_SPAN.finditer(line):
        found = link_for(span[2]) if link_for else None
        parts += [
            _escaped(line[position : span.start()]),
            _link(*found) if found else code(span[2]),
        ]
        position = span.end()
    parts.append(_escaped(line[position:]))
    joined = ""
    for part in parts:
        # The fences of two spans that touch would be read as one.
        joined += f" {part}" if joined.endswith("`") and part.startswith("`") else part
    return joined


def code(line: str) -> str:
    if "`" not in line:
        return f"`{line}`"
    fence = _fence(line, shortest=2)
    return f"{fence} {line} {fence}"


def fenced(text: str, language: str = "") -> str:
    """A block of code that nothing in it can close."""
    fence = _fence(text, shortest=3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Of cells that are Markdown already."""
    lines = [header, ["---"] * len(header), *rows]
    cells = ([re.sub(r"(?<!\\)\|", r"\|", str(cell)) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


@dataclass(frozen=True)
class _Page:
    most: int | None
    link_for: LinkFor | None

    def render(self, blocks: Iterable[Block], level: int) -> str:
        blocks = shown(blocks)
        parts = [part for block in blocks[: self.most] for part in self._parts(block, level)]
        return "\n\n".join([*parts, *self._more(blocks)])

    def _parts(self, block: Block, level: int) -> Iterator[str]:
        match block:
            case Paragraph(text, bold=True) if not isinstance(text, Alarm):
                yield f"<strong>{escape(text)}</strong>"
            case Paragraph(text):
                yield self._inline(text)
            case Bullets(items):
                yield "\n".join(f"- {self._inline(item)}" for item in items[: self.most])
                yield from self._more(items)
            case Table(title, header, rows):
                if title:
                    yield self._heading(title, level)
                names = [*map(escape, header)] or [""] * len(rows[0])
                yield table(names, (map(self._inline, row) for row in rows[: self.most]))
                yield from self._more(rows)
            case Code(text, language, title):
                if title:
                    yield f"{escape(title)}:"
                yield fenced(_cut_short(_printable(text)), language)
            case Links(addresses):
                yield " · ".join(_link(about, to) for about, to in addresses.items())
            case Picture(description, svg):
                data = base64.b64encode(svg.encode()).decode()
                yield f"!{_link(description, f'data:image/svg+xml;base64,{data}')}"
            case Section(title, blocks, folded=True):
                # Markdown is not read on a line of HTML, where a mention could not be set as code.
                one_line = escape(title) == title
                inner = title if one_line else f"\n\n{escape(title)}\n\n"
                yield f"<details><summary>{inner}</summary>"
                yield from (self.render(blocks, level + 1), "</details>")
            case Section(title, blocks):
                yield from (self._heading(title, level), self.render(blocks, level + 1))

    def _heading(self, title: str, level: int) -> str:
        return f"{'#' * min(level, 6)} {self._inline(title)}"

    def _inline(self, value: object) -> str:
        if isinstance(value, Lines):
            return "<br>".join(map(self._inline, value))
        if isinstance(value, Alarm):  # the UI drops colours
            return f"\N{CROSS MARK} <strong>{escape(value)}</strong>"
        return escape(value if isinstance(value, str) else str(value), self.link_for)

    def _more(self, items: Sequence[object]) -> list[str]:
        more = len(items) - self.most if self.most else 0
        return [f"And {more} more."] if more > 0 else []


def _link(words: str, address: str) -> str:
    return f"[{escape(words)}]({address})"


def _escaped(line: str) -> str:
    if not MAY_NEED_ESCAPING.search(line):
        return line
    parts, plain = [], ""
    for piece in WORD.split(line):
        if MENTION.search(piece):
            word = piece.rstrip(".:!")
            parts += [_without_markup(plain), f"`{word}`"]
            plain = piece.removeprefix(word)
        else:
            plain += piece
    return "".join([*parts, _without_markup(plain)])


def _without_markup(text: str) -> str:
    text = MARKUP.sub(r"\\\g<0>", text).replace("<", "&lt;")
    return LIST_NUMBER.sub(r"\1\\", text)


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _printable(text: str) -> str:
    text = without_known_secrets(text).replace("\0", "\\0")
    return text.encode(errors="backslashreplace").decode()


def _cut_short(text: str) -> str:
    if len(text) <= MOST_CHARACTERS:
        return text
    return f"{text[:MOST_CHARACTERS]}\n... and {len(text) - MOST_CHARACTERS:,} more characters"
