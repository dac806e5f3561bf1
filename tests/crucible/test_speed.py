"""Work that grows faster is a change, and a busy machine is not."""

import textwrap

import pytest

from crucible.checks.speed import Cost, counted_order, grows_faster, slowdown
from ouroboros.records.reasons import Reason

# Each has the old source, the new one, and a test's assertion.
WORSE = {
    "common": (
        "def common(a, b):\n    known = set(b)\n    return [x for x in a if x in known]",
        "def common(a, b):\n    known = list(b)\n    return [x for x in a if x in known]",
        "common([1, 2, 3], [2, 3, 4]) == [2, 3]",
    ),
    "drain": (
        """
        def drain(jobs):
            waiting, total = collections.deque(jobs), 0
            while waiting:
                total += waiting.popleft()
            return total
        """,
        """
        def drain(jobs):
            waiting, total = list(jobs), 0
            while waiting:
                total += waiting.pop(0)
            return total
        """,
        "drain([1, 2, 3]) == 6",
    ),
    "price": (
        "def price(prices: dict[str, int], code: str):\n    return prices.get(code)",
        "def price(prices: dict[str, int], code: str):\n"
        "    return {k: v for k, v in prices.items()}.get(code)",
        "price({'a': 1, 'b': 2}, 'b') == 2",
    ),
    "rare": (
        """
        def rare(text):
            counts = collections.Counter(text.split())
            return [word for word in text.split() if counts[word] == 1]
        """,
        """
        def rare(text):
            words = text.split()
            return [word for word in words if words.count(word) == 1]
        """,
        "rare('to be or not to be') == ['or', 'not']",
    ),
    "Log.note": (
        """
        class Log:
            def __init__(self):
                self.lines = []
            def note(self, line):
                self.lines.append(line)
                return len(self.lines)
        """,
        """
        class Log:
            def __init__(self):
                self.lines = []
            def note(self, line):
                self.lines.append(line)
                return len(list(self.lines))
        """,
        "Log().note('a') == 1",
    ),
}
SOUND = {
    "total": (
        "def total(sizes):\n    return sum(sizes)",
        "def total(sizes):\n    n = 0\n    for size in sizes:\n        n = n + size\n    return n",
        "total([1, 2]) == 3",
    ),
    "largest": (
        "def largest(rows):\n    return max([len(row) for row in rows], default=0)",
        "def largest(rows):\n    return sorted([0, *map(len, rows)])[-1]",
        "largest(['a', 'bc']) == 2",
    ),
}


def test_work_of_a_higher_order_is_held_back_and_another_way_to_loop_is_not(judged):
    old, new, checks = zip(*WORSE.values(), *SOUND.values(), strict=True)
    before, after = (
        "\n".join(["import collections", *map(textwrap.dedent, v)]) for v in (old, new)
    )
    tests = "from subject import *\ndef test():\n    assert " + " and ".join(checks)
    judgement = judged(before, after, tests, crucible={"executions": 1, "mutation_score": 0})
    codes = {each.name.removeprefix("subject."): each.code for each in judgement.functions}
    assert {name: codes[name] for name in WORSE} == dict.fromkeys(WORSE, Reason.GROWS_FASTER)
    assert {name: codes[name] for name in SOUND} == dict.fromkeys(SOUND, Reason.AGREED)


@pytest.mark.parametrize(
    ("lines", "seconds", "expected"),
    [(1, 4.6, 1), (3, 1.2, 1), (3, 3, 3), (1, 50, 50)],
    ids=["noise", "lines in place of C", "more lines", "more inside C"],
)
def test_time_alone_stands_against_a_change_only_beyond_all_noise(lines, seconds, expected):
    def measure(counted):
        works = ((10_000, 0.01), (10_000 * lines, 0.01 * seconds))
        return [[{"lines": count, "seconds": time, "items": 1}] for count, time in works]

    assert slowdown(measure, 2) == pytest.approx(expected)


def test_a_constant_factor_is_no_growth():
    assert not grows_faster([Cost(0.001, 0.03), Cost(0.004, 0.12)], is_counted=True)
    assert grows_faster([Cost(0.001, 0.03), Cost(0.004, 0.48)], is_counted=False)
    assert counted_order([5000 + 3 * size for size in (16, 64, 256)]) == 1
