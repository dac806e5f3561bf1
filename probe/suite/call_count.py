"""A pytest plugin that says when a test has made too many calls to be observed any further."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pytest

# A stress test would take minutes under the tracer, and shows little after its start.
MOST_WATCHED = 100_000
# A framework makes many for one request, and those that lead to nothing of ours cost little.
MOST_CALLS = 1_000_000


class CallCount:
    def __init__(self, patience: int) -> None:
        self.most_watched, self.most_calls = patience * MOST_WATCHED, patience * MOST_CALLS
        self.calls = self.watched = 0
        self.step = 1
        """What a call adds to the counts."""

    def is_over(self) -> bool:
        return (self.watched > self.most_watched or self.calls > self.most_calls) and bool(
            self.step
        )

    def restart(self) -> int:
        """Returns the calls so far."""
        calls, self.calls, self.watched = self.calls, 0, 0
        return calls

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        """Cutting a shared fixture short, such as a database's migrations, would fail all tests."""
        step = self.step
        self.step = step if fixturedef.scope == "function" else 0
        yield
        self.step = step
