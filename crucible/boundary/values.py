"""Values near those that a call was seen with. Each keeps its type."""

import ast
import datetime
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from crucible.inputs.cases import in_turn
from crucible.inputs.hard_values import HARD_TEXT
from crucible.values.nodes import MAX_INT_BITS

NUMERIC = "int|num|dec|real|doub|floa"  # a part of the name of each such type of column
DAY = datetime.timedelta(days=1)
# Such text is parsed by whoever reads it, so a made-up one would be no real input.
CODED = re.compile(r"[0-9a-fA-F-]{32,36}$|[\[{]")
MALFORMED = (ArithmeticError, MemoryError, RecursionError, SyntaxError, TypeError, ValueError)
"""What reading a value from a text can raise."""


def near(value: Any, clues: Iterable[Any]) -> list[Any]:
    """The likeliest to matter come first. `clues` are the constants and the values around it."""
    if not _can_be_written(value):
        return []
    alike = [each for each in clues if type(each) is type(value)]
    found = (each for each in _near(value, alike) if _can_be_written(each) and each != value)
    return [*{repr(each): each for each in found}.values()]


def _near(value: Any, alike: list[Any]) -> Iterator[Any]:
    kind: Any = type(value)
    match value:
        case bool():
            yield not value
        case int() | float() | Decimal():
            yield from _shifted(value, 1)
            for each in alike:
                yield from (each, *_shifted(each, 1, -1))
            yield from (*_shifted(value, -1), kind(0))
            yield from _in_range(operator.neg, value)
            yield from _in_range(lambda number: number * 1000 + 1, value)
            if not isinstance(value, int):
                yield from _shifted(value, kind("0.005"))
                yield from _in_range(lambda number: number // 1 + kind("0.5"), value)
        case str() if CODED.match(value):
            yield from (each for each in alike if CODED.match(each))
        case str():
            yield from [value + each for each in alike if len(each) == 1 and not each.isalnum()][:2]
            yield from (*alike[:2], value.swapcase(), "", *alike[2:], f"{value}x", HARD_TEXT)
        case datetime.date() | datetime.timedelta():
            yield from (*alike, *_shifted(value, DAY, -DAY, 400 * DAY))
        case list() | tuple():
            yield from (value[:0], kind([*value, *value[:1]]), value[::-1], value[:1])
            for other in near(value[0], alike)[:3] if value else ():
                yield kind([*value, other])
        case dict():
            for key, part in value.items():
                yield from ({**value, key: other} for other in near(part, ())[:2])
                yield {name: each for name, each in value.items() if name != key}


def _shifted(value: Any, *steps: Any) -> list[Any]:
    return [each for step in steps for each in _in_range(operator.add, value, step)]


def _in_range(operation: Callable[..., Any], *operands: Any) -> list[Any]:
    """Its result, unless that is beyond the type, as the day before year 1 is."""
    try:
        return [operation(*operands)]
    except ArithmeticError:
        return []


def _can_be_written(value: Any) -> bool:
    """As Python and as SQL, neither of which has a literal for infinity."""
    match value:
        case float():
            return math.isfinite(value)
        case Decimal():
            return value.is_finite()
        case int():
            return value.bit_length() < MAX_INT_BITS
        case list() | tuple():
            return all(map(_can_be_written, value))
        case dict():
            return all(map(_can_be_written, value.items()))
    return True


def damaged(document: Any, clues: Sequence[Any]) -> Iterator[Any]:
    """A JSON document with one part missing, null, empty or other. The shallowest come first."""
    if isinstance(document, dict):
        for key in document:
            yield {name: part for name, part in document.items() if name != key}
        yield from in_turn(_within(document, key, clues) for key in document)
    elif isinstance(document, list):
        yield from ([], [*document, *document[:1]]) if document else ()
        for first in damaged(document[0], clues) if document else ():
            yield [first, *document[1:]]
    elif document is not None:
        yield from (type(document)(), None, *near(document, clues)[:2])


def _within(document: dict[str, Any], key: str, clues: Sequence[Any]) -> Iterator[Any]:
    return ({**document, key: other} for other in damaged(document[key], clues))


def from_source(text: str) -> Any:
    """A value as the probe wrote it. The target's process is not trusted, so nothing is run."""
    with suppress(*MALFORMED):
        if found := re.fullmatch(r"datetime\.(date|datetime)\(([\d, ]+?)(, tzinfo=.*)?\)", text):
            zone = {"tzinfo": datetime.UTC} if found[3] else {}
            return getattr(datetime, found[1])(*map(int, found[2].split(",")), **zone)
        if found := re.fullmatch(r"datetime\.timedelta\((.*)\)", text):
            parts = re.findall(r"(\w+)=(-?\d+)", found[1])
            return datetime.timedelta(**{unit: int(number) for unit, number in parts})
        if found := re.fullmatch(r"Decimal\('([-+\d.E]+)'\)", text):
            return Decimal(found[1])
        return ast.literal_eval(text)
    return None


def from_sql(literal: str, kind: str = "") -> Any:
    """`kind` is the type of its column, if that is known. None for NULL, or for what is no help."""
    text = literal[1:-1].replace("''", "'") if literal.startswith("'") else literal
    is_text = literal.startswith("'") and not re.search(NUMERIC, kind)
    try:
        if "bool" in kind:
            return {"1": True, "true": True, "0": False, "false": False}.get(text)
        if re.match(r"\d{4}-\d\d-\d\d", text):
            dated = datetime.date if len(text) == len("yyyy-mm-dd") else datetime.datetime
            return dated.fromisoformat(text)
        if is_text:
            return text
        number = int(text) if text.lstrip("-").isdigit() else float(text)
        return number if _can_be_written(number) else None
    except MALFORMED:
        return None


def to_sql(value: Any) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case int() | float() | Decimal():
            return str(value)
    return "'{}'".format(str(value).replace("'", "''"))
