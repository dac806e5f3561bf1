"""Values as trees of JSON, exact enough that equal trees mean equal values.

A node is `[kind, data, *children]`. No `__eq__` or `__repr__` of the target is trusted. An object
that is met twice becomes `["let", n, node]` and `["ref", n]`, which keeps aliasing and cycles.

Where a tree cannot hold all of a value, the encoder says so: `opaque` has the objects that it could
not see into, `closures` the functions that only a call would show, and `is_cut` tells of an
iterator that did not end. Equal trees are then no agreement. Past its budget it raises `TooLarge`.
"""

from __future__ import annotations

import abc
import builtins
import contextlib
import functools
import io
import sqlite3
import sys
import types
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import Enum
from itertools import islice
from json import dumps
from os.path import isfile
from typing import Any, Union, get_args, get_origin

from ..boundary.adapters import describer_of, facts_of
from ..boundary.traffic import own_traffic
from ..messages import Node
from ..orders import MODULES
from . import names, standins
from .accidents import is_accident
from .insides import (
    MACHINERY,
    ONLY_ATTRIBUTES,
    attributes_set_on,
    is_client,
    is_made,
    is_mock,
    is_python,
    members_of,
    native_base,
    payload_of,
    state_of,
)
from .wellknown import call_that_makes, file_facts, machinery_facts

# Well within the interpreter's limit on recursion, at several frames a level.
MAX_DEPTH = 60
# The private aspect that holds what lies deeper. Its parts may have been private where they stood.
DEEPER = "values:_deeper"
# Members of a set that are alike this far are left in the order that the set has them.
ORDER_DEPTH, ORDER_WIDTH = 3, 20
PAYLOADS = (str, int, float, bytes, tuple, frozenset, list, dict, set)
FUNCTIONS = (types.FunctionType, types.MethodType, types.BuiltinFunctionType, functools.partial)
WITHOUT_IDENTITY = (tuple, frozenset, type, Enum, *PAYLOADS[:4], *FUNCTIONS)
# Kinds of node whose identity means nothing, or which are filled in later and so cannot be moved.
UNSHARED = ("name", "value", "hint", "callback", "stream")
# Every module holds it, and our own instruments are in it.
BUILTINS = vars(builtins)
UNIONS = (Union, getattr(types, "UnionType", Union))
HASHING_BY_IDENTITY = (type, abc.ABCMeta)
_ordinary: set[type] = set()
"""The classes whose instances turned out to be nothing but their attributes."""


class TooLarge(Exception):
    pass


class Encoder:
    """Encodes what a caller can observe. Values that share one encoder share their aliasing."""

    knows_libraries = True
    """Whether an object that an adapter describes is no more than that description."""

    def __init__(
        self, singletons: dict[int, str], budget: int, drain: bool = False, wording: bool = True
    ) -> None:
        self.singletons = singletons
        self.budget = budget
        self.drain = drain
        self.wording = wording
        self._seen: dict[int, tuple[Any, Node]] = {}
        self.opaque: dict[int, Any] = {}
        """The objects of which the trees show only a part, by their id."""
        self.covered: set[int] = set()
        """Those of them whose traffic is recorded."""
        self.closures: dict[int, Any] = {}
        """The functions that have no name to be known by. Only a call shows what they do."""
        self.is_plain = True
        """Whether it has met nothing but values of well-known types."""
        self.is_cut = False
        self.has_buffers = False
        """Whether it has met an array, which may share its memory with another."""
        self._postponed: list[Any] | None = None
        self._classes: set[int] = set()
        self._functions: set[int] = set()
        self._labels = 0
        self._depth = 0

    def __call__(self, value: Any) -> Node:
        kind = type(value)
        if value is None or kind is bool:  # half of all that objects hold
            self.budget -= 1
            return ["none" if value is None else "bool", value]
        self.budget -= 1 + (len(value) // 40 if kind is str or kind is bytes else 0)
        if self.budget < 0:
            raise TooLarge
        if (atom := self.atom(value)) is not None:
            return atom
        if self._depth > MAX_DEPTH:
            if self._postponed is None:
                raise TooLarge
            self._postponed.append(value)
            return ["opaque", "deeper"]
        address = id(value)  # once, as each `id` calls the audit hook
        if address in self.singletons:
            return ["name", self.singletons[address]]
        if address in self._seen:
            return self._alias(self._seen[address][1])
        node: Node = []
        if not issubclass(kind, WITHOUT_IDENTITY):
            self._seen[address] = (value, node)
        self._depth += 1
        try:
            encoded = self.compound(value)
        finally:
            self._depth -= 1
        if encoded[0] in UNSHARED:
            self._seen.pop(address, None)
            return encoded
        node += [encoded] if node else encoded
        return node

    def aspects(self, values: Mapping[str, Any]) -> dict[str, Node]:
        """A tree for each, however deep it is: what lies too deep for one starts a tree anew."""
        self._postponed = []
        trees = {name: self(value) for name, value in values.items()}
        if deeper := [self(value) for value in self._postponed]:  # which grows
            trees[DEEPER] = ["list", None, *deeper]
        self._postponed = None
        return trees

    @property
    def walked(self) -> Collection[int]:
        """The ids of the objects that the trees hold."""
        return self._seen.keys()

    def _alias(self, node: Node) -> Node:
        if not node or node[0] != "let":
            self._labels += 1
            node[:] = ["let", self._labels, node[:]] if node else ["let", self._labels]
        return ["ref", node[1]]

    def atom(self, value: Any) -> Node | None:
        kind = type(value)
        if kind is str or kind is bool:
            return [kind.__name__, value]
        if value is None:
            return ["none", None]
        if kind is int:
            return ["int", value] if value.bit_length() < 4000 else ["long", hex(value)]
        if kind is float or kind is complex:
            return [kind.__name__, repr(value)]
        return ["bytes", value.decode("latin-1")] if kind is bytes else None

    def compound(self, value: Any) -> Node:
        kind: Any = type(value)
        if type(kind) in HASHING_BY_IDENTITY and kind in _ordinary:
            self.is_plain = False
            is_named = callable(value) and names.importable_name(value)
            return self.function(value) if is_named else self.instance(value)
        if kind is list or kind is tuple:
            return [kind.__name__, None, *map(self, value)]
        if value is BUILTINS:
            return ["name", "builtins:__dict__"]
        if kind is dict:
            return ["dict", None, *(["pair", None, self(k), self(v)] for k, v in value.items())]
        if kind is set or kind is frozenset:
            return [kind.__name__, None, *map(self, sorted(value, key=self._order))]
        self.is_plain &= kind.__module__ in ("datetime", "decimal") or kind is standins.Raises
        if kind.__module__ in ("typing", "types", "collections.abc") and (
            origin := get_origin(value)
        ):
            spelt = None if origin in UNIONS else origin  # `Optional[List]` is `list | None`
            return ["hint", None, self(spelt), *map(self, get_args(value))]
        if issubclass(kind, type):
            return self.class_(value)
        if issubclass(kind, Enum) and str(value._name_).isidentifier():
            return ["name", f"{self.class_name(kind)}.{value._name_}"]
        if kind is standins.Raises:
            return self.raised(value.error)
        if self.knows_libraries and describer_of(kind) and (node := self.described(value)):
            return node
        if issubclass(kind, BaseException):
            return self.error(value)
        if issubclass(kind, FUNCTIONS) or (callable(value) and names.importable_name(value)):
            return self.function(value)
        if node := self.special(value):
            return node
        if type(kind) in HASHING_BY_IDENTITY and self.knows_libraries and _is_always_alike(kind):
            _ordinary.add(kind)
        return self.instance(value)

    def described(self, value: Any) -> Node | None:
        try:
            facts = facts_of(value)
        except Exception:  # a lazy query that cannot be run here, for one
            return self.unseen(value, type(value).__name__)
        if facts is None:
            return None
        if facts.is_handle:
            self.opaque[id(value)] = value
            self.covered.add(id(value))
        return ["machinery", facts.name, *self.fields(facts.fields.items())]

    def special(self, value: Any) -> Node | None:
        kind: Any = type(value)
        if kind is types.ModuleType:
            return ["name", f"{value.__name__}:"]
        if kind is types.CodeType and value.co_name != "<module>" and isfile(value.co_filename):
            return ["machinery", "code", self(value.co_filename), self(value.co_name)]
        if kind is types.FrameType:
            return [
                "machinery",
                "frame",
                self(value.f_globals.get("__name__")),
                self(value.f_code.co_name),
            ]
        if kind is types.TracebackType:  # any new helper adds to it
            return ["machinery", "traceback"]
        if is_mock(kind):
            return self.mock(value)
        if made := call_that_makes(value):
            name, args, keywords, mutable = made
            self.has_buffers |= name == "numpy:array"
            parts = (*map(self, args), *self.fields(keywords.items()))
            return ["call" if mutable else "value", name, *parts]
        if issubclass(kind, sqlite3.Connection):
            return self.database(value)
        if kind.__module__ == "_thread" and hasattr(value, "acquire"):
            return ["lock", [kind.__name__ == "RLock", "unlocked" not in repr(value)]]
        if issubclass(kind, io.IOBase) and kind.__module__ == "_io":
            return self.file(value)
        if not is_python(kind) and hasattr(kind, "__next__"):
            return self.iterator(value)
        if not is_python(kind) and hasattr(kind, "hexdigest") and value.digest_size:
            return ["machinery", value.name, self(value.hexdigest())]
        if self.knows_libraries and is_client(value):
            return self.unseen(value, kind.__name__)
        if kind.__module__.split(".")[0] in MACHINERY and kind not in ONLY_ATTRIBUTES:
            return self.machinery(value)
        return None

    def unseen(self, value: Any, description: str) -> Node:
        self.opaque[id(value)] = value
        return ["opaque", description]

    def machinery(self, value: Any) -> Node:
        name = type(value).__name__
        if (facts := machinery_facts(value)) is None:
            return self.unseen(value, name)
        return ["machinery", name, *map(self, facts)]

    def file(self, file: Any) -> Node:
        if (facts := file_facts(file)) is None:
            return self.unseen(file, f"a stream in mode {getattr(file, 'mode', '')}")
        return ["file", None, *self.fields(facts.items())]

    def instance(self, value: Any) -> Node:
        kind: Any = type(value)
        native = native_base(kind)
        if native is not object and native not in PAYLOADS:
            return self.reduced(value)
        payload = [] if native is object else [["field", "", self(payload_of(native, value))]]
        if native is tuple and hasattr(kind, "_fields") and is_made(kind):
            payload.append(["field", "_fields", self(kind._fields)])
        return ["object", self.class_name(kind), *payload, *self.fields(self.state(value))]

    def state(self, value: Any) -> Iterable[tuple[str, Any]]:
        """As the incumbent names it, and without what only later calls can compare."""
        state, (renamed, hidden) = state_of(value), _private_names()
        for key in _hash_like(tuple(state)):
            if type(state[key]) is int and state[key].bit_length() > 32:
                del state[key]
        if not (renamed or hidden):
            return state.items()
        kept = {renamed.get(key, key): part for key, part in state.items() if key not in hidden}
        return sorted(kept.items(), key=lambda pair: str(pair[0]))

    def reduced(self, value: Any) -> Node:
        """A type written in C, which only its own `__reduce__` can take apart."""
        try:
            parts = value.__reduce_ex__(2)
            make, args, state, items, pairs = (*parts, None, None, None)[:5]
        except Exception:
            with contextlib.suppress(Exception):
                return self.unseen(value, repr(value)[:1000])
            return self.unseen(value, type(value).__name__)
        if isinstance(parts, str):
            return ["name", f"{getattr(value, '__module__', type(value).__module__)}:{parts}"]
        return [
            "reduced",
            None,
            *map(self, (make, args, state, [*(items or ())], [*(pairs or ())])),
        ]

    def fields(self, pairs: Iterable[tuple[str, Any]]) -> list[Node]:
        encode = self.__call__  # which is quicker than calling the object
        return [["field", str(name), encode(value)] for name, value in pairs]

    def class_(self, kind: type) -> Node:
        """One that a call has made cannot be found by its name, so it is what it holds."""
        name = self.class_name(kind)
        if not is_made(kind) or id(kind) in self._classes:
            return ["name", name]
        self._classes.add(id(kind))
        members = {"__name__": kind.__name__, "__bases__": kind.__bases__, **dict(members_of(kind))}
        return ["object", "builtins:type", *self.fields(members.items())]

    def class_name(self, kind: type) -> str:
        return names.steady_name(kind.__module__, kind.__qualname__)

    def raised(self, error: BaseException) -> Node:
        return ["raise", None, self.error(error)]

    def error(self, error: BaseException) -> Node:
        name = self.class_name(type(error))
        if not self.wording and is_accident(error):
            return ["error", name]
        try:
            message = str(error)
        except Exception:
            message = "(str() fails)"
        state = dict(self.state(error))
        if error.args != (message,):
            state["args"] = error.args
        if error.__cause__ is not None:
            state["__cause__"] = error.__cause__
        if isinstance(error, OSError) and error.filename is not None:
            state["filename"] = error.filename
        return ["error", name, self(message), *self.fields(state.items())]

    def function(self, function: Any) -> Node:
        if getattr(function, "__module__", None) == standins.__name__:
            return ["opaque", function.__qualname__, *self.fields(attributes_set_on(function))]
        name = names.importable_name(function)
        module, _, qualname = (name or "").partition(":")
        steady = names.steady_name(module, qualname)
        if name and (steady in names.shared or name in names.shared or module not in MODULES):
            return ["name", steady]
        # A partial and a lambda are alike to a caller. Calling them tells them apart.
        wraps = getattr(function, "__name__", None) if hasattr(function, "__wrapped__") else None
        owner = getattr(function, "__self__", None)
        if owner is not None:
            return ["callable", function.__name__, self(owner)]
        self.closures[id(function)] = function
        if id(function) in self._functions:  # its attributes may lead back to it
            return ["callable", wraps]
        self._functions.add(id(function))
        attributes = self.fields(attributes_set_on(function))
        self._functions.remove(id(function))
        return ["callable", wraps, *attributes]

    def mock(self, value: Any) -> Node:
        assigned = {k: v for k, v in vars(value).items() if k[0] != "_" and k != "method_calls"}
        calls = [tuple(call) for call in value.mock_calls]
        return ["mock", value._extract_mock_name(), self(calls), *self.fields(assigned.items())]

    def database(self, connection: sqlite3.Connection) -> Node:
        try:
            with own_traffic():
                script = list(islice(connection.iterdump(), self.budget // 4))
        except (sqlite3.Error, TypeError, KeyError):
            return self.unseen(connection, "a database that cannot be read")
        if script[-1:] != ["COMMIT;"]:
            raise TooLarge
        by_name = connection.row_factory is not None
        return ["database", ["\n".join(script), by_name, connection.in_transaction]]

    def iterator(self, value: Iterator[Any]) -> Node:
        ours = getattr(value, "gi_code", None) is standins.stream.__code__
        if ours:  # what was taken from it is in CALLS
            return ["opaque", "generator"]
        if not self.drain:
            return self.unseen(value, "an iterator")
        events = standins.drive(value)
        self.is_cut |= standins.is_cut(events)
        return ["iterator", None, self(events)]

    def _order(self, member: Any, depth: int = ORDER_DEPTH) -> str:
        """Puts the members of a set in order. It stops short, as a member may hold the set."""
        if (atom := Encoder.atom(self, member)) is not None:
            return dumps(atom)
        kind, parts = type(member), []
        if issubclass(kind, (type, *FUNCTIONS)):
            return f"{getattr(member, '__qualname__', '')} {getattr(member, '__module__', '')}"
        if depth and issubclass(kind, (tuple, list, set, frozenset)):
            parts = [self._order(each, depth - 1) for each in islice(member, ORDER_WIDTH)]
        elif depth:
            made = call_that_makes(member)
            inner = made[1] if made else [part for _, part in self.state(member)]
            parts = [self._order(each, depth - 1) for each in inner[:ORDER_WIDTH]]
        return f"{kind.__name__}{sorted(parts) if issubclass(kind, (set, frozenset)) else parts}"


def _is_always_alike(kind: type) -> bool:
    """Whether its instances are all encoded in one way, unlike some of Python's and NumPy's."""
    file = str(getattr(sys.modules.get(kind.__module__), "__file__", ""))
    is_librarys = "-packages/" in file and not kind.__module__.startswith(("numpy", "pandas"))
    return (kind.__module__ in MODULES or is_librarys) and not describer_of(kind)


@functools.lru_cache(maxsize=1024)
def _hash_like(keys: tuple[Any, ...]) -> list[Any]:
    """A cached hash turns on addresses, and what it is for shows in later lookups."""
    return [key for key in keys if str(key).startswith("_") and "hash" in key]


def _private_names() -> tuple[dict[str, str], list[str]]:
    return names.renaming["renamed"], names.renaming["hidden"]
