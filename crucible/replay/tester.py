"""Running mutants against the project's own tests."""

from collections.abc import Collection, Mapping, Sequence

from crucible.replay.mutation import Mutant
from ouroboros.probe import messages
from ouroboros.target.hosts import Host

# A mutant meets so many tests first. It meets the rest only if the score turns on it.
LIKELIEST = 25


class Tester:
    def __init__(self, host: Host, hits: Mapping[str, Collection[int]]) -> None:
        """`hits` are the challenger's marks, by the test that reaches them."""
        self.host = host
        self.hits = {test: frozenset(marks) for test, marks in hits.items()}
        self._controls: dict[tuple[str, ...], messages.Tested] = {}

    def sample(self, mutants: Sequence[Mutant]) -> None:
        """Ask the tests that are likeliest to kill each."""
        asked = {mutant: self._reaching(mutant)[:LIKELIEST] for mutant in mutants}
        orders = [(mutant.orders, tests) for mutant, tests in asked.items()]
        answers = self.host.probe.test_mutants(mutants=[*orders]) if orders else []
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

    def _kill(self, mutant: Mutant, chosen: Sequence[str]) -> bool:
        if not (tests := tuple(sorted(chosen))):
            return False
        if tests not in self._controls:
            self._controls[tests] = self._ask(None, tests, 600)
        control = self._controls[tests]
        # Tests that fail without a mutant, for lack of their neighbours, kill nothing.
        if control["failed"]:
            return False
        return bool(self._ask(mutant.orders, tests, 0.5 + 5 * control["seconds"])["failed"])

    def _ask(
        self, mutant: messages.Mutant | None, tests: Sequence[str], seconds: float
    ) -> messages.Tested:
        return self.host.probe.test_mutant(mutant=mutant, tests=tests, seconds=seconds)
