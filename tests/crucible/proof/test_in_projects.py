"""A proof holds only where the rest of the project leaves its assumptions standing."""

import pytest

from ouroboros.records import Verdict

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
