"""Which tests are observed for a change."""

from collections.abc import Sequence

from crucible.change.code import Definition
from crucible.change.reach import Reach
from ouroboros.records import Baseline, Unit

# A caller or a sibling is only a source of inputs, so a sample of its tests will do.
TESTS_FOR_A_NEIGHBOUR = 12
# All the tests of a proved function have passed, and a check on the prover watches only a sample.
TESTS_IF_PROVED, TESTS_FOR_A_NEIGHBOUR_IF_PROVED = 40, 1
MOST_NAMESAKES = 50


def covering(baseline: Baseline, reach: Reach, is_proved: bool = False) -> list[str]:
    """The tests that reach the change, and some for each function that may lead to it."""
    most_own = TESTS_IF_PROVED if is_proved else None
    most_near = TESTS_FOR_A_NEIGHBOUR_IF_PROVED if is_proved else TESTS_FOR_A_NEIGHBOUR
    own = (tests_of(baseline, each.old.definition, most_own) for each in reach.changed if each.old)
    near = (tests_of(baseline, each, most_near) for each in (*reach.callers, *reach.siblings))
    return [*dict.fromkeys(test for tests in (*own, *near) for test in tests)]


def tests_of(baseline: Baseline, definition: Definition, most: int | None) -> Sequence[str]:
    """With those of its namesakes, as the baseline's numbers also count overloads."""
    unit = str(Unit(path=definition.path, qualname=definition.key[1].partition("#")[0]))
    namesakes = (unit, *(f"{unit}#{number}" for number in range(2, MOST_NAMESAKES)))
    tests = [*dict.fromkeys(t for each in namesakes for t in baseline.covering.get(each, ()))]
    return tests[:: 1 + len(tests) // most] if most else tests
