"""The part of a host that watches calls where the tests make them."""

from __future__ import annotations

import random
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from .. import messages, orders
from ..boundary import adapters
from ..forks import in_fork
from ..messages import UNWATCHED, Place
from ..observe import marks
from ..observe.inplace import Observer
from ..observe.marks import MARKS
from ..observe.recorder import Recorder
from ..suite.call_count import CallCount
from ..suite.outcomes import outcomes
from .replays import UNLIMITED
from .tests import SuiteHost

# Some seconds of tracing.
CALLS_TRACED = 3_000_000


class ObservingHost(SuiteHost):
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
            passed = [name for name in hits if outcomes.get(name) == "passed"]
            reached = {name: hits[name] for name in passed}
            left_out = {"unread": unread, "discarded": observer.discarded}
            yield {"seen": seen, "hits": reached, **left_out, **recorder.report()}

        return next(in_fork(job, timeout), messages.Observed())
