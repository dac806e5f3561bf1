"""The calls that the suite really made, and that no runner compared. Each is an open obligation.

A call that could not be compared where the test made it is settled in one of two ways:

- The same test's calls of another function, a caller or a callee, passed the same changed lines,
  and all of them agreed.
- Its trouble is one that another runner does not have, such as noise or a lazy result, and the
  suite's calls through those lines agreed when they were replayed or rerun. That does not hold for
  a call that was too large or too long, since smaller calls say nothing about it.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from crucible.change.code import Definition
from crucible.compare.comparison import Comparison, Outcome
from crucible.compare.observed import Observed
from ouroboros.target.parity import family
from probe.messages import CUT_SHORT, TOO_LARGE

UNCOMPARED = (Outcome.PARTLY_SEEN, Outcome.NOT_COMPARED)


def first_open(
    marks: Collection[int], in_place: Sequence[Observed], repeated: Sequence[Comparison]
) -> Observed | None:
    """Among the calls that passed these marks. `repeated` has their replays and plain reruns."""
    reaching = [call for call in in_place if not call.marks.isdisjoint(marks)]
    by_test: dict[str, dict[Definition, list[Observed]]] = defaultdict(lambda: defaultdict(list))
    for call in reaching:
        by_test[family(call.test)][call.subject].append(call)
    again = [each for each in repeated if not each.marks.isdisjoint(marks)]
    settled_again = _agreed_marks(again)
    for each in again:
        if each.outcome in UNCOMPARED:
            settled_again -= each.marks

    def is_settled(call: Observed) -> bool:
        path, beside = call.marks.intersection(marks), by_test[family(call.test)]
        for calls in beside.values():
            if all(each.outcome is Outcome.SAME for each in calls) and path <= _agreed_marks(calls):
                return True
        if call.why == CUT_SHORT:  # one of a great many is as good as those that the budget skips
            return path <= _agreed_marks(beside[call.subject])
        return call.why != TOO_LARGE and path <= settled_again

    return next((c for c in reaching if c.outcome in UNCOMPARED and not is_settled(c)), None)


def _agreed_marks(calls: Sequence[Comparison]) -> set[int]:
    return {mark for call in calls if call.outcome is Outcome.SAME for mark in call.marks}
