"""What the comparer makes of a difference, given further runs of the incumbent."""

import functools

import pytest

from crucible.values.comparison import Likeness, differing_aspect
from tests.crucible.test_properties import encoded, likeness

SAME, UNKNOWN, DIFFERENT = Likeness


@pytest.mark.parametrize(
    ("old", "new", "again", "expected"),
    [
        (1, 2, 1, DIFFERENT),
        (1, 2, 3, SAME),
        (1, "2", 3, DIFFERENT),
        (1, 2, "3", UNKNOWN),
        ([1, "a"], [2, "a"], [3, "a"], SAME),
        ([1, "a"], [2, "b"], [3, "a"], DIFFERENT),
        ([1, "a"], [2, "a", "b"], [3, "a"], DIFFERENT),
        ([1, "a"], [2, "a"], [3, "a", "b"], UNKNOWN),
        ([1, "a"], [2, "b"], [None, "a"], DIFFERENT),
        ([1, "a"], [2, "a"], [None, "a"], UNKNOWN),
        ([[1, 2], 5], [[2, 1], 5], [[1, 2], 6], DIFFERENT),
        ("job 17 done", "job 18 done", "job 19 done", SAME),
        ("job 17 done", "job 18 done!", "job 19 done", DIFFERENT),
    ],
)
def test_noise_excuses_only_the_part_that_it_touches(old, new, again, expected):
    assert likeness(old, new, again) is expected


def test_a_run_that_agrees_makes_no_order_noise():
    assert likeness([1, 2, 3], [2, 1, 3], [1, 2, 3], [1, 2, 4]) is DIFFERENT


def test_members_that_vary_as_well_as_their_order_leave_it_open():
    assert likeness([1, 2], [1, 3], [2, 1], [1, 4]) is UNKNOWN


def test_only_a_call_would_tell_a_partial_from_a_closure():
    assert likeness(functools.partial(int, "1"), lambda: 1) is UNKNOWN


def test_a_difference_in_any_aspect_outranks_doubt_in_another():
    old, new, again = ({"result": encoded(n), "stdout": encoded("")} for n in (1, 2, None))
    assert differing_aspect(old, old, [again]) is SAME
    assert differing_aspect(old, new, [again]) is UNKNOWN
    assert differing_aspect(old, new) == "result"
    assert differing_aspect(old, new | {"stdout": encoded("!")}, [again]) == "stdout"
    assert differing_aspect(old, old | {"logs": encoded("!")}) == "logs"
    assert differing_aspect(old | {"logs": encoded("!")}, old) == "logs"
