"""Running mutants against the project's own tests."""

from collections.abc import Collection, Mapping, Sequence

from crucible.compare.mutation import Mutant
from ouroboros.target.hosts import Host
from probe import messages

# A mutant meets so many tests first. It meets the rest only if the score turns on it.
LIKELIEST = 25
# Beside tests as quick as this, in CPU time, a fork for each mutant would be much of the cost.
QUICK_SECONDS = 0.25
# Tests are taken to be endless after this long, plus so many times what they took without a mutant.
LEAST_SECONDS, SLOWER = 0.5, 5


class Tester:
    def __init__(self, host: Host, hits: Mapping[str, Collection[int]]) -> None:
        """`hits` are the challenger's marks, by the test that reaches them."""
        self.host = host
        self.hits = {test: frozenset(marks) for test, marks in hits.items()}
        self._controls: dict[frozenset[str], messages.Tested] = {}

    def sample(self, mutants: Sequence[Mutant]) -> None:
        """Ask the tests that are likeliest to kill each."""
        asked = {mutant: self._reaching(mutant)[:LIKELIEST] for mutant in mutants}
        answers: Sequence[bool | None] = [None] * len(asked)
        most = max(asked.values(), key=len, default=[])
        if len(asked) > 1 and (control := self._control(most))["seconds"] < QUICK_SECONDS:
            answers = self.host.probe.test_mutants(
                mutants=[(mutant.orders, tests) for mutant, tests in asked.items()],
                seconds=_limit(control),
            )
        for (mutant, tests), failed in zip(asked.items(), answers, strict=True):
            mutant.tested = self._kill(mutant, tests) if failed is None else failed

    def exhaust(self, mutant: Mutant) -> None:
        """Ask every test that reaches it."""
        if mutant.tested is None:
            self.sample([mutant])
        mutant.tested = mutant.tested or self._kill(mutant, self._reaching(mutant)[LIKELIEST:])

    def _reaching(self, mutant: Mutant) -> list[str]:
        """First one test for each path through the code."""
        reaching = [test for test, marks in self.hits.items() if marks & mutant.marks]
        paths = {self.hits[test]: test for test in reaching}
        return [*dict.fromkeys((*paths.values(), *reaching))]

    def _kill(self, mutant: Mutant, tests: Sequence[str]) -> bool:
        # Tests that fail without a mutant, for lack of their neighbours, kill nothing.
        if not tests or (control := self._control(tests))["failed"]:
            return False
        tested = self.host.probe.test_mutant(
            mutant=mutant.orders, tests=tests, seconds=_limit(control)
        )
        return tested["failed"]

    def _control(self, tests: Sequence[str]) -> messages.Tested:
        """Without a mutant."""
        if (key := frozenset(tests)) not in self._controls:
            timeout = self.host.copy.target.settings.sandbox.timeout
            self._controls[key] = self.host.probe.test_mutant(
                mutant=None, tests=tests, seconds=timeout
            )
        return self._controls[key]


def _limit(control: messages.Tested) -> float:
    return LEAST_SECONDS + SLOWER * control["seconds"]
