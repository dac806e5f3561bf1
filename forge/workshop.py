"""What contests on one incumbent can share: a copy to read and lint in, and collected tests."""

import threading
from collections.abc import Collection
from contextlib import ExitStack

from ouroboros.records import Baseline, Parity, Version
from ouroboros.target import Copy, Target
from ouroboros.target.warm import Place, WarmSuite


class Workshop:
    """Nothing is made until it is needed. Threads may share it."""

    def __init__(
        self,
        target: Target,
        incumbent: Version,
        baseline: Baseline,
        tests: Collection[str] | None = None,
    ) -> None:
        """Its contests run only these `tests`, or any."""
        self._facts = target, incumbent, baseline, tests
        self._stack, self._lock = ExitStack(), threading.Lock()
        self._copy: Copy | None = None
        self._idle: list[WarmSuite] = []

    def close(self) -> None:
        for suite in self._idle:
            self._stack.callback(suite.close)
        self._stack.close()

    @property
    def copy(self) -> Copy:
        target, incumbent, _, _ = self._facts
        with self._lock:
            self._copy = self._copy or self._stack.enter_context(target.copy(incumbent))
            return self._copy

    def check(self, place: Place, content: bytes, tests: Collection[str]) -> Parity | None:
        """As `WarmSuite.check`. A suite is used again only if the challenger left it sound."""
        with self._lock:
            suite = self._idle.pop() if self._idle else WarmSuite(*self._facts)
        parity = None
        try:
            parity = suite.check(place, content, tests)
        finally:
            if parity and parity.holds:
                self._idle.append(suite)
            else:
                suite.close()
        return parity
