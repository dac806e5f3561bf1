"""What has to run although its words are as they were, with no process started."""

import pytest

from tests.crucible.test_flows import change_of

SIBLING = """
def {}(folders):
    for folder in folders:
        if locked(folder):
            print(folder)
            {}
        yield {}
"""
SIBLINGS = SIBLING.format("a", "continue", "{0}") + SIBLING.format("b", "{1}", "{0}")
RAISING = "    if locked(folder):\n        raise OSError(name)\n"
CASES = {
    "a parameter that a helper is not given": (
        f"def f(folder, name):\n{RAISING}    return folder",
        f"def _g(folder):\n{RAISING}def f(folder, name):\n    _g(folder)\n    return folder",
        "raise OSError(name)",
    ),
    "an assignment that moved past a reader": (
        "def f(a, b):\n    a = a.lower()\n    if b:\n        print(a)\n    return a",
        "def f(a, b):\n    if b:\n        print(a)\n    a = a.lower()\n    return a",
        "print(a)",
    ),
    "a statement that a sibling had all along": (
        SIBLINGS.format("folder", "continue"),
        SIBLINGS.format("str(folder)", "pass"),
        "continue",
    ),
    "a statement that left its condition": (
        "def f(a, b):\n    if b:\n        print(b)\n        a = 1\n    return a",
        "def f(a, b):\n    if b:\n        print(b)\n    a = 1\n    return a",
        "b (never false)",
    ),
    "a constant that is compared with": (
        "_MOST = 10 * 1024\ndef f(a):\n    return size(a) > _MOST",
        "_MOST = 10_000\ndef f(a):\n    return size(a) > _MOST",
        "size(a) > _MOST (never with equal sides)",
    ),
}


def sites(before, after):
    changed = change_of(before, after).reach.changed
    return [site for each in changed for side in each.sides for site in side.marked.sites]


@pytest.mark.parametrize(("before", "after", "text"), CASES.values(), ids=CASES)
def test_it_is_required(before, after, text):
    assert text in [each.text for each in sites(before, after) if each.required]


def test_branches_that_trade_places_need_not_run():
    form = "def f(a, b):\n    if {}:\n        {}\n    else:\n        {}\n    return a"
    found = sites(form.format("b", "a = 1", "print(a)"), form.format("not b", "print(a)", "a = 1"))
    assert "print(a)" not in [each.text for each in found if each.required]


def test_a_test_of_a_helpers_result_may_have_to_go_both_ways():
    form = "def _g(a):\n    return {}\ndef f(a):\n    b = _g(a)\n    if b is None:\n        {}"
    found = sites(form.format("None", "return 1"), form.format("''", "return 2"))
    assert "b is None (never true)" in [each.text for each in found if each.is_fed]
