"""The part of a host that runs collected tests: on the code as it is, and on mutants."""

from __future__ import annotations

import os
import re
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from .. import functions, messages, orders
from ..forks import in_fork
from ..messages import Mutant
from ..seal import around_mutant
from ..suite import covering
from ..suite.outcomes import family, name_of, outcomes
from .replays import PATIENCE_S, ReplayHost, mutated

# In a test's id, pytest gives a value that it cannot print a number, as in `expected2`.
NUMBERED = re.compile(r"\b[a-z_]+\d+\b")


class SuiteHost(ReplayHost):
    def __init__(self, session: pytest.Session) -> None:
        super().__init__()
        self.session = session
        self.items = {name_of(item.nodeid): item for item in session.items}

    def test(self, cover: bool, timeout: float) -> dict[str, Any]:
        """Run every collected test."""

        def job() -> Iterator[Any]:
            if cover:
                self.session.config.pluginmanager.register(covering)
            yield self._run(list(self.items))

        return next(in_fork(job, timeout), {"outcomes": outcomes, "unfinished": True})

    def test_rewrite(self, rewrite: Any, tests: Sequence[str], timeout: float) -> dict[str, Any]:
        """Run these tests after a `rewrite` of one function, whose file is then put back."""

        def job() -> Iterator[Any]:
            yield self._run(tests) if functions.rewrite(*rewrite) else {"unswapped": True}

        file = Path(orders.TREE, rewrite[0][0])
        original, status = file.read_bytes(), file.stat()
        reply = next(in_fork(job, timeout), {"outcomes": outcomes, "unfinished": True})
        file.write_bytes(original)
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        return reply

    def _run(self, tests: Sequence[str]) -> dict[str, Any]:
        started = time.monotonic()
        for _ in self._each(tests):
            pass
        sys.settrace(None)
        return {
            "outcomes": outcomes,
            "covering": {"tests": covering.tests, "files": covering.files},
            "imported": orders.imported(),
            "seconds": time.monotonic() - started,
        }

    def sort_tests(self, families: list[str]) -> None:
        """Put the cases of these tests in an order that is the same in every process."""

        def rank(name: str) -> tuple[Any, ...]:
            file, line, _ = self.items[name].location
            return file, line or 0, NUMBERED.sub("", name)

        unordered = set(families)
        cases = iter(sorted((n for n in self.items if family(n) in unordered), key=rank))
        order = (next(cases) if family(n) in unordered else n for n in self.items)
        self.items = {name: self.items[name] for name in order}

    def test_mutant(
        self, mutant: Mutant | None, tests: Sequence[str], seconds: float
    ) -> messages.Tested:
        """Whether these tests fail on the mutant, if one is given, and the CPU time they took."""

        def job() -> Iterator[Any]:
            signal.setitimer(signal.ITIMER_PROF, seconds)  # which ends the process
            with around_mutant(), mutated(mutant, self.state) as valid:
                test = self._first_to_fail(tests) if valid else None
                yield {"failed": bool(test), "test": test, "seconds": sum(os.times()[:2])}

        # The limit is in CPU time. The clock only ends a test that waits for good.
        endless = messages.Tested(failed=True, test=None, seconds=seconds)
        return next(in_fork(job, 20 + 8 * seconds), endless)

    def test_mutants(
        self, mutants: list[tuple[Mutant, Sequence[str]]], seconds: float
    ) -> list[bool | None]:
        """Whether its tests fail on each. They share a fork, so a failure is checked without it.

        None where that leaves a doubt, or `seconds` run out. `test_mutant` can then tell.
        """

        def job(remaining: list[tuple[Mutant, Sequence[str]]]) -> Iterator[bool]:
            with around_mutant():
                yield from each_of(remaining)

        def each_of(remaining: list[tuple[Mutant, Sequence[str]]]) -> Iterator[bool]:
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
        outcomes.clear()
        for name in self._each(tests):
            if outcomes.get(name, "").startswith("failed"):
                self._tear_down()
                return name
        return None

    def _tear_down(self) -> None:
        """The fixtures that were kept for a next test, which is not going to run."""
        with suppress(Exception):
            self.session._setupstate.teardown_exact(None)

    def _each(self, tests: Sequence[str], before: Any = None) -> Iterator[str]:
        wanted = set(tests)
        renamed = {family(name) for name in wanted.difference(self.items)}
        names = [name for name in self.items if name in wanted or family(name) in renamed]
        following = [*(self.items[name] for name in names[1:]), None]
        for name, after in zip(names, following):
            if before:
                before(name)
            item = self.items[name]
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=after)
            yield name
