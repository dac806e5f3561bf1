"""The part of a host that runs a test again, with one of its calls varied."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .. import messages
from ..boundary.reruns import TEST_SECONDS, Reruns
from ..forks import in_fork
from ..messages import Killed, Mutant, Place
from .replays import mutated
from .tests import SuiteHost


class RerunHost(SuiteHost):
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
                    return messages.with_effects(reply["call"]) if "call" in reply else None

                for mutant in mutants:
                    killer = None
                    for index in mutant["scripts"]:
                        reruns.set_up(orders[index])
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
