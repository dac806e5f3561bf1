"""Putting other code into the target's functions: marked for coverage, or a mutant."""

from __future__ import annotations
import __future__

import ast
import gc
import re
import types
from collections.abc import Iterator
from contextlib import suppress
from io import open as open_file
from os import utime
from typing import Any

from .messages import Place
from .orders import SOURCES, TREE

DECORATOR_END = re.compile(rb"\s*(@|\))")
_first_lines: dict[tuple[str, int], int] = {}
_originals: dict[tuple[str, str, int], list[tuple[Any, types.CodeType]]] = {}


def find_functions() -> None:
    """Note the target's functions, wherever decorators have put them."""
    _originals.clear()
    functions = (each for each in gc.get_objects() if type(each) is types.FunctionType)
    by_file: dict[str, list[Any]] = {}
    for function in (each for each in functions if each.__code__.co_filename in SOURCES):
        by_file.setdefault(function.__code__.co_filename, []).append(function)
    for file, own in by_file.items():
        _note_decorated(file, {each.__code__.co_firstlineno for each in own})
        for function in own:
            code = function.__code__
            _originals.setdefault((file, code.co_name, first_line(code)), []).append(
                (function, code)
            )


def first_line(code: types.CodeType) -> int:
    """That of its first decorator, also if one has compiled it again without, as typeguard does."""
    return _first_lines.get((code.co_filename, code.co_firstlineno), code.co_firstlineno)


def _note_decorated(file: str, lines: set[int]) -> None:
    """Given where its functions seem to start. Parsing every file would be slow."""
    with suppress(OSError, SyntaxError, IndexError), open_file(file, "rb") as opened:
        rows = opened.read().splitlines()
        starts = (line for line in lines if rows[line - 1].lstrip().startswith((b"def", b"async")))
        if any(DECORATOR_END.match(rows[line - 2]) for line in starts):
            for node in ast.walk(ast.parse(b"\n".join(rows))):
                for decorator in getattr(node, "decorator_list", ())[:1]:
                    _first_lines[file, node.lineno] = decorator.lineno  # type: ignore[attr-defined]


def functions_at(place: Place) -> list[tuple[Any, types.CodeType]]:
    path, name, line = place
    return _originals.get((f"{TREE}/{path}", name, line), [])


def swap(place: Place, source: str | None) -> None:
    """Give the function at `place` the body that `source` defines, or its own again."""
    for function, original in functions_at(place):
        function.__code__ = original if source is None else _compiled(source, original)
        _swap_closures(original, function.__code__)


def _swap_closures(original: types.CodeType, outer: types.CodeType) -> None:
    """Those that it made at import, as a decorator does."""
    for was in inner_code(original):
        namesakes = [code for code in inner_code(outer) if code.co_name == was.co_name]
        for closure, _ in _originals.get((was.co_filename, was.co_name, was.co_firstlineno), ()):
            if len(namesakes) == 1 and namesakes[0].co_freevars == was.co_freevars:
                closure.__code__ = namesakes[0]


def rewrite(place: Place, content: str) -> bool:
    """Replace a file, and give the function at `place` its body from there, if that can be done."""
    (path, *wanted), data = place, content.encode("latin-1")
    try:
        with open_file(f"{TREE}/{path}", "wb") as file:
            file.write(data)
        utime(file.name, (0, 0))  # or bytecode from the same second could pass for its own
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
