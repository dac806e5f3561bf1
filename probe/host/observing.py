"""The part of a host that watches calls where the tests make them."""

from __future__ import annotations

import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

from .. import messages, orders
from ..boundary import adapters
from ..forks import in_fork
from ..messages import TOO_MANY, UNWATCHED, Place
from ..observe import clock, marks
from ..observe import trace as operations
from ..observe.inplace import Observer
from ..observe.marks import MARKS
from ..observe.recorder import Recorder
from ..seal import around_mutant
from ..suite.call_count import CallCount
from ..suite.outcomes import outcomes
from ..values import roles
from .replays import UNLIMITED, mutated
from .tests import SuiteHost

# Some seconds of tracing.
CALLS_TRACED = 3_000_000
INSTRUMENTS = {each.__file__ for each in (marks, roles, operations)}


class ObservingHost(SuiteHost):
    def observe(
        self,
        tests: Sequence[str],
        subjects: list[Place],
        record: list[Place],
        whole: bool,
        effort: float,
        shared_calls: int,
        patience: int,
        until_spent: bool,
        now: float | None,
        mutant: messages.Mutant | None,
        timeout: float,
    ) -> messages.Observed:
        """Run tests on marked code, observing calls in place and perhaps recording them.

        Once its budgets, times `effort`, are spent, it only notes the marks that each test reaches,
        or stops if that is `until_spent`. With `patience`, a test may make so many times the usual
        number of calls. With `now`, the clock is a steady one that starts there.
        """

        def job() -> Iterator[Any]:
            self._mark()
            with around_mutant() if mutant else nullcontext(), mutated(mutant, self.state):
                yield from observed()

        def observed() -> Iterator[Any]:
            observer = Observer(subjects, whole, len(tests), effort, shared_calls)
            recorder = Recorder(record, subjects=subjects, effort=effort)
            seen, unread, hits, allowed = {}, {}, {}, effort * CALLS_TRACED
            sampled, skipped = [], 0
            count = CallCount(patience)
            self.session.config.pluginmanager.register(count)

            def trace(frame: Any, event: str, argument: Any) -> Any:
                count.calls += count.step
                # Each reading of `f_code` calls the audit hook, which most calls can be spared.
                file = frame.f_globals.get("__file__")
                if file not in orders.SOURCES and (
                    file in INSTRUMENTS or not (observer.running or recorder.taps)
                ):
                    return None
                code = frame.f_code
                count.watched += count.step
                if count.is_over() and code.co_filename in orders.SOURCES:
                    raise marks.Overrun  # which also ends the tracing
                tap = recorder.trace(frame, code) if record else None
                return observer.trace(frame, code) or tap

            def begin(test: str) -> None:
                adapters.watch_libraries()
                random.seed(0)
                clock.number_temporary_files()
                if not orders.ORDERS.get("has_services"):  # where the other's ids may be stored
                    clock.seed_entropy(test)
                if now is not None:
                    clock.steady()
                    clock.rewind_steady(now)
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
                for call in (each for each in unread[name] if not each["given"]):
                    call["hits"] = hits[name]
                so_far = observer.discarded[TOO_MANY] + observer.discarded[UNWATCHED]
                if so_far > skipped or count.is_over():
                    sampled.append(name)
                skipped = so_far
                MARKS.reset(UNLIMITED)
                allowed -= count.restart()
                if until_spent and (allowed <= 0 or observer.is_spent):
                    self._tear_down()
                    sampled += (left := [each for each in tests if each not in hits])
                    observer.discarded[UNWATCHED] += len(left)
                    break
            passed = [name for name in hits if outcomes.get(name) == "passed"]
            reached = {name: hits[name] for name in passed}
            left_out = {"unread": unread, "sampled": sampled, "discarded": observer.discarded}
            yield {"seen": seen, "hits": reached, **left_out, **recorder.report()}

        return next(in_fork(job, timeout), messages.Observed())
