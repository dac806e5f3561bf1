"""Tests that are collected once on the incumbent, and run on one challenger after another."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property

from ouroboros.records import Baseline, Parity, Version
from ouroboros.target.hosts import Host, HostLost, hosted, suite_run_from
from ouroboros.target.parity import WHOLE_SUITE, patience_for, regressions_in
from ouroboros.target.target import Target

Place = tuple[str, str, int]
"""A function's path, name and first line."""


class WarmSuite:
    """For challengers that differ in the body of one function.

    Each runs in a fork, with its file in place and its function swapped in. What the old body did
    at import stays done, so the Crucible and Handoff run the tests again from a fresh start.
    """

    def __init__(
        self, target: Target, incumbent: Version, baseline: Baseline, tests: Collection[str] | None
    ) -> None:
        """It collects these `tests`, or all."""
        self.target, self.incumbent, self.baseline, self.tests = target, incumbent, baseline, tests
        self._stack = ExitStack()
        # A sandbox dies with the thread that started it, and agents' threads come and go.
        self._keeper = ThreadPoolExecutor(1)

    def close(self) -> None:
        with self._keeper:
            self._keeper.submit(self._stack.close).result()

    def check(self, place: Place, content: bytes, tests: Collection[str]) -> Parity | None:
        """None if only a fresh start can tell."""

        def run(file: bytes) -> dict[str, str]:
            host, timeout = self._host, patience_for(self.target, self.baseline)
            rewrite = [place, file.decode("latin-1")]
            reply = host.probe.test_rewrite(rewrite=rewrite, tests=[*tests], timeout=timeout)
            if reply.get("unswapped"):
                raise HostLost("The function could not be swapped.")
            return regressions_in(suite_run_from(host.copy, reply), tests, self.baseline)

        try:
            if regressions := run(content):
                # The failures must be the challenger's, and no flake or the fork's doing.
                original = self.target.clone.read(self.incumbent, place[0]) or b""
                if run(original) or not (WHOLE_SUITE in regressions or run(content)):
                    return None
        except HostLost:
            return None
        passed = 0 if regressions else len(tests)
        return Parity(passed=passed, regressions=regressions, set_aside=self.baseline.set_aside)

    @cached_property
    def _host(self) -> Host:
        copy = self._stack.enter_context(self.target.copy(self.incumbent))
        starting = hosted(copy, copy.test_profile(), self.tests)
        host = self._keeper.submit(self._stack.enter_context, starting).result()
        host.probe.find_functions()  # which waits for the import of the incumbent's files
        return host
