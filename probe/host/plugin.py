"""A pytest plugin that stops after collection and serves requests, one JSON line at a time.

Collecting first means that conftest files have set the target up as its tests expect.
"""

from __future__ import annotations

import gc
import importlib
import os
import sys
import threading
from traceback import walk_stack
from typing import Any

import pytest

from .. import functions, messages, orders
from ..forks import in_fork, out_of_the_way, serve
from ..observe import clock, surface
from ..observe.recorder import place_of
from ..protocol import Probe
from ..values import names
from .observing import ObservingHost
from .reruns import RerunHost
from .work import WorkHost

_entered: set[Any] = set()
_pipes = [*map(out_of_the_way, orders.ORDERS["pipes"])]  # before pytest opens any file


def _note_entry(frame: Any, event: str, argument: Any) -> None:
    """What a test's module calls is an ordinary call, and no part of importing the target."""
    code = frame.f_code
    if code.co_filename in orders.SOURCES and place_of(code) not in _entered:
        callers = (each.f_code for each, _ in walk_stack(frame))
        if any(
            each.co_name == "<module>" and each.co_filename in orders.SOURCES for each in callers
        ):
            _entered.add(place_of(code))


clock.stand_still_for_imports(orders.ORDERS["now"])
if orders.ORDERS.get("trace_imports"):
    threading.settrace(_note_entry)
    sys.settrace(_note_entry)


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> bool:
    clock.end_imports()
    host: Probe = Host(session)
    serve(host, *_pipes)


class Host(ObservingHost, RerunHost, WorkHost):
    def find_functions(self) -> None:
        functions.find_functions()
        gc.freeze()

    def load(
        self, modules: list[str], path: list[str], renaming: messages.Renaming
    ) -> messages.Loaded:
        """Import these modules too, and describe all that are loaded."""
        sys.path += [f"{orders.TREE}/{folder}" for folder in path]
        names.renaming.update(renaming)
        failures = {}
        clock.stand_still_for_imports(orders.ORDERS["now"])
        for name in modules:
            try:
                importlib.import_module(name)
            except BaseException as error:
                failures[name] = f"{type(error).__name__}: {error}"
        clock.end_imports()
        functions.find_functions()
        inside = [entry for entry in sys.path if f"{entry}/".startswith(f"{orders.TREE}/")]
        return {
            "surface": next(in_fork(lambda: [surface.describe()], 120), None),
            "failures": failures,
            "tests": [*self.items],
            "entered": sorted(_entered) if sys.gettrace() is _note_entry else None,
            "imported": orders.imported(),
            "modules": sorted(sys.modules),
            "path": [os.path.relpath(entry, orders.TREE) for entry in inside],
            "django": os.environ.get("DJANGO_SETTINGS_MODULE") if "django" in sys.modules else None,
        }
