"""The names by which classes, functions and singletons can be found again."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from enum import Enum
from typing import Any

from ..messages import Renaming
from ..orders import MODULES

# Far enough for the likes of `Token.Name.Builtin`.
SINGLETON_DEPTH = 3
IMPORT = re.compile(r"(?m)^from ([\w.]+) import (\w+)(?: as (\w+))?$")
shared: set[str] = set()
"""`module:qualname` of all that both versions define. Anything else is told by its value."""
at_import: set[str] = set()
"""Of all that this version defines."""
renaming: Renaming = {"homes": {}, "renamed": {}, "hidden": []}


def steady_name(module: str, qualname: str) -> str:
    """The same in both versions, also for what has moved to another of the target's modules."""
    top, dot, rest = qualname.partition(".")
    return renaming["homes"].get(f"{module}:{top}", f"{module}:{top}") + dot + rest


def present_name(steady: str) -> str:
    """What this version calls it."""
    top, dot, rest = steady.partition(":")[2].partition(".")
    old = f"{steady.partition(':')[0]}:{top}"
    return next((new for new, was in renaming["homes"].items() if was == old), old) + dot + rest


def following_moves(source: str) -> str:
    """A script's imports are written for the incumbent."""

    def moved(found: re.Match[str]) -> str:
        module, _, name = present_name(f"{found[1]}:{found[2]}").partition(":")
        if hasattr(sys.modules.get(found[1]), found[2]):
            return found[0]
        return f"from {module} import {name} as {found[3] or found[2]}"

    return IMPORT.sub(moved, source) if renaming["homes"] else source


def attributes(value: Any) -> dict[str, Any]:
    """The instance dictionary, without running any of the object's own code."""
    try:
        found = object.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        return {}
    return found if type(found) is dict else dict(found)


def resolve(name: str) -> Any:
    module, _, qualname = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in qualname.split("."):
        found = getattr(found, part, None)
    return found


def importable_name(value: Any) -> str | None:
    owner = getattr(value, "__objclass__", None) or getattr(value, "__self__", None)
    module = getattr(value, "__module__", None) or getattr(owner, "__module__", None)
    name = f"{module}:{getattr(value, '__qualname__', None)}"
    found = resolve(name)
    same = found is value or (isinstance(owner, type) and found == value)
    return name if same else None


def definitions() -> Iterator[tuple[str, Any, str, Any]]:
    """Each variable of the loaded source modules and their classes: name, owner, key, value."""
    for name in sorted(MODULES):
        if name in sys.modules:
            yield from _members(sys.modules[name], f"{name}:", name)


def _members(owner: Any, prefix: str, module: str) -> Iterator[tuple[str, Any, str, Any]]:
    for key, value in list(vars(owner).items()):
        name = f"{prefix}{key}"
        yield name, owner, key, value
        if issubclass(type(value), type) and f"{value.__module__}:{value.__qualname__}" == name:
            yield from _members(value, f"{name}.", module)


def singletons() -> dict[int, str]:
    """Sentinels and the like, which code tells apart by identity and so must not be copied."""
    found: dict[int, str] = {}
    named = ((steady_name(*name.split(":", 1)), value) for name, _, _, value in definitions())
    level = [(name, value) for name, value in named if name in shared]
    for _ in range(SINGLETON_DEPTH):
        fresh = []
        for name, value in sorted(level, key=lambda pair: (len(pair[0]), pair[0])):
            kind = type(value)
            ours = kind is object or kind.__module__ in MODULES
            if ours and not issubclass(kind, (Enum, type)) and id(value) not in found:
                found[id(value)] = name
                fresh += [(f"{name}.{key}", part) for key, part in attributes(value).items()]
        level = fresh
    return found
