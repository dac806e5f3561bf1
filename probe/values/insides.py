"""Where an object keeps its state. Results and module variables are both read through this."""

from __future__ import annotations

import functools
import logging
import sys
import types
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..orders import MODULES, SOURCES
from . import names
from .roles import is_foreign

HEAP_TYPE = 1 << 9
# Their insides are the interpreter's machinery, not the caller's data.
MACHINERY = {"asyncio", "_asyncio", "threading", "_thread", "socket", "selectors", "concurrent"}
MACHINERY |= {"_pytest", "logging", "weakref", "multiprocessing", "subprocess"}
# Although they come from there, these hold nothing but settings.
ONLY_ATTRIBUTES = (
    logging.Formatter,
    logging.Filter,
    logging.PercentStyle,
    logging.StrFormatStyle,
    logging.StringTemplateStyle,
)
# An object of a library that holds one of these talks to something outside it.
PLUMBING = {"_thread", "threading", "socket", "ssl", "asyncio", "_asyncio", "queue", "concurrent"}
# A client's pool of connections is some steps away from it.
MOST_LOOKED_AT = 300
# The interpreter sets these in every class, or they only repeat its source.
INCIDENTAL = ("__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "_abc_impl")
_clients: dict[int, tuple[bool, type]] = {}


def state_of(value: Any) -> dict[str, Any]:
    """Attributes and slots, by name: the order in which they were first set is not behaviour."""
    state = dict(names.attributes(value))
    kind: Any = type(value)
    for name, slot in slots_of(kind):
        try:
            state[name] = slot.__get__(value)
        except AttributeError:
            continue
    return {name: state[name] for name in _in_order(tuple(state))}


@functools.lru_cache(maxsize=1024)
def _in_order(keys: tuple[Any, ...]) -> list[Any]:
    return sorted(keys, key=str)


def attributes_set_on(function: Any) -> list[tuple[str, Any]]:
    """Such as the route that a decorator notes on a view."""
    own = vars(function) if type(function) is types.FunctionType else {}
    return [(name, own[name]) for name in sorted(own) if not name.startswith("_")]


def is_made(kind: type) -> bool:
    """Whether the project made this class as it ran."""
    is_projects = kind.__module__ in MODULES or kind.__module__ in ("types", "abc")
    return is_projects and is_python(kind) and names.importable_name(kind) is None


def members_of(kind: type) -> Iterator[tuple[str, Any]]:
    """Its data and the project's methods. Those that a library generates follow from the data."""
    for name, member in vars(kind).items():
        inner: Any = member.fget if type(member) is property else member
        inner = inner.__func__ if type(inner) in (classmethod, staticmethod) else inner
        if type(inner) is types.FunctionType:
            if inner.__code__.co_filename in SOURCES and not name.startswith("__annotate"):
                yield name, inner
        elif name not in INCIDENTAL and not hasattr(type(member), "__set__"):
            yield name, member


def is_client(value: Any) -> bool:
    """Whether it is a foreign library's way to the outside, such as a connection to Redis.

    Its insides are pools, locks and caches, so it is judged by what the code does with it.
    """
    kind = type(value)
    if id(kind) not in _clients:
        file = str(getattr(sys.modules.get(kind.__module__), "__file__", ""))
        is_librarys = "-packages/" in file and is_foreign(value)
        held = islice(_reachable(value), MOST_LOOKED_AT) if is_librarys else ()
        packages = {str(type(each).__module__).partition(".")[0] for each in held}
        _clients[id(kind)] = not packages.isdisjoint(PLUMBING), kind
    return _clients[id(kind)][0]


def _reachable(root: Any) -> Iterator[Any]:
    """The nearest objects first."""
    pending, seen = [root], set()
    for value in pending:
        kind = type(value)
        is_plain = value is None or kind in (str, bytes, int, float, bool)
        is_shared = issubclass(kind, (type, types.ModuleType)) or kind.__module__ == "logging"
        if not (is_plain or is_shared or id(value) in seen):
            seen.add(id(value))
            yield value
            if kind in (list, tuple, dict):
                pending += islice(value.values() if kind is dict else value, 5)
            else:
                pending += state_of(value).values()


@functools.lru_cache(maxsize=1024)
def slots_of(kind: type) -> list[tuple[str, Any]]:
    slotted = (vars(base) for base in kind.__mro__ if "__slots__" in vars(base))
    members = (member for each in slotted for member in each.items())
    return [member for member in members if isinstance(member[1], types.MemberDescriptorType)]


@functools.lru_cache(maxsize=1024)
def is_mock(kind: type) -> bool:
    return any(base.__name__ == "NonCallableMock" for base in kind.__mro__)


@functools.lru_cache(maxsize=1024)
def native_base(kind: type) -> type:
    return next(base for base in kind.__mro__ if not is_python(base))


@functools.lru_cache(maxsize=1024)
def is_python(kind: type) -> bool:
    """Whether a class keeps all its state in attributes and slots."""
    members = vars(kind)
    native = isinstance(members.get("__new__"), types.BuiltinFunctionType) or any(
        isinstance(member, (types.MethodDescriptorType, types.WrapperDescriptorType))
        and member.__objclass__ is kind
        for member in members.values()
    )
    return bool(kind.__flags__ & HEAP_TYPE) and not native


def payload_of(native: Any, value: Any) -> Any:
    """The built-in value inside an instance of a subclass, past any overrides."""
    if native is dict:
        return dict(dict.items(value))
    if native in (str, int, float, bytes):
        return native.__getnewargs__(value)[0]
    return native(native.__iter__(value))
