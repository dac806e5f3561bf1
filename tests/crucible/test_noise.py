"""What the comparer makes of a difference, given further runs of the incumbent."""

import pytest

from crucible.values.comparison import Likeness, differing_aspect
from tests.crucible.test_properties import encoded, likeness

SAME, NOISY, UNKNOWN, DIFFERENT = Likeness


@pytest.mark.parametrize(
    ("old", "new", "again", "expected"),
    [
        (1, 2, 1, DIFFERENT),
        (1, 2, 3, NOISY),
        (1, "2", 3, DIFFERENT),
        (1, 2, "3", UNKNOWN),
        ([1, "a"], [2, "a"], [3, "a"], NOISY),
        ([1, "a"], [2, "b"], [3, "a"], DIFFERENT),
        ([1, "a"], [2, "a", "b"], [3, "a"], DIFFERENT),
        ([1, "a"], [2, "a"], [3, "a", "b"], UNKNOWN),
        ([1, "a"], [2, "b"], [None, "a"], DIFFERENT),
        ([1, "a"], [2, "a"], [None, "a"], UNKNOWN),
        ([[1, 2], 5], [[2, 1], 5], [[1, 2], 6], DIFFERENT),
        ("job 17 done", "job 18 done", "job 19 done", NOISY),
        ("job 17 done", "job 18 done!", "job 19 done", DIFFERENT),
        ("key a-b_cd end", "key abc-de end", "key xy-zuv end", NOISY),
        ("key a-b_cd end", "key abc-d end", "key x-y-uv. end", UNKNOWN),
        ("a-bc sent d-e", "abc. lost fgh", "xyz. sent uvw", UNKNOWN),
        ("key a-b-cd end", "key abc-de fin", "key xy-zuv end", UNKNOWN),
    ],
)
def test_noise_excuses_only_the_part_that_it_touches(old, new, again, expected):
    assert likeness(old, new, again) is expected


def test_a_run_that_agrees_makes_no_order_noise():
    assert likeness([1, 2, 3], [2, 1, 3], [1, 2, 3], [1, 2, 4]) is DIFFERENT


def test_members_that_vary_as_well_as_their_order_leave_it_open():
    assert likeness([1, 2], [1, 3], [2, 1], [1, 4]) is UNKNOWN


def test_another_hash_seed_excuses_another_order_and_nothing_else():
    def answer(old, new, reseeded):
        old, new, reseeded = ({"result": encoded(each)} for each in (old, new, reseeded))
        return differing_aspect(old, new, [old], [reseeded])

    assert answer(["a", "b"], ["b", "a"], ["b", "a"]) is SAME
    assert answer(17, -17, 95) is UNKNOWN
    assert answer(17, -17, 17) == "result"


def test_a_difference_in_any_aspect_outranks_doubt_in_another():
    old, new, again = ({"result": encoded(n), "stdout": encoded("")} for n in (1, 2, None))
    assert differing_aspect(old, old, [again]) is SAME
    assert differing_aspect(old, new, [again]) is UNKNOWN
    assert differing_aspect(old, new) == "result"
    assert differing_aspect(old, new | {"stdout": encoded("!")}, [again]) == "stdout"
    assert differing_aspect(old, old | {"logs": encoded("!")}) == "logs"
    assert differing_aspect(old | {"logs": encoded("!")}, old) == "logs"


def test_an_address_that_the_code_has_wrapped_is_noise_and_a_number_beside_it_is_not():
    def answer(old, new, reseeded):
        old, new, reseeded = ({"result": encoded([each])} for each in (old, new, reseeded))
        return differing_aspect(old, new, [old], [reseeded])

    old, elsewhere = "0x|7|f|f|2|e|c|5|0 n=1", "0x|7|f|f|9|1|0|b|0 n=1"
    assert answer(old, "0x|7|f|a|2|1|e|8|0 n=1", elsewhere) is NOISY
    assert answer(old, "0x|7|f|f|2|e|c|5|0 n=2", elsewhere) == "result"
    assert answer(old, "0x|7|f|a|2|1|e|8|0 m=1", elsewhere) == "result"
