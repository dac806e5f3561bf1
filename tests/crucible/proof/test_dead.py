"""A line that ends in `# dead` must be found dead, and no other."""

import ast
import contextlib
import itertools
import random
import textwrap

import pytest

from crucible.change.code import Code
from crucible.proof import unreachable
from ouroboros.target.layout import Layout

CASES = {
    "implied by an earlier condition": """
        def f(rows):
            n = len(rows)
            if n < 0:
                print()  # dead
            if n > 5:
                return 1
            elif n > 7:
                return 2  # dead
            elif n <= 5:
                return 3
            return 4  # dead
    """,
    "a hint is no knowledge": """
        def f(n: int):
            if n > 5:
                return 1
            elif n <= 5:
                return 3
            return 4
    """,
    "nor is isinstance": """
        def f(n):
            if isinstance(n, int) and n > 5 and n < 3:
                return 1
            if type(n) is int and n > 5 and n < 3:
                return 2  # dead
    """,
    "NaN": """
        def f(text):
            x = float(text)
            if x > 5 and x < 3:
                return 0  # dead
            if x > 5 and x < 6:
                return 2
            if x > 5 or x <= 5:
                return 1
            return 4
    """,
    "between two numbers": """
        def f(a, b):
            a, b = int(a), int(b)
            if a < b or a > b:
                return 1
            if a != b:
                return 2  # dead
            if a % 2 == 0 or a == 3:
                return 3
            odd = a % 2
            if odd != 0 and odd != 1:
                return 4  # dead
    """,
    "a variable that changes": """
        def f(rows):
            n = 0
            for row in rows:
                if n > 2:
                    return 1
                n += 1
    """,
    "a closure that changes it": """
        def f(call):
            n = 0
            def bump():
                nonlocal n
                n = 1
            call(bump)
            if n:
                return 1
    """,
    "a list that grows": """
        def f(call):
            rows = []
            if not rows:
                call(rows)
                if rows:
                    return 1
    """,
    "None": """
        def f(a):
            if a is None:
                return 0
            print(a)
            if a is None:
                return 1  # dead
            if a.b is not None and a.b is None:
                return 2
    """,
    "the count of groups": """
        import re
        def f(text):
            found = re.search(r"(a+)(b)?", text)
            if found:
                if len(found.groups()) != 2 or found.group(1) is None:
                    return 0  # dead
                if found.group(2) is None:
                    return 1
    """,
    "the answers of a group": """
        import re
        SPAN = re.compile(r"(?P<count>\\d+)(?P<unit>[hm]|ms)")
        def f(text):
            parts = SPAN.fullmatch(text).groupdict()
            found = SPAN.match(text)
            if found is None:
                return None
            unit = found["unit"]
            if unit == "h":
                return 1
            print(unit)
            if unit in ("m", "ms"):
                return 2
            raise ValueError(unit)  # dead
    """,
    "named groups": """
        import re
        def f(text):
            if found := re.match("(?P<sign>[+-])", text):
                parts = found.groupdict()
                if "sign" not in parts or parts["sign"] not in ("+", "-"):
                    return 1  # dead
    """,
    "named groups that are changed": """
        import re
        def f(text):
            if found := re.match("(?P<sign>[+-])", text):
                parts = other = found.groupdict()
                other.clear()
                if "sign" not in parts:
                    return 1
    """,
    "groups that ignore case, or take any digit": """
        import re
        def f(text):
            if (a := re.match("(h|m)", text, re.I)) and a[1] not in ("h", "m"):
                return 1
            if (a := re.match("((?i:h)|m)", text)) and a[1] not in ("h", "m"):
                return 2
            if (a := re.match(r"(\\d)", text)) and a[1] not in tuple("0123456789"):
                return 3
            if (a := re.match("(h)|m", text)) and a[1] is None:
                return 4
            if (a := re.match("([^h])", text)) and a[1] != "h":
                return 5
    """,
    "a private table": """
        _RATES = {"a": 1, "b": 2}
        def f(key):
            rate = _RATES.get(key, 0)
            if rate > 2:
                return 1  # dead
            if rate == 0:
                return 2
    """,
    "a table that can change, and a setting": """
        RATES = {"a": 1}
        _MORE = {"a": 1}
        _DEBUG = False
        def add(key):
            _MORE[key] = 5
        def f(key):
            if RATES[key] > 2:
                return 1
            if _MORE[key] > 2:
                return 2
            if _DEBUG:
                return 3
    """,
    "a public table has at least its own keys": """
        import re
        SIGNS = {"+": print, "-": print}
        SPARE = {"+": print, "-": print}
        def drop(sign):
            del SPARE[sign]
        def f(text):
            if found := re.match("([+-])([+*])", text):
                if found[1] not in SIGNS:
                    return 1  # dead
                if found[2] in SIGNS and found[2] == "*":
                    return 2
                if found[1] not in SPARE:
                    return 3
    """,
    "a function that only fills in matches": """
        import re as regex
        PAIR = regex.compile("(a)(b)?")
        def f(text, keep):
            def escaped(match):
                if match[0] not in ("<", ">"):
                    return "?"  # dead
            def first(match):
                if match[1] is None:
                    return "?"  # dead
                if match[2] is None:
                    return "a"
            def handed_out(match):
                if match[0] != "x":
                    return "?"
            def any_case(match):
                if match[0] != "x":
                    return "?"
            keep(handed_out, regex.sub("x", handed_out, text))
            keep(regex.sub("x", any_case, text, 0, regex.I))
            return PAIR.subn(first, regex.sub("[<>]", escaped, text))
    """,
    "the fields of a date": """
        from datetime import date, datetime
        def midnight(day):
            if day:
                return datetime(*day)
            return datetime.now()
        def maybe(day):
            if day:
                return datetime(*day)
        def f(day, other):
            if midnight(day).hour > 23 or date.today().month == 0:
                return 1  # dead
            if maybe(day).hour > 23:
                return 2
            if isinstance(other, date) and not (other.day < 9 or other.day >= 9):
                return 3
            if date.today().month == 12:
                return 4
            if date.today().day != date.today().day:
                return 5
    """,
    "a class that a variable hides": """
        from datetime import date
        def f(kinds):
            if [1 for date in kinds if date().month == 0]:
                return 1
    """,
    "the fields of a timedelta": """
        def f(span, text):
            import datetime as dt
            if not isinstance(span, dt.timedelta):
                span = dt.timedelta(hours=span)
                if span.seconds < 0:
                    return 0  # dead
            if span.seconds < 0:
                return 1
            span = abs(span)
            if span.days < 7:
                return 2
            if span.days >= 7:
                return 3
            return 4  # dead
    """,
    "the members of an enumeration": """
        from enum import Enum, auto
        class Size(Enum):
            SMALL = auto()
            LARGE = 2
            BIG = 2
        class Odd(Enum):
            ONE = 1
            def __eq__(self, other):
                return toss()
        def f(text, given):
            size, odd = Size[text], Odd(text)
            if size == Size.SMALL or odd == Odd.ONE or given == Size.SMALL:
                return 1
            print(size)
            if size in (Size.SMALL,):
                return 2  # dead
            if size == Size.LARGE and size == Size.BIG:
                return 3
            if odd == Odd.ONE:
                return 4
            if given == Size.SMALL:
                return 5
    """,
    "a handler is never dead for lack of a cause": """
        def f():
            step = 0
            try:
                step = 1
                step = 2
            except KeyboardInterrupt:
                if step == 1:
                    return 1
                if step == 3:
                    return 2  # dead
    """,
    "a builtin that the module hides": """
        from other import len
        def f(rows):
            if len(rows) < 0:
                return 1
    """,
    "after an exit, and in a closure": """
        def f(a):
            def inner(b):
                if len(b) < 0:
                    return 0  # dead
            while True:
                with a:
                    return inner
            print(a)  # dead
    """,
}


@pytest.mark.parametrize("name", CASES)
def test_dead_statements(name):
    code = textwrap.dedent(CASES[name])
    dead = unreachable(ast.parse(code), "f")
    marked = {n for n, line in enumerate(code.splitlines(), 1) if line.endswith("# dead")}
    assert {node.lineno for node in dead.statements} == marked


@pytest.mark.parametrize(
    ("statement", "never"),
    [
        ("if a and len(b) >= 0: print(a)", {("len(b) >= 0", False)}),
        ("return len(b) < 0 and a", {("len(b) < 0", True), ("a", None)}),
    ],
)
def test_outcomes_name_each_part_of_a_condition(statement, never):
    outcomes = unreachable(ast.parse(f"def f(a, b):\n    {statement}"), "f").outcomes
    assert {(ast.unparse(node), truth) for node, truth in outcomes} == never


ACROSS_MODULES = """
from .clock import today
from shop import clock
RATES = {"a": 1}
def f():
    if today().day == 0:
        return 1
    if clock.today().day == 0:
        return 2
    if "a" not in RATES:
        return 3
"""


@pytest.mark.parametrize(
    ("clock", "rows"),
    [
        ("import datetime\ndef today():\n    return datetime.date.today()", {7, 9, 11}),
        ("import datetime\n@faked\ndef today():\n    return datetime.date.today()", {11}),
        ("from . import datetime\ndef today():\n    return datetime.date.today()", {11}),
        ("from shop import rates\ndef today():\n    rates.RATES.clear()", set()),
        ("from shop.rates import RATES as table", set()),
    ],
)
def test_what_the_projects_other_modules_do(clock, rows):
    files = {"shop/rates.py": ACROSS_MODULES.encode(), "shop/clock.py": clock.encode()}
    code = Code(files, Layout(sources=("shop",), roots=("",)))
    dead = unreachable(code.module("shop/rates.py"), "f", code, "shop/rates.py")
    assert {node.lineno for node in dead.statements} == rows


STARTS = ("int(a)", "float(a)", "len(str(a))", "int(b) % 3", "abs(float(b))", "_T.get(b, 0)", "a")
INPUTS = (-1, 0, 1, 2, 3, 1.5, True, float("nan"), float("inf"))


def random_ladder(chance):
    def condition():
        operator = chance.choice(("<", "<=", ">", ">=", "==", "!="))
        test = f"{chance.choice('xy')} {operator} {chance.choice((*'xy0123', '1.5'))}"
        return chance.choice((test, test, f"not {test}", f"type(x) is int and {test}"))

    lines = [f"{name} = {chance.choice(STARTS)}" for name in "xy"]
    for number in range(5):
        then = chance.choice(("return", "return", "x = y", "y += 1", "pass"))
        test = f" {chance.choice(('and', 'or'))} ".join(condition() for _ in range(2))
        lines += [f"if {test}:", f"    ran({number})", f"    {then}"]
    return "_T = {1: 2, 2: 3}\ndef f(a, b):\n" + "".join(f"    {line}\n" for line in lines)


def test_no_statement_that_is_found_dead_ever_runs():
    found = 0
    for seed in range(60):
        code, ran = random_ladder(random.Random(seed)), set()
        dead = {ast.unparse(node) for node in unreachable(ast.parse(code), "f").statements}
        scope = {"ran": ran.add}
        exec(code, scope)
        for given in itertools.product(INPUTS, repeat=2):
            with contextlib.suppress(ValueError, OverflowError):
                scope["f"](*given)
        assert not dead & {f"ran({number})" for number in ran}, code
        found += bool(dead)
    assert found > 10
