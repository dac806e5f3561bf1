"""A pytest plugin that stops after collection and serves requests, one JSON line at a time.

Collecting first means that conftest files have set the target up as its tests expect.
"""

from __future__ import annotations

import gc
import importlib
import os
import random
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from json import loads
from typing import Any

import pytest

from . import clock

clock.install()

from . import covering, functions, marks, messages, names, orders, suite, surface  # noqa: E402
from .boundary import adapters  # noqa: E402
from .boundary.reruns import TEST_SECONDS, Reruns  # noqa: E402
from .call_count import CallCount  # noqa: E402
from .forks import dumps, in_fork, send  # noqa: E402
from .inplace import Observer  # noqa: E402
from .marks import MARKS  # noqa: E402
from .messages import UNWATCHED, Killed, Mutant, Place  # noqa: E402
from .recorder import Recorder, place_of  # noqa: E402
from .replay_host import PATIENCE_S, UNLIMITED, ReplayHost, mutated  # noqa: E402

# Some seconds of tracing.
CALLS_TRACED = 3_000_000
# In a test's id, pytest gives a value that it cannot print a number, as in `expected2`.
NUMBERED = re.compile(r"\b[a-z_]+\d+\b")
_entered: set[Any] = set()


def _note_entry(frame: Any, event: str, argument: Any) -> None:
    if (code := frame.f_code).co_filename in orders.SOURCES:
        _entered.add(place_of(code))


if orders.ORDERS.get("trace_imports"):
    threading.settrace(_note_entry)
    sys.settrace(_note_entry)


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> bool:
    host: messages.Probe = Host(session)
    requests, replies = orders.ORDERS["pipes"]
    with os.fdopen(requests, "rb") as lines:
        for line in lines:
            request = loads(line)
            send(replies, dumps(getattr(host, request.pop("do"))(**request)))
    os._exit(0)


class Host(ReplayHost):
    def __init__(self, session: pytest.Session) -> None:
        super().__init__()
        self.session = session
        self.items = {suite.name_of(item.nodeid): item for item in session.items}

    def find_functions(self) -> None:
        functions.find_functions()
        gc.freeze()

    def test(self, cover: bool, timeout: float, rewrite: Any = None) -> dict[str, Any]:
        """Run every collected test, on the code as it is or after a `rewrite` of one function."""

        def job() -> Iterator[Any]:
            if rewrite and not functions.rewrite(*rewrite):
                yield {"unswapped": True}
                return
            started = time.monotonic()
            if cover:
                self.session.config.pluginmanager.register(covering)
            for _ in self._each(list(self.items)):
                pass
            sys.settrace(None)
            seen = {"tests": covering.tests, "files": covering.files}
            yield {
                "outcomes": suite.outcomes,
                "covering": seen,
                "imported": orders.imported(),
                "seconds": time.monotonic() - started,
            }

        return next(in_fork(job, timeout), {"outcomes": suite.outcomes, "unfinished": True})

    def load(
        self, modules: list[str], path: list[str], renaming: messages.Renaming
    ) -> messages.Loaded:
        """Import these modules too, and describe all that are loaded."""
        sys.path += [f"{orders.TREE}/{folder}" for folder in path]
        names.renaming.update(renaming)
        failures = {}
        for name in modules:
            try:
                importlib.import_module(name)
            except BaseException as error:
                failures[name] = f"{type(error).__name__}: {error}"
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

    def sort_tests(self, families: list[str]) -> None:
        """Put the cases of these tests in an order that is the same in every process."""

        def rank(name: str) -> tuple[Any, ...]:
            file, line, _ = self.items[name].location
            return file, line or 0, NUMBERED.sub("", name)

        unordered = set(families)
        cases = iter(sorted((n for n in self.items if suite.family(n) in unordered), key=rank))
        order = (next(cases) if suite.family(n) in unordered else n for n in self.items)
        self.items = {name: self.items[name] for name in order}

    def observe(
        self,
        tests: Sequence[str],
        subjects: list[Place],
        record: list[Place],
        whole: bool,
        effort: float,
        timeout: float,
    ) -> messages.Observed:
        """Run tests on marked code, observing calls in place and perhaps recording them.

        Once its budgets, times `effort`, are spent, it only notes the marks that each test reaches.
        """

        def job() -> Iterator[Any]:
            self._mark()
            observer = Observer(subjects, whole, len(tests), effort)
            recorder = Recorder(record, subjects=subjects, effort=effort)
            seen, unread, hits, allowed = {}, {}, {}, effort * CALLS_TRACED
            count = CallCount()
            self.session.config.pluginmanager.register(count)

            def trace(frame: Any, event: str, argument: Any) -> Any:
                count.calls += count.step
                # Each reading of `f_code` calls the audit hook, which most calls can be spared.
                file = frame.f_globals.get("__file__")
                if file not in orders.SOURCES and (
                    file == marks.__file__ or not (observer.running or recorder.taps)
                ):
                    return None
                code = frame.f_code
                count.watched += count.step
                if count.is_over() and code.co_filename in orders.SOURCES:
                    raise marks.Overrun  # which also ends the tracing
                tap = recorder.trace(frame, code) if record else None
                return observer.trace(frame, code) or tap

            def begin() -> None:
                adapters.watch_libraries()
                random.seed(0)
                if whole or (allowed > 0 and (record or not observer.is_spent)):
                    sys.settrace(trace)
                else:
                    observer.discarded[UNWATCHED] += 1

            for name in self._each(tests, begin):
                sys.settrace(None)
                recorder.finish_test(name)
                seen[name] = observer.finish_test(count.is_over())
                unread[name], observer.unread = observer.unread, []
                hits[name] = sorted(MARKS.hits)
                MARKS.reset(UNLIMITED)
                allowed -= count.restart()
            passed = [name for name in hits if suite.outcomes.get(name) == "passed"]
            reached = {name: hits[name] for name in passed}
            left_out = {"unread": unread, "discarded": observer.discarded}
            yield {"seen": seen, "hits": reached, **left_out, **recorder.report()}

        return next(in_fork(job, timeout), messages.Observed())

    def census(
        self, tests: Sequence[str], subjects: list[Place], now: float, timeout: float
    ) -> list[messages.Site]:
        """The calls that these tests make to the subjects."""

        def job() -> Iterator[Any]:
            with self._reruns(subjects, now) as reruns:
                for test in (name for name in self.items if name in tests):
                    yield from reruns.census(test)

        return [*in_fork(job, timeout)]

    def rerun(
        self, orders: list[messages.Rerun], subjects: list[Place], now: float
    ) -> list[messages.Reran]:
        """Make each call again in its test. The first order for a site must have no changes."""

        def job() -> Iterator[Any]:
            with self._reruns(subjects, now) as reruns:
                yield from map(reruns.rerun, orders)

        replies = [*in_fork(job, 4 * TEST_SECONDS)]
        return replies + [{"why": "its test did not end"}] * (len(orders) - len(replies))

    def rerun_mutants(
        self,
        orders: list[messages.Rerun],
        digests: list[str],
        mutants: list[Mutant],
        subjects: list[Place],
        now: float,
    ) -> list[Killed]:
        """For each mutant, the first of its orders that does not give the digest that it should."""

        def job() -> Iterator[Any]:
            with self._reruns(subjects, now) as reruns:
                for order in (each for each in orders if not each["changes"]):
                    reruns.rerun(order)  # for the answers that the outside gives

                def digest(index: int) -> str | None:
                    reply = reruns.rerun(orders[index], is_mutant=True)
                    return reply["call"]["digest"] if "call" in reply else None

                for mutant in mutants:
                    killer = None
                    for index in mutant["scripts"]:
                        with mutated(mutant, self.state):
                            differs = digest(index) not in (None, digests[index])
                        self._mark()
                        # Noise would kill every mutant.
                        if differs and digest(index) == digests[index]:
                            killer = index
                            break
                    yield {"killer": killer}

        replies = [*in_fork(job, 4 * TEST_SECONDS)]
        return replies + [{"killer": None}] * (len(mutants) - len(replies))

    @contextmanager
    def _reruns(self, subjects: list[Place], now: float) -> Iterator[Reruns]:
        self._mark()
        reruns = Reruns(self.items, subjects, now)
        yield reruns
        reruns.finish()

    def time_tests(
        self, tests: Sequence[str], subjects: list[Place], timeout: float
    ) -> tuple[int, float]:
        """How often these tests enter the subjects from outside, and the CPU time spent there."""
        codes = {code for place in subjects for _, code in functions.functions_at(place)}
        called = {code.co_name for code in codes}  # a code object is slow to hash
        spans: list[float] = []
        started: list[float] = []

        def trace(frame: Any, event: str, argument: Any) -> Any:
            if event == "return":
                spans.append(clock.cpu_seconds() - started.pop())
            elif event == "call":
                if started or frame.f_code.co_name not in called or frame.f_code not in codes:
                    return None
                frame.f_trace_lines = False
                started.append(clock.cpu_seconds())
            return trace

        def job() -> Iterator[Any]:
            threading.settrace(trace)  # a framework's test client calls from a thread of its own
            for _ in self._each(tests, lambda: sys.settrace(trace)):
                sys.settrace(None)
            yield len(spans), sum(spans)

        return next(in_fork(job, timeout), (0, 0.0))

    def test_mutant(
        self, mutant: Mutant | None, tests: Sequence[str], seconds: float
    ) -> messages.Tested:
        """Whether these tests fail on the mutant, if one is given, and the CPU time they took."""

        def job() -> Iterator[Any]:
            signal.setitimer(signal.ITIMER_PROF, seconds)  # which ends the process
            with mutated(mutant, self.state) as valid:
                failed = valid and self._first_to_fail(tests) is not None
                yield {"failed": failed, "seconds": sum(os.times()[:2])}

        # The limit is in CPU time. The clock only ends a test that waits for good.
        return next(in_fork(job, 20 + 8 * seconds), messages.Tested(failed=True, seconds=seconds))

    def test_mutants(
        self, mutants: list[tuple[Mutant, Sequence[str]]], seconds: float
    ) -> list[bool | None]:
        """Whether its tests fail on each. They share a fork, so a failure is checked without it.

        None where that leaves a doubt, or `seconds` run out. `test_mutant` can then tell.
        """

        def job(remaining: list[tuple[Mutant, Sequence[str]]]) -> Iterator[bool]:
            for mutant, tests in remaining:
                signal.setitimer(signal.ITIMER_PROF, seconds)  # which ends the process
                with mutated(mutant, self.state) as valid:
                    failing = self._first_to_fail(tests) if valid else None
                self.state.put_back(self.state.altered())
                if failing and self._first_to_fail([failing]):
                    return
                yield bool(failing)

        replies: list[bool | None] = []
        while len(replies) < len(mutants):
            replies += [*in_fork(partial(job, mutants[len(replies) :]), PATIENCE_S), None]
        return replies[: len(mutants)]

    def _first_to_fail(self, tests: Sequence[str]) -> str | None:
        # Describing a failure takes longer than most tests do.
        pytest.Item._repr_failure_py = lambda *_, **__: "failed"  # type: ignore[method-assign, assignment]
        suite.outcomes.clear()
        for name in self._each(tests):
            if suite.outcomes.get(name, "").startswith("failed"):
                with suppress(Exception):
                    self.session._setupstate.teardown_exact(None)
                return name
        return None

    def _each(self, tests: Sequence[str], before: Any = None) -> Iterator[str]:
        wanted = set(tests)
        renamed = {suite.family(name) for name in wanted.difference(self.items)}
        names = [name for name in self.items if name in wanted or suite.family(name) in renamed]
        following = [*(self.items[name] for name in names[1:]), None]
        for name, after in zip(names, following):
            if before:
                before()
            item = self.items[name]
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=after)
            yield name
