import textwrap

import pytest

from ouroboros.syntax.effects import gained_effects
from ouroboros.syntax.source import Unreadable


def kinds(function):
    return {effect.kind for effect in function.effects}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return open(x).read()", {"files"}),
        ("from pathlib import Path as P; p = P(x); return p.exists()", {"files"}),
        ("return x.read_text()", {"files"}),
        ("import urllib.request; urllib.request.urlopen(x)", {"network"}),
        ("from subprocess import run as go; go(x)", {"processes"}),
        ("return os.environ.get(x)", {"environment"}),
        ("os.environ[x] = '1'", {"environment"}),
        ("from datetime import datetime; return datetime.now()", {"clock"}),
        ("import random; random.shuffle(x)", {"randomness", "arguments"}),
        ("return sorted(x, key=os.path.getmtime)", {"files"}),
        ("log.info(x)", {"console"}),
        ("global COUNT; COUNT += 1", {"globals"}),
        ("TABLE[x] = 1", {"globals"}),
        ("table = TABLE; table.clear()", {"globals"}),
        ("import sys; sys.path.insert(0, x)", {"globals"}),
        ("x.append(1)", {"arguments"}),
        ("for each in x.items: each.seen = True", {"arguments"}),
        ("return lambda: print(x)", {"console"}),
        ("os.remove(x)", {"files"}),
        ("return os.path.join(x, TABLE[x])", set()),
        ("x = list(x); x.append(1)", set()),
        ("y = x[:]; y.sort()", set()),
        ("TABLE = {}; TABLE[x] = 1", set()),
        ("log.getChild(x).level = 0", set()),
        ("open = x; open()", set()),
        ("import numpy; return numpy.append(TABLE, 1)", set()),
    ],
)
def test_direct_effects(functions_of, body, expected):
    top = "import os, logging\nlog = logging.getLogger()\nCOUNT = 0\nTABLE = {}\n"
    assert kinds(functions_of({"m.py": f"{top}def f(x):\n    {body}\n"})["f"]) == expected


def test_effects_travel_through_calls_across_modules_and_recursion(functions_of):
    found = functions_of(
        {
            "p/__init__.py": "",
            "p/compat.py": "from time import time as now",
            "p/a.py": "from . import b\ndef outer(): return b.ping()",
            "p/b.py": "from .compat import now\ndef ping(): pong()\ndef pong(): ping(); now()",
        }
    )
    assert [str(e) for e in found["outer"].effects] == ["clock (time.time, through p/b.py::ping)"]
    assert found["pong"].effects[0].through is None


def test_a_change_reaches_only_the_argument_that_was_handed_on(functions_of):
    code = """
        def push(item, onto): onto.append(item)
        def theirs(a, b): push(a, b)
        def by_keyword(a, b): push(onto=a, item=b)
        def own(a): push(a, [])
        class Bag:
            def __init__(self): self.items = []
            def put(self, item): push(item, self.items)
        def fill(bag: Bag, item): bag.put(item)
        def fresh(item): Bag().put(item)
    """
    found = functions_of({"m.py": code})
    changed = {name: effect.cause for name, f in found.items() for effect in f.effects}
    assert changed == {
        "push": "onto",
        "theirs": "b",
        "by_keyword": "a",
        "Bag.put": "self",
        "fill": "bag",
    }


BEFORE = """
import time
def stamp(items):
    return sorted(items), time.time()
def plain(items):
    return items
"""


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ("return items", "return items, time.time()", "`plain` gains an effect on clock"),
        ("return items", "return stamp(items)", "`plain` gains an effect on clock"),
        ("sorted(items)", "items.sort()", "`stamp` gains an effect on arguments"),
        ("import time", "import time; print()", "importing the module gains an effect on console"),
        ("import time", "import time\ndef _new(): open('x')", "`_new` gains an effect on files"),
    ],
)
def test_a_rewrite_that_gains_an_effect_is_named(old, new, phrase):
    (gained,) = gained_effects(BEFORE, BEFORE.replace(old, new))
    assert gained.startswith(phrase)


def test_moving_or_losing_an_effect_gains_nothing():
    helper = textwrap.dedent("""
        def _now():
            return time.monotonic()
    """)
    assert gained_effects(BEFORE, BEFORE.replace("time.time()", "_now()") + helper) == []
    assert gained_effects(BEFORE, BEFORE.replace("time.time()", "0")) == []


def test_a_rewrite_that_cannot_be_read_does_not_pass():
    with pytest.raises(Unreadable):
        gained_effects(BEFORE, "def broken(:")
