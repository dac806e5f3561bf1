"""Using mutants to test the observer.

If a test fails on a mutant, the mutant has an effect. If every call that this test made on the way
still looks the same to the observer, then the observer cannot see that effect, and its agreement on
that statement is worth nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from crucible.compare.mutation import Mutant
from crucible.compare.tester import Tester
from probe import messages
from probe.messages import Call, Place

# So that no call of the one test is left out.
SHARED_CALLS = 5000


@dataclass(frozen=True)
class BlindSpot:
    mutant: Mutant
    test: str


class BlindSpots:
    def __init__(self, tester: Tester, subjects: list[Place], timeout: float) -> None:
        """`subjects` are the functions whose calls are compared, in the challenger."""
        self.tester, self.subjects, self.timeout = tester, subjects, timeout
        self._controls: dict[str, messages.Observed] = {}

    def shown_by(self, mutant: Mutant) -> BlindSpot | None:
        if not (test := self.tester.killer(mutant)):
            return None
        if test not in self._controls:
            self._controls[test] = self._observe(test, None)
        control, mutated = self._controls[test], self._observe(test, mutant.orders)
        has_killed = test in control.get("hits", {}) and test not in mutated.get("hits", [test])
        if not has_killed or mutated["discarded"]:
            return None
        # The test stops where it fails, and makes no further call.
        theirs = mutated["seen"].get(test, [])
        ours = control["seen"][test][: len(theirs)]
        is_reached = any(not mutant.marks.isdisjoint(call["hits"]) for call in ours)
        return BlindSpot(mutant, test) if is_reached and _looks(ours) == _looks(theirs) else None

    def _observe(self, test: str, mutant: messages.Mutant | None) -> messages.Observed:
        return self.tester.host.probe.observe(
            tests=[test],
            subjects=self.subjects,
            record=[],
            whole=False,
            effort=1,
            shared_calls=SHARED_CALLS,
            patience=1,
            until_spent=False,
            now=None,
            mutant=mutant,
            timeout=self.timeout,
        )


def _looks(calls: Sequence[Call]) -> list[object]:
    return [(call["subject"], call["given"], call["digest"], call["traffic"]) for call in calls]
