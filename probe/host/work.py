"""The part of a host that measures work: the lines that a call runs, or its CPU time."""

from __future__ import annotations

import ast
import gc
import io
import operator
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Callable

from .. import functions
from ..forks import in_fork
from ..messages import Growth, Place, Script, Work
from ..observe import clock
from ..observe.confinement import allow, time_limit
from ..observe.marks import Overrun
from ..observe.replayer import Replayer, compiled
from ..values.growth import Grower
from ..values.names import following_moves
from ..values.standins import CALLS, attempt, drive, is_lazy
from .tests import SuiteHost

# In CPU time. The clock only ends a call that waits for good.
GROWN_SECONDS, GIVEN_SECONDS, PATIENCE_S = 1.0, 5.0, 60
# A lazy result may be endless.
ITEMS_A_COPY = 200


class WorkHost(SuiteHost):
    def work_on(self, scripts: list[Script], counted: bool) -> list[Work]:
        """On each script as it is. The list is short if the process was lost."""

        def job() -> Iterator[Work]:
            runner = _Runner(self.state, self.singletons)
            for script in scripts:
                runner.as_given(script, False)  # a first call fills caches and copies pages
                yield runner.as_given(script, counted)

        return [*in_fork(job, PATIENCE_S)]

    def work_as_it_grows(
        self, script: Script, growth: Growth, sizes: list[int], enough: float, counted: bool
    ) -> list[Work] | None:
        """At each size, until the call fails or one takes `enough` seconds. None if it was lost."""

        def job() -> Iterator[list[Work]]:
            runner, found = _Runner(self.state, self.singletons), []
            runner.grown(script, growth, 1, False)
            for size in sizes:
                started = clock.cpu_seconds()
                if not (work := runner.grown(script, growth, size, counted)):
                    break
                found.append(work)
                if clock.cpu_seconds() - started > enough:
                    break
            yield found

        return next(in_fork(job, PATIENCE_S), None)

    def work_in_tests(
        self, tests: Sequence[str], subjects: list[Place], counted: bool, timeout: float
    ) -> Work | None:
        """What these tests spend inside the subjects. `items` is how often they enter them."""
        codes = {code for place in subjects for _, code in functions.functions_at(place)}
        called = {code.co_name for code in codes}  # a code object is slow to hash
        work = Work(seconds=0.0, lines=0, items=0)
        entered: dict[int, float] = {}  # by thread

        def count(frame: Any, event: str, argument: Any) -> Any:
            work["lines"] += 1
            return count

        def inside(frame: Any, event: str, argument: Any) -> Any:
            work["lines"] += 1
            if event == "return":
                work["seconds"] += clock.cpu_seconds() - entered.pop(threading.get_ident())
            return inside

        def trace(frame: Any, event: str, argument: Any) -> Any:
            if entered and threading.get_ident() in entered:
                return count if counted else None
            if frame.f_code.co_name not in called or frame.f_code not in codes:
                return None
            frame.f_trace_lines = counted
            work["items"] += 1
            entered[threading.get_ident()] = clock.cpu_seconds()
            return inside

        def job() -> Iterator[Work]:
            gc.disable()  # a collection would be charged to whichever call it fell in
            threading.settrace(trace)  # a framework's test client calls from a thread of its own
            for _ in self._each(tests, lambda _: sys.settrace(trace)):
                sys.settrace(None)
                gc.collect(0)
            yield work

        return next(in_fork(job, timeout), None)


class _Runner(Replayer):
    """It is confined like any replay, and observes nothing but the work."""

    def as_given(self, script: Script, counted: bool) -> Work:
        work, scope = Work(seconds=0.0, lines=0, items=1), self._begin(script)
        with suppress(Overrun, Exception), time_limit(GIVEN_SECONDS):
            exec(compiled(following_moves(script["setup"]), "exec"), scope)
            _measure(partial(_take_steps, script["steps"], scope), work, counted)
        return work

    def grown(self, script: Script, growth: Growth, size: int, counted: bool) -> Work | None:
        """None if nothing can be grown, or the call does not take it."""
        work, scope = Work(seconds=0.0, lines=0, items=0), self._begin(script)
        grower = Grower(size, growth["style"], frozenset(growth["literals"]))
        try:
            with time_limit(GROWN_SECONDS):
                exec(compiled(following_moves(script["setup"]), "exec"), scope)
                _take_steps(script["steps"][:-1], scope)
                calls = _Call(script["steps"][-1][1], scope).grown(growth["axis"], grower)
                if not calls:
                    return None
                allow(GROWN_SECONDS)
                _measure(partial(_make, calls, ITEMS_A_COPY * size), work, counted)
        except Overrun:
            if not work["seconds"]:  # it was the input that took so long to make
                return None
        except (Exception, SystemExit):
            return None
        work["items"] = grower.items
        return work

    def _begin(self, script: Script) -> dict[str, Any]:
        gc.disable()  # a collection would be charged to whichever call it fell in
        gc.collect(0)
        self.state.put_back(self.state.altered())
        CALLS.clear()
        self.logs.clear()
        clock.rewind(script["seed"])
        sys.stdout = sys.stderr = io.StringIO()
        return dict(self._scope)


class _Call:
    """A script's last step, taken apart."""

    def __init__(self, source: str, scope: dict[str, Any]) -> None:
        node = ast.parse(source, mode="eval").body
        if isinstance(node, ast.Attribute):  # a property
            self.receiver = eval(ast.unparse(node.value), scope)
            self.function: Any = partial(operator.attrgetter(node.attr), self.receiver)
            args, kwargs = (), {}
        elif isinstance(node, ast.Call):
            self.function = eval(ast.unparse(node.func), scope)
            self.receiver = getattr(self.function, "__self__", None)
            node.func = ast.parse("lambda *args, **kwargs: (args, kwargs)", mode="eval").body
            args, kwargs = eval(ast.unparse(node), scope)
        else:
            raise ValueError("it is no call")
        self.arguments: dict[int | str, Any] = {**dict(enumerate(args)), **kwargs}

    def grown(self, axis: str, grower: Grower) -> list[Callable[[], Any]]:
        """Empty if it has nothing that grows along that axis."""
        given = self.arguments
        if axis == "calls":
            grower.collections(self.receiver)
            numbers = range(grower.copies)
            return [
                self._with({k: grower.shifted(v, n) for k, v in given.items()}) for n in numbers
            ]
        if axis == "collections":
            grower.collections(self.receiver)
            grown = {key: grower.collections(value) for key, value in given.items()}
            return [self._with(grown)] if grower.items else []
        if axis == "text":
            texts = [key for key, value in given.items() if type(value) is str and value]
            if texts:
                longest = max(texts, key=lambda key: len(given[key]))
                return [self._with({**given, longest: grower.text(given[longest])})]
        elif whole := [key for key, value in given.items() if type(value) is int]:
            return [self._with({**given, max(whole, key=given.__getitem__): grower.copies})]
        return []

    def _with(self, arguments: dict[int | str, Any]) -> Callable[[], Any]:
        args = (value for key, value in arguments.items() if isinstance(key, int))
        kwargs = {key: value for key, value in arguments.items() if isinstance(key, str)}
        return partial(self.function, *args, **kwargs)


def _take_steps(steps: Sequence[tuple[str, str]], scope: dict[str, Any]) -> None:
    for name, call in steps:
        scope[name] = attempt(eval, compiled(call, "eval"), scope)
        drive(scope[name])


def _make(calls: Sequence[Callable[[], Any]], most_items: int) -> None:
    for call in calls:
        if is_lazy(result := call()):
            drive(result, most_items // len(calls))


def _measure(action: Callable[[], None], work: Work, counted: bool) -> None:
    """Fill in `work`, also if the action is cut off."""

    def count(frame: Any, event: str, argument: Any) -> Any:
        work["lines"] += 1
        return count

    started = clock.cpu_seconds()
    sys.settrace(count if counted else None)
    try:
        action()
    finally:
        sys.settrace(None)
        work["seconds"] = clock.cpu_seconds() - started
