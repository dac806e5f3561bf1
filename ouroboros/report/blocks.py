"""What a report is made of. All text in it is plain, as it may come from the target or a model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass


class Alarm(str):
    """Text that must catch the eye."""


class Prose(str):
    """Text in which backticks mark code."""


class Lines(tuple[str, ...]):
    """Several lines in one cell of a table."""


FAILS = Alarm("FAILS")


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: str = ""
    """A status, verdict or fate, which gives the colour in a terminal."""
    bold: bool = False


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """With no rows there is nothing to show, not even the title."""

    title: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()


@dataclass(frozen=True)
class Code:
    text: str
    language: str = ""
    title: str = ""


@dataclass(frozen=True)
class Links:
    addresses: Mapping[str, str]
    """By what each leads to. The addresses are our own."""


@dataclass(frozen=True)
class Picture:
    description: str
    svg: str


@dataclass(frozen=True)
class Section:
    """With no content there is nothing to show, not even the title."""

    title: str
    blocks: Sequence["Block"]
    tone: str = ""
    folded: bool = False
    """Whether a reader has to open it, where that is possible."""


Block = Paragraph | Bullets | Table | Code | Links | Picture | Section


def shown(blocks: Iterable[Block]) -> list[Block]:
    """Those that have content, so that whoever builds a report need not ask."""
    return [block for block in blocks if _has_content(block)]


def _has_content(block: Block) -> bool:
    match block:
        case Paragraph() | Code():
            return bool(block.text)
        case Bullets():
            return bool(block.items)
        case Table():
            return bool(block.rows)
        case Links():
            return bool(block.addresses)
        case Picture():
            return True
        case Section():
            return any(map(_has_content, block.blocks))
