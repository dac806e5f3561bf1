"""A report as plain lines, for a terminal or a log."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ouroboros.redact import without_known_secrets
from ouroboros.report.blocks import (
    Block,
    Bullets,
    Code,
    Lines,
    Links,
    Paragraph,
    Section,
    Table,
    shown,
)

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
GOOD = {"promoted", "live", "merged", "preserved", "ok", "holds"}
BAD = {"blocked", "rolled-back", "crashed", "aborted", "diverged", "broken", "fails", "taken-back"}
DIFF_TONES = {"+": "ok", "-": "fails"}


class Line(NamedTuple):
    text: str
    tone: str = ""
    bold: bool = False

    @property
    def colour(self) -> str | None:
        return "green" if self.tone in GOOD else "red" if self.tone in BAD else None


def render(blocks: Iterable[Block]) -> str:
    return "\n".join(line.text for line in lines(blocks))


def lines(blocks: Iterable[Block]) -> Iterator[Line]:
    """A block with a title stands between empty lines. No line can steer a terminal."""
    previous = None
    for block in shown(blocks):
        if previous and (_has_title(previous) or _has_title(block)):
            yield Line("")
        previous = block
        for line in _lines(block, depth=0):
            yield line._replace(text=printable(line.text).rstrip())


def printable(text: str) -> str:
    return CONTROL.sub("?", without_known_secrets(text))


def _has_title(block: Block) -> bool:
    return isinstance(block, Section | Table | Code) and bool(block.title)


def _lines(block: Block, depth: int) -> Iterator[Line]:
    match block:
        case Paragraph(text, tone, bold):
            yield from (Line(each, tone, bold) for each in printable(text).split("\n"))
        case Bullets(items):
            yield from (Line(f"- {item}") for item in items)
        case Links(addresses):
            yield from (Line(f"{about}: {to}") for about, to in addresses.items())
        case Table(title, header, rows):
            if title:
                yield Line(title, bold=True)
            yield from _indented(_aligned([header, *rows] if header else rows), 2)
        case Code(text, language, title):
            if title:
                yield Line(f"{title}:")
            tones = DIFF_TONES if language == "diff" else {}
            rows = printable(text.replace("\r\n", "\n")).rstrip().split("\n")
            code = (Line(row, tones.get(row[:1], "")) for row in rows)
            yield from _indented(code, 4 if title else 2)
        case Section(title, blocks, tone):
            yield Line(title, tone, bold=depth == 0)
            for inner in shown(blocks):
                yield from _indented(_lines(inner, depth + 1), 2 if depth == 0 else 4)


def _aligned(rows: Sequence[Sequence[object]]) -> Iterator[Line]:
    """A row takes its colour from a cell that is a status, a verdict or a fate."""
    texts = [[" ".join(c) if isinstance(c, Lines) else str(c) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        tone = next((cell for cell in map(str.lower, row) if cell in GOOD or cell in BAD), "")
        yield Line("  ".join(map(str.ljust, row, widths)), tone)


def _indented(each: Iterable[Line], spaces: int) -> Iterator[Line]:
    return (line._replace(text=" " * spaces + line.text) for line in each)
