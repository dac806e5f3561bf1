"""Two ways to write one thing are read alike, and ways that only look alike are not."""

import ast

import pytest

from crucible.change.spelling import Spelling
from ouroboros.records import Verdict

HEAD = "import sys\nfrom typing import TYPE_CHECKING, cast\n"
METHOD = "{}class A(B):\n    def f(self, other):\n        {}\n"

FALLBACK = "try:\n    import {} as a\nexcept ImportError:\n    a = None"
OVERLOAD = "from typing import overload\n@overload\ndef f(a: int): ...\n"


def respelt(text, oldest=(3, 10)):
    module = ast.parse(HEAD + text)
    Spelling(oldest)(module, (HEAD + text).encode())
    compile(module, "", "exec")
    return ast.unparse(ast.Module(module.body[2:], []))


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("if sys.version_info < (3, 10):\n    a = 1\nelse:\n    a = 2", "a = 2"),
        ("a = 1 if sys.version_info[:2] >= (3, 8) else 2", "a = 1"),
        ("if sys.version_info < (3, 9) and b:\n    a = 1\nc = 3", "c = 3"),
        ("try:\n    if sys.version_info[0] == 2:\n        a()\nfinally:\n    b()", None),
        ("OLD = sys.version_info < (3,)\nif not OLD:\n    a", "OLD = False\na"),
        ("if a and sys.version_info >= (3, 9) and b:\n    c", "if a and b:\n    c"),
        ("a = 1 if (3, 0) <= sys.version_info < (3, 5) or sys.version_info[1] < 9 else 2", "a = 2"),
        (FALLBACK.format("importlib.metadata"), "import importlib.metadata as a"),
        ("'{1} {0} {0}'.format(a, b.c)", "f'{b.c} {a} {a}'"),
        (FALLBACK.format("cPickle"), "a = None"),
        ("try:\n    unicode\nexcept NameError:\n    unicode = str", "unicode = str"),
        ("if TYPE_CHECKING:\n    class A: pass\nelse:\n    A = dict", "A = dict"),
        (f"{OVERLOAD}def f(a): return a", "from typing import overload\ndef f(a): return a"),
        ("import io\nio.open(a, range(0, 3), IOError)", "import io\nopen(a, range(3), OSError)"),
        ("'{} {}'.format(a.pop(), len(b['c']))", "f'{a.pop()} {len(b[\"c\"])}'"),
        (METHOD.format("", "super(A, self).f()"), METHOD.format("", "super().f()")),
        ("a = str('b') + str(1)", "a = 'b' + str(1)"),
        ("a = cast('B', b) + cast(list[int], c)", "a = b + c"),
        ("'{{{}}} {!r:>3} {n}'.format(a, b.c, n=d)", "f'{{{a}}} {b.c!r:>3} {d}'"),
    ],
)
def test_they_are_read_alike(text, plain):
    assert respelt(text) == ast.unparse(ast.parse(plain or "try: pass\nfinally: b()"))


@pytest.mark.parametrize(
    "text",
    [
        "if sys.version_info < (3, 11):\n    a = 1",
        "if sys.version_info >= (3, 10, 2):\n    a = 1",
        "if sys.version_info[:2] == (3, 12):\n    a = 1",
        "if sys.version_info[:2] > (3, 10):\n    a = 1",
        METHOD.format("", "super(B, self).f()"),
        METHOD.format("", "super(A, other).f()"),
        METHOD.format("", "return [super(A, self).f() for _ in other]"),
        METHOD.format("@slotted\n", "super(A, self).f()"),
        "if TYPE_CHECKING:\n    from b import B\na = cast(B, b)",
        "a = cast(int | 'B', b)",
        "from threading import Lock\na = cast(Lock | None, b)",
        "try:\n    from enum import STRICT\nexcept ImportError:\n    STRICT = None",
        "from typing import Dict\na = cast(Dict[str], b)",
        "if TYPE_CHECKING:\n    import io\nio.open(a)",
        "from . import io\nio.open(a)",
        "import io\nfrom a import *\nio.open(a)",
        "a = cast(B, b)\nclass B: pass",
        "if debug:\n    from b import B\na = cast(B, b)",
        "import os\na = cast(os.Missing, b)",
        "from csv import DictReader\na = cast(DictReader[str], b)",
        "if sys.version_info[:3] == (3, 10, 5):\n    a = 1",
        "OLD = sys.version_info < (3, 11)\nif OLD:\n    a",
        "def f(sys):\n    if sys.version_info < (3,):\n        a()",
        FALLBACK.format("tomllib"),
        FALLBACK.format("fcntl"),
        FALLBACK.format("ujson"),
        "try:\n    from typing import Self\nexcept ImportError:\n    Self = None",
        "try:\n    from collections import Mapping\nexcept ImportError:\n    Mapping = None",
        OVERLOAD,
        f"{OVERLOAD}def g(a): return a",
        "def f(range):\n    return range(0, 3)",
        "'{1} {0}'.format(a(), b)",
        "'{0} {0}'.format(a.b)",
        "'{} {}'.format(a, a.pop())",
        "'{}'.format(a, b)",
        "'{} {1}'.format(a, b)",
        "'{0[key]}'.format(a)",
        "'{}'.format(*a)",
    ],
)
def test_what_only_looks_alike_is_left(text):
    assert respelt(text) == ast.unparse(ast.parse(text))


@pytest.mark.parametrize(
    "text",
    [
        "if b() and {}:\n    a = 1",
        "def f():\n    if {}:\n        yield",
        "def f():\n    if {}:\n        a = 1\n    return a",
        "def f():\n    return (yield) if {} else 1",
    ],
)
def test_a_dead_branch_stays_where_it_has_an_effect(text):
    assert respelt(text.format("sys.version_info < (3, 9)")) == text.format("False")


PROJECT = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.{}"\n'
BOTH = """import sys
if sys.version_info < (3, 10):
    def pairwise(items):
        return zip(items, items[1:])
else:
    from itertools import pairwise
"""
STEPS = "def steps(items):\n    return [b - a for a, b in pairwise(items)]\n"


@pytest.mark.parametrize(("minor", "verdict"), [(10, Verdict.PRESERVED), (9, Verdict.UNPROVEN)])
def test_a_branch_may_go_once_its_python_is_not_supported(judged, minor, verdict):
    before = {"subject.py": BOTH + STEPS, "pyproject.toml": PROJECT.format(9)}
    after = {
        "subject.py": f"from itertools import pairwise\n{STEPS}",
        "pyproject.toml": PROJECT.format(minor),
    }
    test = "from subject import steps\ndef test_it():\n    assert steps([1, 3]) == [2]"
    assert judged(before, after, test).verdict is verdict
