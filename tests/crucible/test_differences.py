"""Changes that the tests miss, each of another kind. All must be caught, most with a test."""

import zlib

import pytest

from ouroboros.records import Verdict

# name: before, after, the body of the one test, and words of the aspect that differs
CHANGES = {
    "true is not one": (
        "def f(n):\n    return 1 if n > 0 else 0",
        "def f(n):\n    return n > 0",
        "assert f(2) == 1",
        "outcome",
    ),
    "order of a dict": (
        "def f(n):\n    return {'a': n, 'b': 1}",
        "def f(n):\n    return {'b': 1, 'a': n}",
        "assert f(2)['a'] == 2",
        "outcome",
    ),
    "an __eq__ that says yes": (
        "class V:\n    def __eq__(s, o): return True\ndef f(n):\n    v = V(); v.n = n; return v",
        "class V:\n    def __eq__(s, o): return True\ndef f(n):\n    v = V(); v.n = -n; return v",
        "assert f(2) == f(2)",
        "outcome",
    ),
    "the argument itself instead of a copy": (
        "def f(xs):\n    return [x for x in xs]",
        "def f(xs):\n    return xs",
        "assert f([1]) == [1]",
        "xs",
    ),
    "a result shared between calls": (
        "def f():\n    return [1, 2]",
        "_ALL = [1, 2]\ndef f():\n    return _ALL",
        "assert f() == [1, 2]",
        "call 2",
    ),
    "a module variable": (
        "seen = []\ndef f(n):\n    seen.append(n)\n    return n",
        "seen = []\ndef f(n):\n    return n",
        "assert f(1) == 1",
        "subject.seen",
    ),
    "a class variable": (
        "class C:\n    count = 0\ndef f():\n    C.count += 1",
        "class C:\n    count = 0\ndef f():\n    C.count = 1",
        "assert f() is None",
        "subject.C.count",
    ),
    "how much of an iterator is taken": (
        "def f(xs):\n    return [x for x in xs if x > 1][:1] != []",
        "def f(xs):\n    return any(x > 1 for x in xs)",
        "assert f(iter([1, 2]))",
        "items taken",
    ),
    "the order of calls to mocks": (
        "def f(a, b):\n    a.open()\n    b.close()",
        "def f(a, b):\n    b.close()\n    a.open()",
        "from unittest.mock import Mock; a = Mock(); f(a, Mock()); assert a.open.called",
        "callbacks",
    ),
    "output": (
        "def f(n):\n    if n < 0:\n        print('below')\n    return n",
        "def f(n):\n    return n",
        "assert f(1) == 1",
        "stdout",
    ),
    "a warning": (
        "import warnings\ndef f(n):\n    if n == 77:\n        warnings.warn('odd')\n    return n",
        "import warnings\ndef f(n):\n    return n",
        "assert f(1) == 1",
        "warnings",
    ),
    "an async generator": (
        "async def f(n):\n    for i in range(n):\n        yield i",
        "async def f(n):\n    for i in range(min(n, 5)):\n        yield i",
        "import asyncio; assert asyncio.run(f(2).__anext__()) == 0",
        "outcome",
    ),
    "a closure, called later": (
        "def f(k):\n    return lambda n: n // k",
        "def f(k):\n    return lambda n: int(n / k)",
        "assert f(2)(5) == 2",
        "handed out",
    ),
    "an object that only quacks": (
        "def f(m):\n    return [k for k in m.keys()] if hasattr(m, 'keys') else []",
        "def f(m):\n    return [k for k in m] if hasattr(m, 'keys') else []",
        "assert f({'a': 1}) == ['a'] and f(3) == []",
        "outcome",
    ),
    "slots and decimals": (
        "from decimal import Decimal\nclass P:\n    __slots__ = ['v']\n"
        "def f(d: Decimal):\n    p = P(); p.v = d * 1; return p",
        "from decimal import Decimal\nclass P:\n    __slots__ = ['v']\n"
        "def f(d: Decimal):\n    p = P(); p.v = d.normalize(); return p",
        "assert f(Decimal('1.50')).v == Decimal('1.5')",
        "outcome",
    ),
    "a private helper, seen through its caller": (
        "def _band(n):\n    return n >= 50\ndef f(n):\n    return 'hi' if _band(n * 2) else 'lo'",
        "def _band(n):\n    return n > 50\ndef f(n):\n    return 'hi' if _band(n * 2) else 'lo'",
        "assert f(1) == 'lo'",
        "outcome",
    ),
    "an empty variable of the environment": (
        "import os\ndef f():\n    return os.environ.get('SHOP') or 'main'",
        "import os\ndef f():\n    return os.environ.get('SHOP', 'main')",
        "assert f() == 'main'",
        "outcome",
    ),
    "an import": (
        "from math import floor as _down\ndef f(x):\n    return _down(x)",
        "from math import trunc as _down\ndef f(x):\n    return _down(x)",
        "assert f(1.5) == 1",
        "outcome",
    ),
    "a private class attribute": (
        "class C:\n    _top = 9\n    def g(s, n):\n        return min(n, s._top)\nf = C().g",
        "class C:\n    _top = 8\n    def g(s, n):\n        return min(n, s._top)\nf = C().g",
        "assert C().g(1) == 1",
        "outcome",
    ),
    "a subclass's override": (
        "class C:\n    @classmethod\n    def unit(cls):\n        return 1\n"
        "    def twice(self):\n        return 2 * self.unit()",
        "class C:\n    @classmethod\n    def unit(cls):\n        return 1\n"
        "    def twice(self):\n        return 2 * C.unit()",
        "assert C().twice() == 2",
        "callbacks",
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_is_caught_with_a_test(judged, name):
    before, after, body, aspect = CHANGES[name]
    judgement = judged(before, after, f"from subject import *\ndef test_it():\n    {body}")
    assert judgement.verdict is Verdict.DIVERGED, judgement
    example = next(f.counterexample for f in judgement.functions if f.counterexample)
    assert aspect in example.aspect
    assert example.test, example


def test_a_counterexample_is_shrunk(judged):
    judgement = judged(
        "def f(xs):\n    return [x for x in xs if x >= 0]",
        "def f(xs):\n    return [x for x in xs if x > 0]",
        "from subject import f\ndef test_it():\n    assert f([5, -3, 12, 8]) == [5, 12, 8]",
    )
    example = judgement.functions[0].counterexample
    assert (example.call, example.incumbent, example.challenger) == ("xs = [0]\nf(xs)", "[0]", "[]")


def test_a_file_left_open(judged):
    judgement = judged(
        "def f(path):\n    with open(path) as file:\n        return file.read()",
        "def f(path):\n    return open(path).read()",
        "from subject import f\ndef test_it():\n    assert f(__file__)",
    )
    assert judgement.verdict is Verdict.DIVERGED


def test_arguments_that_cannot_be_copied_are_compared_in_place(judged):
    judgement = judged(
        "def f(end):\n    return [end.recv(2).decode()]",
        "def f(end):\n    return (end.recv(2).decode(),)",
        """
        import socket
        from subject import f
        def test_it():
            a, b = socket.socketpair()
            a.send(b"hi")
            assert f(b)[0] == "hi"
        """,
    )
    example = judgement.functions[0].counterexample
    assert judgement.verdict is Verdict.DIVERGED
    assert (example.incumbent, example.challenger, example.test) == ("['hi']", "('hi',)", None)


def test_a_workload_supplies_inputs(judged):
    check = "import zlib\ndef f(s):\n    return zlib.crc32(s.encode()) % 100003 == {}"
    rare = zlib.crc32(b"from the workload") % 100003
    judgement = judged(
        {
            "subject.py": check.format(rare),
            "scripts/use.py": "import subject\nsubject.f('from the workload')",
        },
        check.format(-1),
        "from subject import f\ndef test_it():\n    assert not f('a')",
        workload="python scripts/use.py",
    )
    assert "from the workload" in judgement.functions[0].counterexample.call


def test_secrets_do_not_reach_the_report(judged, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2-hunter2")
    judgement = judged(
        "import os\ndef f():\n    return [os.environ.get('SHOP_TOKEN', '')]",
        "import os\ndef f():\n    return (os.environ.get('SHOP_TOKEN', ''),)",
        "from subject import f\ndef test_it():\n    assert f()[0]",
        sandbox={"env": ["SHOP_TOKEN"]},
    )
    assert judgement.verdict is Verdict.DIVERGED
    assert "hunter2" not in judgement.model_dump_json()


def test_an_option_is_tried_at_the_value_that_it_is_compared_with(judged):
    code = """
        class Door:
            def __init__(self, code):
                self._code = code[::-1] + "#"
            def knock(self, times, word="hello"):
                if times > 2{}:
                    return "open"
                return "shut"
    """
    tests = "from subject import *\ndef test_it():\n    assert Door('k9').knock(3) == 'open'\n"
    before = code.format(" or self._code == word")
    assert judged(before, code.format(""), tests).verdict is Verdict.DIVERGED


def test_a_text_deep_in_an_object_is_tried_just_beyond_its_pattern(judged):
    code = """
        import re
        class Parcel:
            def __init__(self, labels, route):
                self.labels, self.route = labels, route
            def is_local(self, depot):
                return bool(re.{}(depot + "-[0-9]+", self.route))
    """
    parcel = "Parcel([f'label {n}' for n in range(200)], 'nw-3')"
    tests = f"from subject import *\ndef test_it():\n    assert {parcel}.is_local('nw')\n"
    before, after = code.format("fullmatch"), code.format("match")
    judgement = judged(before, after, tests, crucible={"executions": 60})
    assert judgement.verdict is Verdict.DIVERGED, judgement


def test_a_type_that_is_asked_about_is_tried_among_the_arguments_that_an_object_keeps(judged):
    code = """
        class Order:
            def __init__(self):
                self._notes = ()
            def note(self, *notes):
                self._notes = notes
            def text(self):
                return [{} if isinstance(n, Order) else n for n in self._notes]
    """
    tests = "from subject import *\ndef test_it():\n    assert Order().text() == []\n"
    judgement = judged(code.format("'an order'"), code.format("'order'"), tests)
    assert judgement.verdict is Verdict.DIVERGED
