"""A proof holds only where the rest of the project leaves its assumptions standing."""

import pytest

from crucible.checks.proof import proofs_of
from ouroboros.records import Verdict
from tests.crucible.test_flows import change_of

TEST = "import subject\ndef test_it():\n    subject.run([1, 2])"
HELPER = "def check(item):\n    return {}\n"
LOOP = """def run(items):
    for item in items:
        if check(item):
            return True
    return False
"""
ANY = "def run(items):\n    return any(check(item) for item in items)\n"
INLINE = "def run(items):\n    total = {}(items).count(1)\n    return str(total)\n"
NAMED = "def run(items):\n    copy = {}(items)\n    total = copy.count(1)\n    return str(total)\n"
PERCENT = "def run(items):\n    return '%s!' % (items,)\n"
F_STRING = "def run(items):\n    return f'{items}!'\n"
FREED = "class Note:\n    def __del__(self):\n        pass\n"
FORMATTED = "class Note:\n    def __format__(self, form):\n        return ''\n"


@pytest.mark.parametrize(
    ("head", "before", "after", "tier"),
    [
        (HELPER.format("item > 1"), LOOP, ANY, 2),
        (HELPER.format("next(iter([item]))"), LOOP, ANY, None),
        ("", INLINE.format("list"), NAMED.format("list"), 2),
        (FREED, INLINE.format("list"), NAMED.format("list"), None),
        ("opened = list\n", INLINE.format("opened"), NAMED.format("opened"), None),
        ("from builtins import list as made\n", INLINE.format("made"), NAMED.format("made"), None),
        ("", PERCENT, F_STRING, 2),
        (FORMATTED, PERCENT, F_STRING, None),
    ],
)
def test_tier_two_gives_way_to_a_search(judged, head, before, after, tier):
    proof = judged(head + before, head + after, TEST).proof
    assert (proof and proof.tier) == tier


@pytest.mark.parametrize(
    ("rest", "is_proved"), [("", True), ("def other(n):\n    return _step(n)\n", False)]
)
def test_a_helper_may_change_with_all_its_callers(judged, rest, is_proved):
    form = "def _step(items):\n    return {}\ndef run(items):\n    return {}\n" + rest
    before, after = (
        form.format("len(items)", "_step(items) + 1"),
        form.format("len(items) + 1", "_step(items)"),
    )
    judgement = judged(before, after, TEST)
    assert (judgement.verdict is Verdict.PRESERVED, bool(judgement.proof)) == (is_proved,) * 2


SCALED = "def _size(kb{}):\n    return kb * {}\n{}def run(n{}):\n    return _size(n{})\n"
HOOK = "class Wrapper{}:\n    def _split(self, t): return {}\n    def run(self, t): return {}\n"


def proved(before, after):
    return {each.definition.node.name for each in proofs_of(change_of(before, after), {})}


@pytest.mark.parametrize(
    ("decorator", "default", "expected"),
    [("", "", {"_size", "run"}), ("@limit(_size(1))\n", "", set()), ("", "=_size(1)", set())],
)
def test_a_helper_that_a_header_calls_is_not_proved_by_its_user(decorator, default, expected):
    before = SCALED.format("", 1024, decorator, default, "")
    after = SCALED.format(", unit=1000", "unit", decorator, default, ", 1024")
    assert proved(before, after) == expected


@pytest.mark.parametrize(("base", "expected"), [("", {"_split", "run"}), ("(TextWrapper)", set())])
def test_nor_is_one_that_a_foreign_base_may_call(base, expected):
    head = "from textwrap import TextWrapper\n"
    before = HOOK.format(base, "t.lower().split()", "self._split(t)")
    after = HOOK.format(base, "t.split()", "self._split(t.lower())")
    assert proved(head + before, head + after) == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "_T = {'a': 1}\nfor _k in 'b':\n    _T[_k] = 0\ndef run(k): return _T.get(k)",
            "def run(k): return {'a': 1}.get(k)",
        ),
        (
            "_N = 1\n_T = [lambda: _N]\ndef run():\n    a = _T[0]()\n    return a",
            "_N = 2\n_T = [lambda: _N]\ndef run():\n    return _T[0]()",
        ),
        (
            "class _A:\n    n = 1\ndef run():\n    a = str(_A())\n    return a",
            "class _A:\n    n = 2\ndef run():\n    return str(_A())",
        ),
    ],
)
def test_a_function_is_not_isolated_from_what_shapes_the_values_that_it_reads(before, after):
    assert not proved(before, after)
