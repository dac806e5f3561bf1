"""Running a test again for the sake of one call, which is varied and observed where it is made."""

from __future__ import annotations

import datetime
import decimal
import gc
import inspect
import random
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from types import FrameType
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from .. import messages
from ..functions import functions_at
from ..observe import clock
from ..observe.inplace import CALLS_A_TEST, Observer, Watched
from ..observe.listening import is_stand_in
from ..observe.marks import MARKS, LockCoverage, Overrun
from ..orders import ORDERS, SOURCES, TREE
from ..seal import around_mutant, sealed
from ..values import names
from ..values.accidents import is_accident
from ..values.standins import Raises
from . import adapters, calls, locks, steps, tables, threads
from .calls import VariedCall, intercept, varied
from .postgres import postgres_restored
from .sites import answers_to, offer_of, recipe_of, settings_of
from .sqlalchemy import watch_sessions
from .sqlite import sqlite_databases, sqlite_restored
from .traffic import TRAFFIC

# A varied call may wait for something that never comes.
TEST_SECONDS, STEPS = 20, 200_000
MAX_OFFERED_BYTES = 4000  # a varied answer is written out in the counterexample
VOCABULARY = {**vars(calls), **vars(steps), **vars(locks), **vars(tables)}
VOCABULARY.update(datetime=datetime, Decimal=decimal.Decimal)
# The errors by which an ORM says that a row holds what its column's type cannot.
MISREAD = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)


class Reruns:
    def __init__(self, items: dict[str, Any], subjects: list[messages.Place], now: float) -> None:
        self.items, self.subjects, self.now = items, subjects, now
        self.observer = Observer([], whole=True)
        self.answers: dict[Any, Any] = {}
        self.variables = {n: v for n, _, _, v in names.definitions() if type(v) is ContextVar}
        self.last: Any = None
        self.watched: Watched | None = None
        sys.dont_write_bytecode = True
        signal.signal(signal.SIGALRM, _overrun)
        clock.steady()

    def census(self, test: str) -> list[messages.Site]:
        """The calls that a test makes, in whichever thread."""
        sites: list[messages.Site] = []
        counts: Counter[int] = Counter()

        @contextmanager
        def counted(subject: int) -> Iterator[None]:
            number, before = counts[subject], dict(MARKS.hits)
            counts[subject] += 1
            try:
                yield
            finally:
                hits = sorted(mark for mark, n in MARKS.hits.items() if n != before.get(mark))
                if number < CALLS_A_TEST:
                    sites.append({"test": test, "subject": subject, "number": number, "hits": hits})

        def called(subject: int, original: Any, args: Any, kwargs: Any) -> Any:
            with counted(subject):
                return original(*args, **kwargs)

        def iterated(subject: int, original: Any, args: Any, kwargs: Any) -> Any:
            with counted(subject):
                return (yield from original(*args, **kwargs))

        async def awaited(subject: int, original: Any, args: Any, kwargs: Any) -> Any:
            with counted(subject):
                return await original(*args, **kwargs)

        with pytest.MonkeyPatch.context() as patch:
            for subject in range(len(self.subjects)):
                if function := self._function(subject):
                    wrapper: Any = iterated if inspect.isgeneratorfunction(function) else called
                    wrapper = awaited if inspect.iscoroutinefunction(function) else wrapper
                    intercept(patch, function, partial(wrapper, subject))
            self._run(self.items[test])
        return sites

    def set_up(self, order: messages.Rerun) -> None:
        """Make the fixtures that its test shares with others, which may need a service for real."""
        item = self.items.get(order["site"]["test"])
        if item and self.last is not item and ("psycopg" in sys.modules or ORDERS["has_services"]):
            self._run(item)

    def rerun(self, order: messages.Rerun, is_mutant: bool = False) -> messages.Reran:
        modules = len(sys.modules)
        reply = self._rerun(order, is_mutant)
        # What a module does when it is first imported is not the doing of the call.
        is_spoiled = "call" not in reply and len(sys.modules) > modules
        return self._rerun(order, is_mutant) if is_spoiled else reply

    def _rerun(self, order: messages.Rerun, is_mutant: bool) -> messages.Reran:
        site = order["site"]
        item, function = self.items.get(site["test"]), self._function(site["subject"])
        if not (item and function):
            return {"why": "the call cannot be made again"}
        adapters.watch_libraries()
        is_varied = bool(order["changes"]) or is_mutant
        if is_varied and (unwatched := adapters.unwatched()):
            return {"why": f"a varied call could reach a service through {unwatched[0]}"}
        if is_varied and (file := _exposed_database()):
            return {"why": f"a varied call could change {file}"}
        self.set_up(order)
        TRAFFIC.answers = self.answers.setdefault(
            (site["test"], site["subject"], site["number"]), {}
        )
        TRAFFIC.refused = False
        reply: messages.Reran = {"why": "the test did not get as far as the call"}
        changes = [eval(text, VOCABULARY) for text in order["changes"]]
        watches = [tables.watch_tables, watch_sessions, locks.name_locks, steps.watch_steps]
        watches += (threads.wait_for_threads, calls.watch_settings)

        def observe(call: VariedCall) -> None:
            reply.update({} if is_varied else {"offer": offer_of(call, self.variables)})
            if is_varied:
                call.stack.enter_context(sealed())
            call.stack.enter_context(self._observed(call, site["subject"], is_varied, reply))

        def conclude(call: VariedCall) -> None:
            call.stack.callback(lambda: self._conclude(call, reply))

        self._enter(item)
        with ExitStack() as stack:
            if len(self.answers) == 1 and not is_varied:
                stack.callback(gc.freeze)  # what the first run imports is slow to look through
            stack.callback(gc.collect)  # which closes the old connections
            stack.callback(lambda: self.observer.state.put_back(self.observer.state.altered()))
            if is_varied:
                stack.enter_context(sqlite_restored())
            stack.enter_context(postgres_restored())
            if is_mutant:  # which also runs in the test's other calls
                stack.enter_context(around_mutant(self.observer.guard))
            call = stack.enter_context(
                varied(function, site["number"], conclude, *changes, *watches, observe)
            )
            stack.enter_context(threads.unless_stranded(call))
            self._run(item)
        if "offer" in reply:
            reply["recipe"] = recipe_of(item, function)
        if TRAFFIC.refused or self.observer.guard.refused_at is not None:
            return {"why": "the varied call reaches a service, or files outside its test's folders"}
        return reply

    def finish(self) -> None:
        self._enter(None)

    def _function(self, subject: int) -> Any:
        found = (function for function, _ in functions_at(self.subjects[subject]))
        return next((each for each in found if not inspect.isasyncgenfunction(each)), None)

    def _enter(self, item: Any) -> None:
        """Tear down the fixtures that the last test shares with others, and this one does not."""
        if self.last and self.last is not item:
            with suppress(Exception):
                self.last.session._setupstate.teardown_exact(item)
        self.last = item

    def _run(self, item: Any) -> None:
        self._enter(item)
        adapters.watch_libraries()
        item.config.option.tbstyle = "line"
        clock.rewind_steady(self.now)
        random.seed(0)
        MARKS.reset(sys.maxsize)
        self.observer.reset()
        signal.setitimer(signal.ITIMER_REAL, TEST_SECONDS, 1)
        try:
            with suppress(Overrun):
                runtestprotocol(item, log=False, nextitem=item.parent)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    @contextmanager
    def _observed(
        self, call: VariedCall, subject: int, is_varied: bool, reply: messages.Reran
    ) -> Iterator[None]:
        observer, previous = self.observer, sys.gettrace()
        context = {name: each.get(None) for name, each in self.variables.items()}
        watched = self.watched = observer.begin(subject, dict(call.arguments))
        if watched is None:
            reply["why"] = "a value is too large, or cannot be inspected"
            yield
            return
        coverage = LockCoverage(MARKS.hits)
        TRAFFIC.lock_listeners.append(coverage.note)
        observer.resume(watched)
        TRAFFIC.varied, MARKS.steps = is_varied, STEPS
        outer_folder = observer.guard.folder
        observer.guard.folder = f"{ORDERS['scratch']}/tmp" if is_varied else None

        def trace(frame: FrameType, event: str, value: Any) -> Any:
            if event == "call":
                code = frame.f_code
                observer.trace(frame, code)
                in_tests = code.co_filename.startswith(TREE) and code.co_filename not in SOURCES
                return trace if in_tests and is_stand_in(frame) else None
            if event == "return" and value is not None:
                reply["has_fixed_answers"] = True
            return trace

        sys.settrace(trace)
        try:
            with clock.standing_still() as slept:
                yield
        except Overrun:
            watched.spoiled = "the call does not end in time"
            raise
        finally:
            sys.settrace(previous)
            TRAFFIC.varied, observer.guard.folder, MARKS.steps = False, outer_folder, sys.maxsize
            observer.pause(watched)
            coverage.note("ends")
            reply["locked"], reply["unlocked"] = sorted(coverage.locked), sorted(coverage.unlocked)
            now = {name: each.get(None) for name, each in self.variables.items()}
            call.seen["context"] = {k: v for k, v in now.items() if v is not context[k]}
            call.seen["seconds slept"] = float(slept() + sum(call.sent("sleep")))

    def _conclude(self, call: VariedCall, reply: messages.Reran) -> None:
        watched, self.watched = self.watched, None
        if watched is None:
            return
        error = call.outcome.error if isinstance(call.outcome, Raises) else None
        reply["steps"] = call.seen.pop("steps")
        watched.aspects = {name: value for name, value in call.seen.items() if value}
        if "tables" not in call.seen or call.has_large_table:
            watched.losses["lost"] = "a table is too large, or cannot be read"
        if entry := self.observer.end(watched, "result", call.outcome):
            reply["call"] = entry
        reply["why"] = watched.spoiled
        reply["faults"], reply["rows"] = TRAFFIC.faults_met, call.rows_changed
        reply["accident"] = bool(error and is_accident(error))
        reply["misread"] = isinstance(error, MISREAD) and _is_from_a_library(error)
        if "offer" in reply:
            reply["offer"]["answers"] = [*answers_to(call)]
            reply["offer"]["settings"] = [*settings_of(call)]
            reply["offer"]["outputs"] = _answered("process", "stdout")
            reply["offer"]["bodies"] = _answered("request", "body")


def _exposed_database() -> str | None:
    """A SQLite file outside the scratch folder, where no sandbox makes it read-only."""
    if ORDERS["confined"]:
        return None
    files = (database.file() for database in sqlite_databases())
    return next((f for f in files if f and not f.startswith(f"{ORDERS['scratch']}/")), None)


def _answered(kind: str, part: str) -> list[str]:
    answers = (each for (asked, _), each in TRAFFIC.answers.items() if asked == kind)
    return [each.get(part, b"")[:MAX_OFFERED_BYTES].decode("latin-1") for each in answers]


def _is_from_a_library(error: BaseException) -> bool:
    trace, files = error.__traceback__, list[str]()
    while trace:
        file = trace.tb_frame.f_code.co_filename
        files = [] if file in SOURCES else [*files, file]
        trace = trace.tb_next
    return any(f"/{name}/" in file for file in files for name in ("django/db", "sqlalchemy"))


def _overrun(number: int, frame: object) -> None:
    raise Overrun
