"""What marked code reports as it runs. crucible/change/marks.py writes the calls."""

from __future__ import annotations

import builtins
import re
import sys
from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta
from inspect import getattr_static
from itertools import islice
from typing import Any
from zlib import crc32

from ..messages import Replayed
from ..orders import MODULES, ORDERS

# For each replay. A loop would otherwise send thousands.
MAX_OPERANDS = 40
MAX_PARTS, MAX_PART_BYTES = 200, 1000
ATOMS = (str, int, float, bool, bytes, type(None))
COLLECTIONS = (tuple, list, set, frozenset, dict)
ORDERED = (int, float, bool, str, date, datetime, timedelta)
DISTANCES = 12  # in binary digits
MISSING = object()
ADDRESS = " at 0x"


class Overrun(BaseException):
    """The call used up its steps or its time. Not an Exception, so that nothing handles it."""


class Marks:
    def __init__(self) -> None:
        self.hits: dict[int, int] = {}
        self.handles: dict[int, Any] = {}
        """The inputs whose insides cannot be observed, by their id."""
        self.handles_used = 0
        self.reset(sys.maxsize)

    def reset(self, steps: int, supposed: tuple[str, str, Any] | None = None) -> None:
        self.steps = steps
        self.supposed = supposed
        self._is_free: dict[str, bool] = {}
        self.gave: dict[tuple[str, str], None] = {}
        self.hits = {}
        self.last = -1
        self.margins: set[int] = set()
        self.operands: dict[tuple[Any, Any], None] = {}
        self.patterns: set[str] = set()
        self.flowing: dict[Any, None] = {}
        self.sides: dict[int, int] = {}
        self._left: Any = None
        self._before: dict[int, Any] = {}
        self._ranks: dict[int, list[tuple[Any, Any]]] = {}
        self._just_used: list[Any] = []
        """The handles that were operands since the last mark."""

    def report(self) -> Replayed:
        """What steers the search."""
        return {
            "margins": [*self.margins],
            "operands": [*self.operands],
            "patterns": sorted(each for each in self.patterns if ADDRESS not in each),
            "flowing": [*self.flowing],
            "sides": [*self.sides.items()],
            "given": [*self.gave],
        }

    def hit(self, mark: int) -> None:
        self.hits[mark] = self.hits.get(mark, 0) + 1
        self.last = mark
        if self._just_used:
            self._just_used = []
        self.steps -= 1
        if self.steps < 0:
            raise Overrun

    def caught(self, mark: int, kind: Any, others: tuple[str, ...]) -> None:
        """In a handler: whether this is an error that the other version does not handle."""
        error = sys.exc_info()[1]
        if isinstance(error, kind) and not any(c.__name__ in others for c in type(error).__mro__):
            self.hit(mark)

    def test(self, mark: int, value: Any) -> bool:
        if value:
            self.hit(mark)
            return True
        self.hit(mark + 1)
        return False

    def left(self, value: Any) -> Any:
        self._left = value
        return value

    def right(self, mark: int, value: Any) -> Any:
        left = self._left
        if type(left) in (int, float) and type(value) in (int, float):
            # How close a comparison came, so that the search keeps inputs at the boundary.
            near = (left > value) + (left >= value) + (left > value + 1) + (left >= value - 1)
            self.margins.add(mark * 5 + near)
        if len(self.operands) < MAX_OPERANDS and _is_small(left):
            members = value if type(value) in COLLECTIONS else (value,)
            for member in filter(_is_small, islice(members, 12)):
                self.operands[left, member] = None
        return value

    def edge(self, mark: int, value: Any) -> Any:
        """Passes the mark if both sides of a comparison are equal, or we cannot ask them."""
        left = self._left
        if not all(type(each) in ORDERED for each in (left, value)):
            self.hit(mark)
        elif type(left) is type(value) is int and left != value:
            # So that the search keeps each input that comes nearer.
            distance = min(abs(left - value).bit_length(), DISTANCES - 1)
            self.margins.add(-((2 * mark + (left < value)) * DISTANCES + distance))
        elif left == value:
            self.hit(mark)
        return value

    def before(self, mark: int, operand: Any) -> Any:
        self._before[mark] = operand
        return operand

    def after(self, mark: int, result: Any) -> Any:
        """Passes the mark if an operation has altered what it was given, or we cannot tell."""
        operand = self._before.pop(mark, MISSING)
        if type(operand) not in ATOMS or not _is_equal(operand, result):
            self.hit(mark)
        return result

    def ranking(self, mark: int, key: Any) -> Any:
        """The same key, which notes the rank of each item."""
        ranks = self._ranks[mark] = []

        def noting(item: Any) -> Any:
            ranks.append((rank := item if key is None else key(item), item))
            return rank

        return noting

    def ranked(self, mark: int, takes_one: bool, result: Any) -> Any:
        """Passes the mark if other items ranked equally, or we cannot tell."""
        ranks, tied = self._ranks.pop(mark, ()), dict[str, list[Any]]()
        for rank, item in ranks:
            if not (type(rank) in ORDERED or _is_plain(rank)):
                self.hit(mark)
                return result
            tied.setdefault(repr(rank), []).append(item)
        for first, *others in tied.values():
            matters = not takes_one or any(each is result for each in (first, *others))
            if matters and not all(_is_alike(first, each) for each in others):
                self.hit(mark)
        return result

    def zero(self, mark: int, value: Any) -> Any:
        """Passes the mark unless it is None, or a number other than 0."""
        if value is not None and not (type(value) in (int, float) and value):
            self.hit(mark)
        return value

    def pattern(self, value: Any) -> Any:
        if type(value) is re.Pattern and type(value.pattern) is str:
            verbose = value.flags & re.VERBOSE and not value.pattern.startswith("(?x")
            self.patterns.add(f"(?x){value.pattern}" if verbose else value.pattern)
        elif type(value) is str:
            self.patterns.add(value)
        return value

    def operand(self, value: Any) -> Any:
        """What a pattern or a changed operation is given."""
        if len(self.flowing) < MAX_OPERANDS and _is_small(value):
            self.flowing[value] = None
        elif self.handles and id(value) in self.handles:
            self.handles_used += 1
            self._just_used.append(value)
        return value

    def holder(self, source: str, holder: Any) -> Any:
        """Only the target's objects are given other values. A date's fields have their ranges."""
        if self.supposed:
            kinds = type(holder).__mro__
            self._is_free[source] = type in kinds or any(k.__module__ in MODULES for k in kinds)
        return holder

    def given(self, source: str, value: Any) -> Any:
        """What an attribute or a function of the target's gives, or is supposed to."""
        if not self.supposed:
            return value
        wanted, real, other = self.supposed
        if not (wanted in (source, "") and self._is_free.get(source, True) and _is_plain(value)):
            return value
        if wanted:
            return other if repr(value) == real else value
        text = repr(value)
        if len(self.gave) < MAX_OPERANDS and _is_portable(text):
            self.gave[source, text] = None
        return value

    def excuse(self, operands: Iterable[Any]) -> None:
        """A traced operation was given these, so this use of a handle is not out of sight."""
        for operand in operands:
            if self._just_used and any(each is operand for each in self._just_used):
                self._just_used.pop([each is operand for each in self._just_used].index(True))
                self.handles_used -= 1

    def rival(self, mark: int, value: Any, variable: Any, steps: Iterable[tuple[bool, str]]) -> Any:
        """Passes the mark if what the other version reads here is something else."""
        try:
            other = variable()
            for is_key, name in steps:
                other = dict.__getitem__(other, name) if is_key else _plain_attribute(other, name)
        except NameError:
            return value
        except (LookupError, TypeError, AttributeError):
            other = MISSING
        if not _is_alike(value, other):
            self.hit(mark)
        return value

    def side(self, mark: int, value: Any) -> Any:
        """What one side of a swap gave."""
        self.sides[mark] = crc32(_outline(value).encode(errors="replace"), self.sides.get(mark, 0))
        return value


class LockCoverage:
    """The marks that were passed with a lock held, and those that were passed without."""

    def __init__(self, hits: Mapping[int, int]) -> None:
        self.locked: set[int] = set()
        self.unlocked: set[int] = set()
        self.held, self.hits = 0, dict(hits)

    def note(self, action: str, hits: Mapping[int, int] | None = None) -> None:
        """`hits` are the counts at that moment, if it is not the present one."""
        now = dict(MARKS.hits if hits is None else hits)
        passed = (mark for mark, count in now.items() if count != self.hits.get(mark))
        (self.locked if self.held else self.unlocked).update(passed)
        self.held += 1 if action == "takes" else -1
        self.hits = now


def _plain_attribute(holder: Any, name: str) -> Any:
    """Without running anyone's code. An ORM keeps loaded fields in the object's dictionary."""
    found = getattr_static(holder, name)
    if type(found).__name__ in ("member_descriptor", "_tuplegetter"):
        return found.__get__(holder)
    has_getter = hasattr(type(found), "__get__")
    return object.__getattribute__(holder, "__dict__")[name] if has_getter else found


def _is_equal(one: Any, other: Any) -> bool:
    return type(one) is type(other) and bool(one == other)


def _is_alike(one: Any, other: Any) -> bool:
    return one is other or (type(one) in ATOMS and _is_equal(one, other))


def _outline(value: Any) -> str:
    """Enough to steer a search, and without running any of the target's code."""
    kind = type(value)
    if kind in COLLECTIONS:
        first = (each for each in islice(value, 4) if type(each) in ATOMS)
        return f"{len(value)}{[*map(_outline, first)]}"
    if kind is int:
        return hex(value)
    return repr(value) if kind in ATOMS or kind is re.Match else kind.__name__


def _is_plain(value: Any) -> bool:
    """Whether it is a literal of a modest size."""
    parts = [value]
    for part in parts:
        if type(part) in (list, tuple, dict) and len(parts) + len(part) < MAX_PARTS:
            parts += (*part, *part.values()) if type(part) is dict else part
        elif type(part) not in ATOMS or sys.getsizeof(part) > MAX_PART_BYTES:
            return False
    return True


def _is_portable(text: str) -> bool:
    """An address or a scratch path means something in this process alone, and so is no input."""
    return ADDRESS not in text and ORDERS["scratch"] not in text


def _is_small(value: Any) -> bool:
    kind = type(value)
    return (kind is str and len(value) < 200 and _is_portable(value)) or (
        kind in (int, float) and abs(value) < 1e300
    )


MARKS = Marks()
# The target may be Ouroboros, and import a probe of its own after this one.
vars(builtins).setdefault("__marks__", MARKS)
