"""The values of each type on which code tends to go wrong.

Every way of varying an input draws on this one table. What tells two particular operations apart
is listed with those operations, in `crucible.change.synonyms`.
"""

import datetime
import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any


@dataclass(frozen=True)
class HardValues:
    plain: Any
    """Stands in where nothing but the type is known."""
    common: tuple[Any, ...] = ()
    """Edges that real callers meet. They are drawn at random."""
    extreme: tuple[Any, ...] = ()
    """Each is tried once at every swap. A text is put around and into the text that was there."""


# It trips up trimming, a change of case, LIKE and quoting all at once, for where calls are few.
HARD_TEXT = " Stra\u00dfe %_'x "
HARD_CHARACTERS = " \t\n\r.,-_/:'\"%{}\\0aZ\u00df\u00e9\u0130\u00a0\u00b2\u4e2d\U0001f600"
DAYS = ((2024, 2, 29), (2023, 12, 31), (2021, 1, 1), (2024, 1, 31), (999, 3, 1), (9999, 12, 31))
SPANS = ((0, 0, 0), (-1, 86_399, 0), (1, 0, 0), (0, 0, 1), (400, 1, 500_000))
DECIMALS = ("0.005", "2.5", "-0.00", "1E+3", "0.1234567890123456789012345678901")

HARD: dict[type, HardValues] = {
    bool: HardValues(False, common=(True, False)),
    int: HardValues(
        3,
        common=(0, 0, 1, 1, -1, 2, 3, 7, 10, 12, 24, 31, 59, 60, 99, 100, 255, 366, 999, 1000),
        extreme=(2**31, 2**53 + 1, -(2**53) - 1, 10**20),
    ),
    float: HardValues(
        2.5,
        common=(0.0, -0.0, 0.1, 0.5, 1.0, -1.0, 2.5, 1e-9, 1e16, math.inf, -math.inf, math.nan),
        extreme=(1e-300, 1e300, 0.1 + 0.2, 2.5, -0.0),
    ),
    str: HardValues(
        "a",
        common=(
            *("", " ", "a", "A", "0", "1", "-1", "1.5", "\n", "a b", "a,b", "None", "\u00e9", ".."),
        ),
        extreme=(
            *("\u0131", "\u00df", "e\u0301", "\U0001f600", "\0", "\t", "\r\n", "\u00a0"),
            *("%s", "{0}", "\\"),
        ),
    ),
    bytes: HardValues(b"a", common=(b"", b" a \r\n\r\nb\rc", b"\xff\n")),
    Decimal: HardValues(Decimal("2.5"), extreme=tuple(map(Decimal, DECIMALS))),
    datetime.date: HardValues(
        datetime.date(2024, 2, 29), extreme=tuple(datetime.date(*day) for day in DAYS)
    ),
    datetime.datetime: HardValues(
        datetime.datetime(2024, 2, 29, 12), extreme=tuple(datetime.datetime(*day) for day in DAYS)
    ),
    datetime.timedelta: HardValues(
        datetime.timedelta(days=1), extreme=tuple(datetime.timedelta(*span) for span in SPANS)
    ),
}


def extreme_arguments(maker: str) -> list[tuple[Any, ...]]:
    """The first arguments that make the extreme values of the class `module:name`."""
    kinds = (kind for kind in HARD if f"{kind.__module__}:{kind.__name__}" == maker)
    return [_arguments(value) for kind in kinds for value in HARD[kind].extreme]


def _arguments(value: object) -> tuple[Any, ...]:
    match value:
        case datetime.date():
            return value.year, value.month, value.day
        case datetime.timedelta():
            return value.days, value.seconds, value.microseconds
        case Decimal():
            return (str(value),)
    return (value,)
