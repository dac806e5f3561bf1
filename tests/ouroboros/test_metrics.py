import pytest

from ouroboros import metrics
from ouroboros.records import Size
from ouroboros.syntax import source


def test_layout_comments_and_docstrings_earn_nothing():
    spread = 'def f(a):\n    """Doc."""\n    # Why.\n    if a:\n'
    spread += "        return [\n            1,\n        ]\n"
    assert metrics.measure(spread) == metrics.measure("def f(a):\n    if a: return [1]\n")
    assert metrics.measure(spread) == Size(sloc=3, cognitive=1)


def test_only_complexity_over_ten_is_excess():
    def branches(count):
        return "def f(a):\n" + "    if a:\n        a()\n" * count

    assert [metrics.measure(branches(count)).excess for count in (9, 10, 12)] == [0, 1, 3]


def test_the_larger_gain_wins_and_then_the_smaller_diff():
    best = metrics.ordering(Size(sloc=1, cognitive=2), "-a\n-b\n+c\n")
    assert (
        best < metrics.ordering(Size(sloc=2), "-a\n") < metrics.ordering(Size(sloc=2), "-a\n+b\n")
    )


def test_code_that_does_not_parse_has_no_size():
    with pytest.raises(source.Unreadable):
        metrics.measure("def f(:\n")
