"""What `id` gives the target's code in a replay.

Real addresses differ between two processes, and so would the order of a set of them. These follow
the order in which objects are first asked about. With another hash seed they are others again, so
that an order which no caller can rely on is still seen to vary.
"""

from __future__ import annotations

import functools
import re
import sys
from io import open as open_file
from typing import Any

from ..orders import SOURCES

ADDRESSES = range(0x7000_0000_0000, 0x7001_0000_0000, 16)
_given: dict[int, int] = {}


def steady_id(value: Any, /) -> int:
    """It keeps nothing alive, so a number can come again just as an address does."""
    address = id(value)
    if address not in _given:
        _given[address] = ADDRESSES[hash(f"object {len(_given)}") % len(ADDRESSES)]
    return _given[address]


def rewind() -> None:
    _given.clear()


@functools.cache
def askers() -> list[dict[str, Any]]:
    """The variables of each loaded module of the target that calls the builtin."""
    found = []
    for module in [*sys.modules.values()]:
        variables = getattr(module, "__dict__", {})
        if variables.get("__file__") in SOURCES and "id" not in variables:
            with open_file(variables["__file__"], "rb") as source:
                found += [variables] if re.search(rb"(?<![\w.])id\(", source.read()) else []
    return found


def install() -> None:
    """For good, so only in a fork."""
    for variables in askers():
        variables["id"] = steady_id
