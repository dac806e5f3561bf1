"""Module and class variables: which ones a call changed, and putting them back.

Encoding every variable after every call would be far too slow. So a survey first finds all that can
change beneath them: containers, attribute dictionaries, objects with slots, and buffers that live
in C. A call has changed one if its members are no longer the very same objects, which two calls
into C can tell. Only the variables that lead to a changed one are then encoded.
"""

from __future__ import annotations

import types
from collections import deque
from collections.abc import Callable, Iterable
from enum import Enum
from gc import get_referents
from itertools import chain
from operator import is_
from typing import Any

from ..boundary.adapters import LIBRARIES
from ..orders import MODULES
from . import names
from .encoding import BUILTINS, FUNCTIONS
from .insides import MACHINERY, slots_of
from .wellknown import buffer_of

CONTAINERS = (dict, list, set, deque)
INERT = (type, types.ModuleType, Enum, str, int, float, bytes, *FUNCTIONS)
VALUES = ("pathlib", "uuid", "fractions", "ipaddress", "inspect", "dataclasses")
# Where a `Flag` caches the combinations that were asked for.
COMBINED_FLAGS = "_value2member_map_"
MISSING = object()
Altered = tuple[int, Any, list[Any]]
"""A place among the watched, the container there, and the members that it had."""


class State:
    def __init__(self) -> None:
        self._survey()

    def keep(self, values: dict[str, Any]) -> None:
        """Make these the values that are put back from now on."""
        for name, value in values.items():
            owner, key, _ = self.variables[name]
            setattr(owner, key, value)
        self._survey()

    def _survey(self) -> None:
        self.variables = {
            name: (owner, key, value) for name, owner, key, value in names.definitions()
        }
        self.owners = {
            id(owner): (name[: -len(key)], owner)
            for name, (owner, key, _) in self.variables.items()
        }
        self.caches = [v for _, _, v in self.variables.values() if hasattr(type(v), "cache_clear")]
        self.holders: dict[int, tuple[Any, list[str]]] = {}
        self.objects: set[int] = set()
        """The ids of all that the variables led to."""
        buffers: dict[int, _Contents] = {}
        for value, holders in self._values():
            for container in _containers(value, self.objects):
                if buffer_of(container):
                    container = buffers.setdefault(id(container), _Contents(container))
                self.holders.setdefault(id(container), (container, []))[1].extend(holders)
        self.buffers = [*buffers.values()]
        namespaces = [_namespace(owner) for _, owner in self.owners.values()]
        self.watched = [*namespaces, *(container for container, _ in self.holders.values())]
        self.dicts = [each for each in self.watched if type(each) is dict]
        self.contents = self._contents()
        self.copies = [_members(each) for each in self.watched]

    def _values(self) -> Iterable[tuple[Any, list[str]]]:
        """Each once, with its names: many modules may import the same large one."""
        found: dict[int, tuple[Any, list[str]]] = {}
        for name, (_, key, value) in self.variables.items():
            if not _is_dunder(key) and key != COMBINED_FLAGS:
                found.setdefault(id(value), (value, []))[1].append(name)
        return found.values()

    def mark(self) -> None:
        """Take the present as what later changes are measured against."""
        if not _identical(contents := self._contents(), self.contents):
            self.contents = contents
            self.copies = [_members(each) for each in self.watched]

    def altered(self) -> list[Altered]:
        """The namespaces and containers that are not as they were marked."""
        if _identical(self._contents(), self.contents):
            return []
        now = map(_members, self.watched)
        return [
            (index, self.watched[index], before)
            for index, (members, before) in enumerate(zip(now, self.copies))
            if not _identical(members, before)
        ]

    def changed(self, altered: list[Altered]) -> dict[str, Any]:
        """The variables that were bound anew or changed inside, with their values now."""
        found = set()
        owners = list(self.owners.values()) if altered else []
        for index, container, before in altered:
            if index >= len(owners):
                found.update(self.holders[id(container)][1])
                continue
            was = dict(_pairs(before))
            for key in {*was, *container}:
                if was.get(key, MISSING) is not container.get(key, MISSING) and not _is_dunder(key):
                    found.add(f"{owners[index][0]}{key}")
        return {name: self.value_of(name) for name in sorted(found)}

    def value_of(self, name: str) -> Any:
        if name in self.variables:
            owner, key, _ = self.variables[name]
            return vars(owner).get(key)
        prefix, owner = max(
            (pair for pair in self.owners.values() if name.startswith(pair[0])),
            key=lambda pair: len(pair[0]),
        )
        return vars(owner).get(name[len(prefix) :])

    def put_back(self, altered: list[Altered]) -> None:
        for cache in self.caches:
            cache.cache_clear()
        if not altered:
            return
        owners = list(self.owners.values())
        for index, container, before in altered:
            if index < len(owners):
                _rebind(owners[index][1], dict(_pairs(before)))
            else:
                _refill(container, before)
            self.copies[index] = _members(container)
        self.contents = self._contents()

    def _contents(self) -> list[Any]:
        for buffer in self.buffers:
            buffer.read()
        # Two calls into C, as this runs after every replay.
        return [*get_referents(*self.watched), *chain.from_iterable(self.dicts)]


class _Contents(list):  # type: ignore[type-arg]
    """Stands for a buffer. Its one member is a copy, which is replaced if the buffer changes."""

    def __init__(self, value: Any) -> None:
        self.value, self.buffer = value, buffer_of(value)
        self.append(None)

    def read(self) -> None:
        if self.buffer and (now := self.buffer.read(self.value)) != self[0]:
            self[0] = now

    def write(self, members: list[Any]) -> None:
        if self.buffer:
            self.buffer.write(self.value, members[0])
        self[:] = members
        self.read()  # a hash cannot be put back


def _identical(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


def _is_dunder(key: Any) -> bool:
    return str(key).startswith("__") and str(key).endswith("__")


def _namespace(owner: Any) -> Any:
    return get_referents(vars(owner))[0] if isinstance(owner, type) else vars(owner)


def _members(container: Any) -> list[Any]:
    if isinstance(container, dict):
        return [*dict.keys(container), *dict.values(container)]
    kind: Any
    for kind in CONTAINERS:
        if isinstance(container, kind):
            return list(kind.__iter__(container))
    kind = type(container)
    return [_in_slot(slot, container) for _, slot in slots_of(kind)]


def _in_slot(slot: Any, owner: Any) -> Any:
    try:
        return slot.__get__(owner)
    except AttributeError:
        return MISSING


def _pairs(members: list[Any]) -> Any:
    return zip(members, members[len(members) // 2 :])


def _containers(root: Any, met: set[int]) -> list[Any]:
    """All of them, however many: a change to one that is left out would go unseen.

    The ids of the objects on the way are added to `met`.
    """
    found: list[Any] = []
    seen, pending = set(), [root]
    while pending:
        value = pending.pop()
        kind = type(value)
        if kind is str or kind is int or value is BUILTINS or (address := id(value)) in seen:
            continue
        seen.add(address)
        if kind is types.FunctionType and value.__module__ in MODULES and vars(value):
            pending.append(vars(value))  # a counter or a cache may be kept there
        if _is_inert(kind):
            continue
        if issubclass(kind, CONTAINERS):
            found.append(value)
            pending += _members(value)
        elif _has_caches(kind):
            pending.append(names.attributes(value).get("state"))  # an application's own
            continue
        elif issubclass(kind, (tuple, frozenset)):
            pending += value
        elif buffer_of(value):
            found.append(value)
        elif _has_slots(kind):
            found.append(value)
            pending += _members(value)
        if kind.__name__ == "_local":
            pending.append(vars(value))
        elif kind.__dictoffset__:
            pending.append(names.attributes(value))
    met |= seen
    return found


def _by_type(ask: Callable[[type], bool]) -> Callable[[type], bool]:
    """A cache that goes by identity, as a metaclass may make its classes unhashable."""
    known: dict[int, tuple[bool, type]] = {}

    def cached(kind: type) -> bool:
        return (known.get(id(kind)) or known.setdefault(id(kind), (ask(kind), kind)))[0]

    return cached


@_by_type
def _is_inert(kind: type) -> bool:
    is_machinery = str(kind.__module__).split(".")[0] in (*MACHINERY, "typing", "os")
    return issubclass(kind, INERT) or (is_machinery and kind.__name__ != "_local")


@_by_type
def _has_slots(kind: type) -> bool:
    """Those of the standard library's values, such as a path's, are caches."""
    return str(kind.__module__).partition(".")[0] not in VALUES and bool(slots_of(kind))


@_by_type
def _has_caches(kind: type) -> bool:
    """Whether it is built on a library whose caches fill as it is used."""
    return any(str(base.__module__).partition(".")[0] in LIBRARIES for base in kind.__mro__)


def _rebind(owner: Any, was: dict[str, Any]) -> None:
    for key, value in list(vars(owner).items()):
        if key not in was and not isinstance(value, types.ModuleType):
            delattr(owner, key)
    for key, value in was.items():
        if vars(owner).get(key, MISSING) is not value:
            setattr(owner, key, value)


def _refill(container: Any, members: list[Any]) -> None:
    if isinstance(container, _Contents):
        container.write(members)
        return
    if not isinstance(container, CONTAINERS):
        kind: Any = type(container)
        for (_, slot), member in zip(slots_of(kind), members):
            slot.__set__(container, member)
            if member is MISSING:
                slot.__delete__(container)
        return
    container.clear()
    if isinstance(container, dict):
        for key, value in _pairs(members):
            container[key] = value
    elif isinstance(container, set):
        container.update(members)
    else:
        container.extend(members)
