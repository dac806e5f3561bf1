"""Helpers come only out of long functions, which a rule's own examples are too short to be."""

import itertools
import sys
import textwrap

import pytest

from forge.rules.extract_helper import RULE
from tests.forge.test_rules import apply

PADDING = "        if count > 99:\n            count -= 1\n" * 15
SURCHARGE = """\
        for _ in range(2):
            surcharge = 0
            if weight:
                if weight > 10:
                    surcharge = 5
                if weight > 20:
                    surcharge = 9
            count += surcharge
"""
ORDERED = """\
        if weight:
            # Apply the limits
            limit = 15
            if weight > limit:
                weight = limit
                if count > limit:
                    count = limit
                    if weight == count:
                        count += 1

            return {}
"""


def shop(block, header="def price(self, count, weight):"):
    nested = f"        if count < 99:\n{textwrap.indent(block, '    ')}"
    return f"class Shop:\n    {header}\n{PADDING}{nested}        return count\n"


def prices(code):
    namespace = {}
    exec(code, namespace)
    return [namespace["Shop"]().price(*pair) for pair in itertools.product((0, -20), (0, 11, 21))]


@pytest.mark.parametrize(
    ("code", "call"),
    [
        (shop(SURCHARGE), "surcharge = self._surcharge(weight)"),
        (
            shop(SURCHARGE, "@classmethod\n    def price(cls, count, weight):"),
            "surcharge = cls._surcharge(weight)",
        ),
        (shop(ORDERED.format("count")), "count = self._apply_limits(count, weight)"),
    ],
    ids=["its value", "in a class method", "its comment"],
)
def test_a_helper_takes_the_name_that_the_code_gives_it(code, call):
    after = apply([RULE], code)
    assert call in after
    assert prices(after) == prices(code)


@pytest.mark.parametrize(
    "code",
    [
        shop(ORDERED.format("count + weight")),
        shop(SURCHARGE.replace("surcharge", "result")),
        shop(SURCHARGE, "@compiled\n    def price(self, count, weight):"),
    ],
    ids=["two results", "a vague name", "an unknown decorator"],
)
def test_no_helper(code):
    assert apply([RULE], code) == code


@pytest.mark.skipif(sys.version_info < (3, 12), reason="type parameters need Python 3.12")
def test_no_helper_names_a_type_parameter():
    generic = "def price[T](self, count, weight):"
    assert apply([RULE], shop(SURCHARGE, generic)) != shop(SURCHARGE, generic)
    for code in (
        shop(SURCHARGE.replace("weight", "cast(T, weight)", 1), generic),
        shop(SURCHARGE, "def price[T](self, count: T, weight: T) -> int:"),
    ):
        assert apply([RULE], code) == code
