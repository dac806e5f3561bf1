"""Making a call's real arguments many times larger, and otherwise as they were.

A collection grows by copies of its own items. In each copy, numbers and words are shifted in the
same way everywhere, so items stay distinct and keys still find what they found. Not all code takes
such input, so there are three styles, each of which changes less than the one before.
"""

from __future__ import annotations

import copy
import copyreg
import datetime
import decimal
import enum
import re
import types
from collections import deque
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from ..messages import Style
from ..orders import MODULES

# More than most numbers in a test, so that copies neither meet nor fall out of order.
STRIDE = 1009
MAX_DEPTH, MAX_STREAMED = 4, 1000
WORD = re.compile(r"[^\W\d]\w*")
GROWING = (list, set, dict, deque)


class Grower:
    def __init__(self, copies: int, style: Style, literals: Collection[str]) -> None:
        """`literals` are texts that the code looks for, which a record's field therefore keeps."""
        self.copies, self.style, self.literals = copies, style, literals
        self.items = 0
        """How many there are in all that has been grown."""
        self._seen: dict[int, Any] = {}

    def collections(self, value: Any, depth: int = 0) -> Any:
        """The value with its outermost collections grown, in place where they can be."""
        if id(value) in self._seen or depth > MAX_DEPTH:
            return value
        self._seen[id(value)] = value
        if isinstance(value, types.GeneratorType):
            return iter(self._grown(list(islice(value, MAX_STREAMED)), depth))
        if type(value) is frozenset or (type(value) is tuple and _is_a_series(value)):
            return type(value)(self._grown(list(value), depth))
        if isinstance(value, dict) and not self._is_a_record(value):
            pairs = self._grown(list(value.items()), depth)
            value.update((key, part) for key, part in pairs[len(value) :])
        elif isinstance(value, dict):
            value.update((key, self.collections(part, depth + 1)) for key, part in [*value.items()])
        elif isinstance(value, (list, deque)):
            value.extend(self._grown(list(value), depth)[len(value) :])
        elif isinstance(value, set):
            value.update(self._grown(list(value), depth))
        else:
            for name, part in _fields(value).items():
                object.__setattr__(value, name, self.collections(part, depth + 1))
        return value

    def text(self, text: str) -> str:
        self.items += self.copies * len(text)
        separator = next((each for each in ("\n", ",", " ") if each in text.strip()), "")
        if self.style == "plain" or not separator:
            return text * self.copies

        def shifted(number: int) -> str:
            return WORD.sub(
                lambda word: str(self._field(word[0], number, 0)), text.strip(separator)
            )

        return separator.join(map(shifted, range(self.copies)))

    def shifted(self, value: Any, number: int, depth: int = 0) -> Any:
        """The value as it is in the copy with this number."""
        kind = type(value)
        if not number or self.style == "plain" or depth > MAX_DEPTH:
            return value
        if kind in (int, float, decimal.Decimal):
            return value + number * STRIDE
        if kind in (str, bytes):
            return value + (str(number) if kind is str else b"%d" % number)
        if kind in (datetime.date, datetime.datetime):
            return value + datetime.timedelta(days=number)
        if kind is dict:
            return {key: self._field(part, number, depth) for key, part in value.items()}
        if kind in (list, set, frozenset):
            return kind(self.shifted(part, number, depth + 1) for part in value)
        if isinstance(value, tuple):
            parts = (self._field(part, number, depth) for part in value)
            return getattr(kind, "_make", tuple)(parts)
        if fields := _fields(value):
            value = copy.copy(value)
            for name, part in fields.items():
                object.__setattr__(value, name, self._field(part, number, depth))
        return value

    def _field(self, value: Any, number: int, depth: int) -> Any:
        is_looked_for = type(value) is str and value in self.literals
        return value if is_looked_for else self.shifted(value, number, depth + 1)

    def _grown(self, items: list[Any], depth: int) -> list[Any]:
        grown = [self.shifted(item, number) for number in range(self.copies) for item in items]
        self.items += len(grown)
        if self.style == "nested" and items:
            # Of one item only, so that the whole still grows in proportion.
            for part in items[0] if type(items[0]) is tuple else items[:1]:
                if isinstance(part, GROWING) or _fields(part):
                    self.collections(part, depth + 1)
        return grown

    def _is_a_record(self, mapping: dict[Any, Any]) -> bool:
        """Its keys are names that the code knows, so more of them would mean nothing."""
        return any(type(key) is str and key in self.literals for key in mapping)


def _is_a_series(values: tuple[Any, ...]) -> bool:
    """A short or mixed tuple is a record."""
    return len(values) > 2 and len(set(map(type, values))) == 1


def _fields(value: Any) -> dict[str, Any]:
    """Of an object of the target's, or a stand-in for one. A library's own is left as it is."""
    kind = type(value)
    is_ours = kind.__module__ in MODULES or kind.__module__.endswith(".standins")
    if isinstance(value, (type, enum.Enum, Iterator)) or not (
        is_ours or kind is types.SimpleNamespace
    ):
        return {}
    slots = (name for name in vars(copyreg)["_slotnames"](kind) if hasattr(value, name))
    return {**getattr(value, "__dict__", {}), **{name: getattr(value, name) for name in slots}}
