"""Putting other code into the target's functions: marked for coverage, or a mutant."""

from __future__ import annotations
import __future__

import builtins
import gc
import re
import sys
import types
from collections.abc import Iterator
from io import open as open_file
from itertools import islice
from typing import Any

from .orders import SOURCES, TREE

MAX_OPERANDS = 40
ATOMS = (str, int, float)


class Overrun(BaseException):
    """The call used up its steps or its time. Not an Exception, so that nothing handles it."""


class Marks:
    """What marked code reports. crucible/marking.py writes the calls."""

    def __init__(self) -> None:
        self.hits: dict[int, int] = {}
        self.reset(sys.maxsize)

    def reset(self, steps: int) -> None:
        self.steps = steps
        self.hits = {}
        self.last = -1
        self.margins: set[int] = set()
        self.operands: dict[tuple[Any, Any], None] = {}
        self.patterns: set[str] = set()
        self.texts: dict[str, None] = {}
        self._left: Any = None

    def hit(self, mark: int) -> None:
        self.hits[mark] = self.hits.get(mark, 0) + 1
        self.last = mark
        self.steps -= 1
        if self.steps < 0:
            raise Overrun

    def caught(self, mark: int, kind: Any, others: tuple[str, ...]) -> None:
        """In a handler: whether this is an error that the other version does not handle."""
        error = sys.exc_info()[1]
        if isinstance(error, kind) and not any(c.__name__ in others for c in type(error).__mro__):
            self.hit(mark)

    def test(self, mark: int, value: Any) -> bool:
        truth = bool(value)
        self.hit(mark if truth else mark + 1)
        return truth

    def left(self, value: Any) -> Any:
        self._left = value
        return value

    def right(self, mark: int, value: Any) -> Any:
        left = self._left
        if type(left) in (int, float) and type(value) in (int, float):
            # How close a comparison came, so that the search keeps inputs at the boundary.
            near = (left > value) + (left >= value) + (left > value + 1) + (left >= value - 1)
            self.margins.add(mark * 5 + near)
        if _is_small(left) and len(self.operands) < MAX_OPERANDS:
            members = value if type(value) in (tuple, list, set, frozenset, dict) else (value,)
            for member in filter(_is_small, islice(members, 12)):
                self.operands[left, member] = None
        return value

    def pattern(self, value: Any) -> Any:
        if type(value) is re.Pattern and type(value.pattern) is str:
            verbose = value.flags & re.VERBOSE and not value.pattern.startswith("(?x")
            self.patterns.add("(?x)" * bool(verbose) + value.pattern)
        elif type(value) is str:
            self.patterns.add(value)
        return value

    def searched(self, value: Any) -> Any:
        """The text that a pattern is tried on."""
        if type(value) is str and _is_small(value) and len(self.texts) < MAX_OPERANDS:
            self.texts[value] = None
        return value


def _is_small(value: Any) -> bool:
    kind = type(value)
    return (kind is str and len(value) < 200) or (kind in (int, float) and abs(value) < 1e300)


MARKS = Marks()
vars(builtins)["__marks__"] = MARKS
_originals: dict[tuple[str, str, int], list[tuple[Any, types.CodeType]]] = {}


def find_functions() -> None:
    """Note the target's functions, wherever decorators have put them."""
    _originals.clear()
    for value in gc.get_objects():
        if type(value) is types.FunctionType and value.__code__.co_filename in SOURCES:
            code = value.__code__
            place = (code.co_filename, code.co_name, code.co_firstlineno)
            _originals.setdefault(place, []).append((value, code))


def functions_at(place: list[Any]) -> list[tuple[Any, types.CodeType]]:
    path, name, line = place
    return _originals.get((f"{TREE}/{path}", name, line), [])


def swap(place: list[Any], source: str | None) -> None:
    """Give the function at `place` the body that `source` defines, or its own again."""
    for function, original in functions_at(place):
        function.__code__ = original if source is None else _compiled(source, original)


def rewrite(place: list[Any], content: str) -> bool:
    """Replace a file, and give the function at `place` its body from there, if that can be done."""
    (path, *wanted), data = place, content.encode("latin-1")
    try:
        with open_file(f"{TREE}/{path}", "wb") as file:
            file.write(data)
        module = compile(data, file.name, "exec", dont_inherit=True)
        (code,) = (c for c in inner_code(module) if [c.co_name, c.co_firstlineno] == wanted)
        for function, _ in functions_at(place):
            function.__code__ = code
    except Exception:
        return False
    return bool(functions_at(place))


def inner_code(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from inner_code(constant)


def _compiled(source: str, original: types.CodeType) -> types.CodeType:
    flags = original.co_flags & __future__.annotations.compiler_flag
    module = compile(source, original.co_filename, "exec", flags, dont_inherit=True)
    code = next(code for code in inner_code(module) if code.co_name == original.co_name)
    return code.replace(co_firstlineno=original.co_firstlineno)
