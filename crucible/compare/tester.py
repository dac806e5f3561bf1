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
        self._withholds_services = bool(host.copy.test_profile().services)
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
            mutant.tested = self._run(mutant, tests)["failed"] if failed is None else failed

    def exhaust(self, mutant: Mutant) -> None:
        """Ask every test that reaches it."""
        if mutant.tested is None:
            self.sample([mutant])
        if not mutant.tested:
            mutant.tested = self._run(mutant, self._reaching(mutant)[LIKELIEST:])["failed"]

    def killer(self, mutant: Mutant) -> str | None:
        """A test that fails on it. One that never ends does not count."""
        reaching = self._reaching(mutant)
        runs = (self._run(mutant, each) for each in (reaching[:LIKELIEST], reaching[LIKELIEST:]))
        return next((run["test"] for run in runs if run["failed"]), None)

    def _reaching(self, mutant: Mutant) -> list[str]:
        """First one test for each path through the code."""
        reaching = [test for test, marks in self.hits.items() if marks & mutant.marks]
        if self._withholds_services:  # a test that needs one must not spoil the others' control
            reaching = [test for test in reaching if not self._control([test])["failed"]]
        paths = {self.hits[test]: test for test in reaching}
        return [*dict.fromkeys((*paths.values(), *reaching))]

    def _run(self, mutant: Mutant, tests: Sequence[str]) -> messages.Tested:
        # Tests that fail without a mutant, for lack of their neighbours, kill nothing.
        if not tests or (control := self._control(tests))["failed"]:
            return {"failed": False, "test": None, "seconds": 0}
        return self.host.probe.test_mutant(
            mutant=mutant.orders, tests=tests, seconds=_limit(control)
        )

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
