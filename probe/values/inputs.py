"""Encoding arguments so that they can be made again in another process.

Where that cannot be, a stand-in takes their place. What a callback returns and what a generator
yields is not known yet, so their nodes are filled in as the test goes on: see `taps`.
"""

from __future__ import annotations

import copy
import functools
import inspect
import os
import pathlib
import re
import sqlite3
import sys
import types
import unittest.mock
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from ..boundary.adapters import describer_of, facts_of
from ..messages import Node
from ..orders import MODULES, ORDERS, SOURCES, TREE
from . import names, standins
from .encoding import Encoder
from .insides import state_of
from .wellknown import file_facts

# A recorded input is written into every script, and into a test for people to read.
MAX_FILES = 20
MAX_FILE_BYTES = 20_000
MAX_ITEMS = 200
COPYABLE_ITERATORS = ("_iterator", "_keyiterator", "_valueiterator", "_itemiterator")
PLAIN_CLASS = {"__module__", "__doc__", "__dict__", "__weakref__", "__init__", "__annotations__"}
PLAIN_CLASS |= {"__firstlineno__", "__static_attributes__", "__annotate_func__"}
MOCK_KINDS = ("AsyncMock", "MagicMock", "Mock")
# A method of one of these, such as a pattern's `match`, computes. It is no caller's callback.
UNCHANGING = (re.Pattern, str, bytes, tuple, frozenset)


class Uncopyable(Exception):
    pass


class InputEncoder(Encoder):
    def __init__(self, singletons: dict[int, str], budget: int) -> None:
        super().__init__(singletons, budget)
        self.taps: list[tuple[Any, Node]] = []
        """A code object or a frame, and the node that is to get its answers."""

    def __call__(self, value: Any) -> Node:
        node = super().__call__(value)
        if node and node[0] in ("opaque", "machinery"):
            raise Uncopyable
        return node

    def atom(self, value: Any) -> Node | None:
        is_path = type(value) is str or issubclass(type(value), pathlib.Path)
        if is_path and str(value).startswith(ORDERS["scratch"]) and "\n" not in str(value):
            return _place(pathlib.Path(value), type(value) is str)
        if is_path and self._works_in_a_test_folder and os.path.isfile(value):
            return _place(pathlib.Path(value).absolute(), type(value) is str)
        return super().atom(value)

    @functools.cached_property
    def _works_in_a_test_folder(self) -> bool:
        return os.readlink("/proc/self/cwd").startswith(f"{ORDERS['scratch']}/tmp/")

    def class_name(self, kind: type) -> str:
        name = names.importable_name(kind)
        if name is None:
            raise Uncopyable
        return name

    def state(self, value: Any) -> Iterable[tuple[str, Any]]:
        return state_of(value).items()

    def described(self, value: Any) -> Node | None:
        """A model instance is made again from its fields. A handle exists only in its test."""
        kind: type = type(value)
        state = names.attributes(value)
        is_loose_part = describer_of(kind).__name__ == "django_part" and facts_of(value) is None
        if is_loose_part or issubclass(kind, BaseException):  # such as a form's field
            return None
        if "_sa_instance_state" in state:
            columns = state["_sa_instance_state"].mapper.column_attrs.keys()
        elif hasattr(kind, "_meta") and "_state" in state:
            columns = [field.attname for field in kind._meta.concrete_fields]
        else:
            raise Uncopyable
        fields = ((name, state[name]) for name in columns if name in state)
        return ["call", self.class_name(kind), *self.fields(fields)]

    def special(self, value: Any) -> Node | None:
        if type(value) is sqlite3.Row:
            return ["standin", ["row"], self(dict(value))]
        return super().special(value)

    def file(self, file: Any) -> Node:
        facts = file_facts(file)
        if not facts or facts["closed"] or facts["position"]:
            raise Uncopyable
        path = pathlib.Path(facts["name"])
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Uncopyable
        how = ["opened", path.name, facts["mode"], getattr(file, "encoding", None)]
        return ["standin", how, self(path.read_bytes())]

    def error(self, error: BaseException) -> Node:
        return ["call", self.class_name(type(error)), *map(self, error.args)]

    def raised(self, error: BaseException) -> Node:
        return ["raise", None, self.error(error)]

    def function(self, function: Any) -> Node:
        if isinstance(function, functools.partial):
            parts = (self(function.func), *map(self, function.args))
            return ["call", "functools:partial", *parts, *self.fields(function.keywords.items())]
        code = getattr(function, "__code__", None)
        name = names.importable_name(function)
        if name and not (code and _is_test_file(code.co_filename)):
            return ["name", name]
        is_ours = isinstance(function, types.MethodType) and code and code.co_filename in SOURCES
        if is_ours or type(getattr(function, "__self__", None)) in UNCHANGING:
            bound = (self(function.__self__), self(function.__name__))
            return ["value", "builtins:getattr", *bound]
        if code and code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR):
            raise Uncopyable
        awaited = inspect.iscoroutinefunction(function)
        return self._tapped(code, ["callback", [getattr(function, "__name__", "f"), awaited]])

    def iterator(self, value: Iterator[Any]) -> Node:
        if isinstance(value, types.GeneratorType):
            return self._tapped(value.gi_frame, ["stream", False])
        if type(value).__name__.endswith(COPYABLE_ITERATORS):
            return ["stream", False, *map(self, islice(copy.copy(value), MAX_ITEMS))]
        raise Uncopyable

    def mock(self, value: Any) -> Node:
        kind = next(
            (name for name in MOCK_KINDS if issubclass(type(value), getattr(unittest.mock, name))),
            "MagicMock",
        )
        state = vars(value)
        settings = {k: v for k, v in state.items() if k[0] != "_" and k != "method_calls"}
        settings.update((k, v) for k, v in value._mock_children.items() if k[0] != "_")
        if state.get("_mock_return_value", unittest.mock.DEFAULT) is not unittest.mock.DEFAULT:
            settings["return_value"] = state["_mock_return_value"]
        if state.get("_mock_side_effect") is not None:
            settings["side_effect"] = state["_mock_side_effect"]
        if value._spec_class:
            settings["spec"] = value._spec_class
        return ["mock", kind, *self.fields(settings.items())]

    def instance(self, value: Any) -> Node:
        kind = type(value)
        if kind is object:
            return ["call", "builtins:object"]
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return ["value", self.class_name(kind), *self.fields(zip(kind._fields, value))]
        if "__reduce__" in vars(kind) and not names.importable_name(kind):
            return self.reduced(value)  # a lazy translation, for one
        if _is_fake(kind):
            members = {name: getattr(value, name) for name in vars(kind) if name[:2] != "__"}
            return ["stub", kind.__name__, *self.fields({**members, **state_of(value)}.items())]
        return super().instance(value)

    def _tapped(self, source: Any, node: Node) -> Node:
        if source is not None:
            self.taps.append((source, node))
        return node


def constructor_of(name: str) -> list[tuple[str, bool]]:
    """Each parameter that a class takes, and whether it is required."""
    try:
        parameters = standins.signature_of(names.resolve(name)).parameters.values()
    except (TypeError, ValueError):
        return []
    named = (p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
    return [(p.name, p.default is p.empty) for p in named]


def _is_test_file(file: str) -> bool:
    return file.startswith(TREE) and file not in SOURCES


def _is_fake(kind: type) -> bool:
    """A plain class that a test wrote to stand in for a collaborator."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    plain = kind.__bases__ == (object,) and all(
        n[:2] != "__" or n in PLAIN_CLASS for n in vars(kind)
    )
    properties = any(isinstance(member, property) for member in vars(kind).values())
    return plain and not properties and kind.__module__ not in MODULES and _is_test_file(file)


def _place(path: pathlib.Path, as_text: bool) -> Node:
    """A path in the test's folders, with the files that are there now."""
    found = [path] if os.path.exists(path) else []
    found += islice(path.rglob("*"), MAX_FILES + 1) if os.path.isdir(path) else ()
    if len(found) > MAX_FILES or any(os.path.getsize(file) > MAX_FILE_BYTES for file in found):
        raise Uncopyable
    files = [["field", str(file.relative_to(path)), _content(file)] for file in sorted(found)]
    is_own_folder = path.parent.name.startswith("pytest-")
    return ["place", ["folder" if is_own_folder else path.name, as_text], *files]


def _content(file: pathlib.Path) -> Node:
    return ["bytes", file.read_bytes().decode("latin-1")] if file.is_file() else ["none", None]
