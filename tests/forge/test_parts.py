"""Splitting a patch into parts, and putting some of them together again."""

import inspect
import itertools
import textwrap

import pytest

from forge.parts.assembly import Outdated, applied
from forge.parts.changes import changes_between
from forge.parts.split import split
from forge.parts.unions import best_union, edits_of
from forge.parts.unreached import trimmed
from ouroboros.records import Finding, Unit

BEFORE = '''#!/usr/bin/env python
"""Orders."""

from math import ceil, floor

LIMIT = 10
# It counts items.


def _same(value):
    return value


def up(n):
    result = ceil(_same(n))
    return result


def down(n):
    result = floor(n)
    result = result + 0
    return result


class Basket:
    """Holds items."""

    def __init__(self):
        self.items = []
        self._calls = 0

    @property
    def size(self):
        count = 0
        for _ in self.items:
            count += 1
        return count

    @size.setter
    def size(self, count):
        self._calls += 1
        del self.items[count:]
        # Nothing else changes.
'''
AFTER = '''#!/usr/bin/env python
"""Orders."""

from math import ceil, trunc

LIMIT = 10
# It counts items.


def _unused():
    pass


def up(n):
    return ceil(n)


def _whole(n):
    return trunc(n)


def down(n):
    return _whole(n)


class Basket:
    """Holds items."""

    def __init__(self):
        self.items = []

    @property
    def size(self):
        return len(self.items)

    @size.setter
    def size(self, count):
        del self.items[count:]
        # Nothing else changes.
'''


def parts_of(before, after, origin=""):
    sides = ({"m.py": textwrap.dedent(text).encode()} for text in (before, after))
    return {part.name: part for part in split(*sides, origin=origin)}


def made(before, *parts):
    return edits_of(parts, {"m.py": textwrap.dedent(before).encode()}.get)["m.py"].decode()


def held(parts):
    return {name: {change.qualname for change in part.changes} for name, part in parts.items()}


def test_a_part_is_a_function_with_what_it_needs():
    assert held(parts_of(BEFORE, AFTER)) == {
        "up": {"up"},
        "_same": {"_same", "up"},
        "down": {"down", "_whole", "from math"},
        "Basket.size": {"Basket.size"},
        "Basket.size#2": {"Basket.size#2"},
        "Basket.__init__": {"Basket.__init__", "Basket.size#2"},
    }


def test_all_the_parts_are_the_patch_less_what_nothing_uses():
    wanted = AFTER.replace("def _unused():\n    pass\n\n\n", "")
    assert made(BEFORE, *parts_of(BEFORE, AFTER).values()) == wanted


def test_every_selection_runs_and_leaves_the_other_lines_alone():
    parts = parts_of(BEFORE, AFTER)
    for chosen in (c for n in (1, 2, 3) for c in itertools.combinations(parts.values(), n)):
        text, names = made(BEFORE, *chosen), {}
        exec(text, names)
        basket = names["Basket"]()
        basket.size = 0
        assert (names["up"](1.5), names["down"](1.5), basket.size) == (2, 1, 0)
        assert ("floor" in text) == ("trunc" not in text) == (parts["down"] not in chosen)
        assert text.startswith(BEFORE[:37]) and "# It counts items.\n\n\ndef" in text


@pytest.mark.parametrize(
    ("before", "after", "names"),
    [
        (  # a private signature changes
            "def _h(a):\n    return a\ndef f():\n    return _h(1)\ndef g():\n    return 1\n",
            "def _h():\n    return 1\ndef f():\n    return _h()\ndef g():\n    return 2\n",
            {"_h, f", "g"},
        ),
        (  # a constant takes another shape
            "T = [1]\ndef f():\n    return T[0]\n",
            "T = 1\ndef f():\n    return T\n",
            {"T, f"},
        ),
        (  # a new attribute
            "class A:\n    def a(s):\n        s.x = 1\n    def b(s):\n        return s.x + 1\n",
            "class A:\n    def a(s):\n        s.y = 2\n    def b(s):\n        return s.y\n",
            {"A.a, A.b"},
        ),
    ],
)
def test_what_only_works_together_is_one_part(before, after, names):
    assert parts_of(before, after).keys() == names


def test_helpers_that_are_looked_up_and_statements_that_fill_a_table_come_along():
    before = "class A:\n    def f(self, kind):\n        return 1\ndef g():\n    return 1\n"
    after = (
        "class A:\n    def f(self, kind):\n        return getattr(self, '_on_' + kind)()\n"
        "    def _on_x(self):\n        return 1\n"
        "_T = {}\n_T.update(a=1)\ndef g():\n    return _T['a']\n"
    )
    wanted = {"A.f": {"A.f", "A._on_x"}, "g": {"g", "_T", "_T.update(a=1)"}}
    assert held(parts_of(before, after)) == wanted


G, B = b"def g():\n    return b()\n", b"def b():\n    return 2\n"


def test_a_new_module_holds_only_what_the_kept_parts_use():
    before = {"p/m.py": b"def f():\n    return 1\n\n\ndef g():\n    return 2\n", "p/_n.py": None}
    after = {
        "p/m.py": b"from ._n import a, b\n\n\ndef f():\n    return a()\n\n\n" + G,
        "p/_n.py": b'"""New."""\n\nimport os\n\n\ndef a():\n    return os\n\n\n' + B,
    }
    (g,) = (part for part in split(before, after) if part.name == "g")
    assert edits_of([g], before.get) == {
        "p/m.py": b"from ._n import b\n\n\ndef f():\n    return 1\n\n\ndef g():\n    return b()\n",
        "p/_n.py": b'"""New."""\n\n\ndef b():\n    return 2\n',
    }


def test_line_endings_and_the_end_of_the_file_stay():
    before = {"m.py": b"\xef\xbb\xbfx = 1; y = 2\r\ndef f():\r\n\tz = 1\r\n\treturn z"}
    after = {"m.py": b"x = 1; y = 2\ndef f():\n\treturn 1\n"}
    wanted = b"\xef\xbb\xbfx = 1; y = 2\r\ndef f():\r\n\treturn 1"
    assert edits_of(split(before, after), before.get) == {"m.py": wanted}


@pytest.mark.parametrize("module", [inspect, textwrap])
def test_real_modules_can_be_made_from_one_another(module):
    old, new = inspect.getsource(module), inspect.getsource(pytest.MonkeyPatch)
    assert applied(old, []) == old
    assert applied(new, changes_between("m.py", new, old)).split() == old.split()


def test_a_change_to_code_that_has_changed_since_is_refused():
    with pytest.raises(Outdated, match="`up` has changed"):
        made(BEFORE.replace("ceil(_same(n))", "ceil(n)"), parts_of(BEFORE, AFTER)["up"])


def function(name, lines):
    return f"def {name}():\n" + "    print(1)\n" * lines


def test_the_best_part_of_each_agent_wins():
    before = function("f", 9) + function("g", 9) + function("h", 9)
    one = parts_of(before, function("f", 1) + function("g", 5) + function("h", 12), "one")
    other = parts_of(before, function("f", 5) + function("g", 1) + function("h", 9), "other")
    parts = [*one.values(), *other.values()]
    assert [(part.name, part.origin) for part in best_union(parts)] == [
        ("f", "one"),
        ("g", "other"),
    ]
    rivals = {Unit(path="m.py", qualname="f"): 8, Unit(path="m.py", qualname="g"): 7}
    assert [part.name for part in best_union(parts, rivals)] == ["g"]


@pytest.mark.parametrize(("users", "kept"), [("ab", 0), ("abcd", 4)])
def test_a_shared_helper_is_kept_only_if_its_users_pay_for_it(users, kept):
    before = "".join(function(name, 3) for name in users)
    after = function("_say", 3) + "".join(f"def {name}():\n    _say()\n" for name in users)
    assert len(best_union([*parts_of(before, after).values()])) == kept


GUARDED = """\
def f(n):
    if n is not None:
        # It cannot be, they say.
        if n != n:
            raise ValueError(n)
        m = n + 1
    total = 0
    total += m
    return total
"""
SUMMED = GUARDED.replace("    total = 0\n    total += m\n    return total", "    return m")


@pytest.mark.parametrize(
    ("after", "line"),
    [
        (
            "def f(n):\n    if n is not None:\n        m = n + 1\n    return m\n",
            "incumbent line 5: raise ValueError(n)",
        ),
        (
            "def _check(n):\n    assert n == n\ndef _next(n):\n    _check(n)\n    return n + 1\n"
            "def f(n):\n    if n is not None:\n        m = _next(n)\n    return m\n",
            "challenger line 2: n == n (never false)",
        ),
    ],
)
def test_what_nothing_reached_is_put_back_and_the_rest_of_the_function_is_kept(after, line):
    parts = [*parts_of(GUARDED, after).values()]
    finding = Finding(name="m.f", path="m.py", verdict="unproven", reason="", unexercised=[line])
    assert made(GUARDED, *trimmed(parts, parts, [finding], lambda _: GUARDED.encode())) == SUMMED


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (("k = 2", "assert n * k", "print(n)"), ("", "assert n * 2", "print(n)")),
        (("pass", "assert n", "print(n + 1)"), ("pass", "k = n + 1", "print(k)")),
    ],
)
def test_what_is_put_back_takes_along_the_edits_that_share_its_variables(old, new):
    def function(*lines):
        rows = (row for n, line in enumerate(lines) for row in (line, f"log({n})") if row)
        return "def f(n):\n" + "".join(f"    {row}\n" for row in rows)

    before, after = function(*old, "return (n + 0)"), function(*new, "return n")
    parts = [*parts_of(before, after).values()]
    line = "incumbent line 4: assert n"
    finding = Finding(name="m.f", path="m.py", verdict="unproven", reason="", unexercised=[line])
    kept = trimmed(parts, parts, [finding], lambda _: before.encode())
    assert made(before, *kept) == function(*old, "return n")
