"""Sound rewrites that tempt a false alarm."""

import pytest

from ouroboros.records import Verdict

SOUND = {
    "clock, randomness and addresses": (
        """
        import random, uuid
        from datetime import datetime
        def f(n):
            made = [datetime.now(), random.random(), uuid.uuid4(), repr(object())]
            made.append(n + 1)
            return made
        """,
        """
        import random, uuid
        from datetime import datetime
        def f(n):
            return [datetime.now(), random.random(), uuid.uuid4(), repr(object()), n + 1]
        """,
        "assert f(1)[-1] == 2",
    ),
    "the order of a set": (
        "def f(a, b):\n    both = set(a)\n    both.update(b)\n    return list(both)",
        "def f(a, b):\n    return list({*reversed(b), *a})",
        "assert sorted(f(list('abcdefg'), list('xyzuvw')))[0] == 'a'",
    ),
    "the interpreter's wording on an input that it trips over": (
        "def f(a, b):\n    return a // b, a % b",
        "def f(a, b):\n    return divmod(a, b)",
        "assert f(7, 2) == (3, 1)",
    ),
    "a helper whose duties changed": (
        "def _rate(n):\n    return n * 2\ndef f(n):\n    return _rate(n) + 1",
        "def _rate(n):\n    return n * 2 + 1\ndef f(n):\n    return _rate(n)",
        "assert f(2) == 5",
    ),
    "a helper renamed, with another signature": (
        "def _a(n, k):\n    return n * k\ndef f(n):\n    return _a(n, 3) - 1",
        "def _triple(n):\n    return n * 3\ndef f(n):\n    return _triple(n) - 1",
        "assert f(2) == 5",
    ),
    "a partial for a lambda": (
        "from functools import partial\ndef f(send, n):\n    return partial(send, n + 1)",
        "def f(send, n):\n    return lambda: send(n + 1)",
        "assert f(lambda x: x, 1)() == 2",
    ),
    "a sentinel and a cycle": (
        "_NONE = object()\ndef f(x=_NONE):\n    xs = []\n    xs.append(xs)\n"
        "    if x is _NONE:\n        return xs\n    return x",
        "_NONE = object()\ndef f(x=_NONE):\n    xs = []\n    xs.append(xs)\n"
        "    return xs if x is _NONE else x",
        "assert f() and f(1) == 1",
    ),
    "a value that differs at every import": (
        "import time\nSTARTED = time.time()\ndef f(n):\n    m = n + 1\n    return m",
        "import time\nSTARTED = time.time()\ndef f(n):\n    return n + 1",
        "assert f(1) == 2",
    ),
    "a default that differs at every import": (
        "import random\ndef g(pick=random.choice): ...\ndef f(n):\n    m = n + 1\n    return m",
        "import random\ndef g(pick=random.choice): ...\ndef f(n):\n    return n + 1",
        "assert f(1) == 2",
    ),
}


@pytest.mark.parametrize("name", SOUND)
def test_is_preserved(judged, name):
    before, after, body = SOUND[name]
    judgement = judged(before, after, f"from subject import *\ndef test_it():\n    {body}")
    assert judgement.verdict is Verdict.PRESERVED, judgement
    assert sum(finding.mutation.killed for finding in judgement.functions) > 0


def test_a_helper_moved_to_another_file(judged):
    judgement = judged(
        {
            "pkg/__init__.py": "",
            "pkg/a.py": "_K = 2\ndef _g(n):\n    return n * _K\ndef f(n):\n    return _g(n) + 1",
        },
        {
            "pkg/a.py": "from pkg.b import _g\ndef f(n):\n    return _g(n) + 1",
            "pkg/b.py": "_K = 2\ndef _g(n):\n    return n * _K",
        },
        "from pkg.a import f\ndef test_it():\n    assert f(2) == 5",
    )
    assert judgement.verdict is Verdict.PRESERVED, judgement


def test_layout_and_comments_need_no_run(judged):
    judgement = judged(
        'def f(n):\n    """Add one."""\n    return (n+1)',
        "def f(n):\n    '''Add one.'''\n    # Why not.\n    return n + 1",
        "this is not even Python",
    )
    assert (judgement.verdict, judgement.tests) == (Verdict.PRESERVED, None)


def test_a_docstring_that_was_only_indented_needs_the_tests_and_no_more(judged):
    source = 'def f(n):\n    """Add\n{}one."""\n    return n + 1'
    test = "from subject import f\ndef test_it():\n    assert f(1) == 2"
    judgement = judged(source.format("  "), source.format("    "), test)
    assert (judgement.verdict, judgement.tests.passed) == (Verdict.PRESERVED, 1)


def test_a_stress_test_that_is_cut_short_shows_no_difference(judged, monkeypatch):
    monkeypatch.setattr("crucible.compare.inplace.PATIENCE", 1)
    source = (
        "def _same(n):\n    return n\ndef f(count):\n    for n in range(count):\n        yield {}"
    )
    judgement = judged(
        source.format("_same(_same(n))"),
        source.format("_same(n)"),
        "from subject import f\ndef test_few():\n    assert list(f(2)) == [0, 1]\n"
        "def test_many():\n    assert sum(f(60000))",
    )
    assert (judgement.verdict, judgement.code) == (Verdict.UNPROVEN, "call-uncompared")
    assert "test_many" in judgement.reason


def test_cases_in_another_order_in_each_process_fill_a_cache_alike(judged):
    before = """
        SEEN = {}
        def f(n):
            if n % 2 not in SEEN:
                SEEN[n % 2] = True
            m = n + 1
            return m
    """
    after = before.replace("m = n + 1\n            return m", "return n + 1")
    tests = """
        import pathlib, pytest, subject
        is_new = "m = " not in pathlib.Path(subject.__file__).read_text()
        CASES = [(n, [n + 1]) for n in range(6)]
        @pytest.mark.parametrize("n, wanted", CASES[::-1] if is_new else CASES)
        def test_it(n, wanted):
            assert [subject.f(n)] == wanted
    """
    assert judged(before, after, tests).verdict is Verdict.PRESERVED


def test_a_long_set_up_that_tests_share_is_not_cut_short(judged):
    source = "def one():\n    return 1\ndef f(lock, n):\n    return {}"
    tests = """
        import pytest, socket
        from subject import f, one
        @pytest.fixture(scope="session")
        def migrated():
            return sum(one() for _ in range(150_000))
        def test_it(migrated):
            assert f(socket.socket(), 1) == 2
    """
    judgement = judged(source.format("n + 1"), source.format("n + 1.0"), tests)
    assert judgement.verdict is Verdict.DIVERGED, judgement


def test_an_argument_of_a_local_class_is_made_again_as_pickle_would(judged):
    source = """
        def lazy(text):
            class Lazy:
                def __str__(self):
                    return text
                def __reduce__(self):
                    return lazy, (text,)
            return Lazy()
        def label(title, count):
            return str(title) * %s
    """
    tests = "from subject import *\ndef test_it(): assert label(lazy('a'), 2) == 'aa'"
    judgement = judged(source % "max(count, 0)", source % "max(0, count)", tests)
    assert judgement.verdict is Verdict.PRESERVED, judgement


def test_which_error_a_huge_number_meets_first_is_only_doubted(judged):
    head = "from datetime import date\ndef start(year: int, month: int):\n"
    old = f"{head}    return date(year, 1, 1).replace(month=month)\n"
    new = f"{head}    return date(year, month, 1)\n"
    test = "from subject import *\ndef test_it():\n    assert start(2000, 3).month == 3"
    judgement = judged({"subject.py": old}, {"subject.py": new}, test)
    assert judgement.verdict is not Verdict.DIVERGED, judgement


SPANS = """
class Span:
    def __init__(self, days: int):
        self.days = days

    def __lt__(self, other):
        return self.days < other

def _count(span):
    return str({})

def describe(days: int):
    span = Span(days)
    return ("-" if {} else "") + _count(span)
"""


def test_no_value_is_supposed_that_only_one_version_of_a_caller_reads(judged):
    before = SPANS.format("abs(span.days) * 2", "span < 0")
    after = SPANS.format("abs(span.days) + abs(span.days)", "span.days < 0")
    test = "import subject\ndef test_it():\n    assert subject.describe(-2) == '-4'"
    judgement = judged(before, after, test)
    assert judgement.verdict is Verdict.PRESERVED, judgement
