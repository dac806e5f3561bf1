"""A pytest plugin that sees which tests enter which functions, and with what types."""

from __future__ import annotations

import threading
from sys import settrace
from types import FrameType
from typing import Any

import pytest

from ..orders import MODULES, REPORT, SOURCES
from .outcomes import name_of

# Types are sampled once a test, in this many tests.
TYPE_SAMPLES = 200
tests: list[str] = []
entered: set[tuple[str, str, int]] = set()
files: dict[str, dict[str, Any]] = {}


def _trace(frame: FrameType, event: str, argument: object) -> None:
    code = frame.f_code
    if code.co_filename not in SOURCES:
        return
    place = (code.co_filename, code.co_name, code.co_firstlineno)  # quicker to hash than `code`
    if place in entered:
        return
    entered.add(place)
    functions = files.setdefault(MODULES[SOURCES[code.co_filename]], {})
    entry = functions.setdefault(
        f"{code.co_name}:{code.co_firstlineno}", {"tests": [], "types": {}}
    )
    entry["tests"].append(len(tests) - 1)
    if len(entry["tests"]) <= TYPE_SAMPLES:
        given = frame.f_locals
        for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
            kinds = entry["types"].setdefault(name, [])
            if name in given and type(given[name]).__name__ not in kinds:
                kinds.append(type(given[name]).__name__)


def pytest_runtest_logstart(nodeid: str) -> None:
    tests.append(name_of(nodeid))
    entered.clear()
    threading.settrace(_trace)
    settrace(_trace)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionfinish() -> None:
    settrace(None)
    REPORT["covering"] = {"tests": tests, "files": files}
