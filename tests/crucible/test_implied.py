import ast

import pytest

from crucible.change.implied import ruled_out
from crucible.change.swaps import span_of


def never(body):
    function = ast.parse("def f():\n    " + body.replace("; ", "\n    ")).body[0]
    texts = {span_of(node): ast.unparse(node) for node in ast.walk(function)}
    return {(texts[span], truth) for span, truth in ruled_out(function.body)}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if n < 60: return; if n >= 60: return", {("n >= 60", False)}),
        ("if a and not b: return; if a and b: return", {("b", False)}),
        ("if n < 60: return; if n > 60: return", set()),
        ("if n <= 59: return; if n >= 60: return", set()),
        ("if n < 60: return; n -= 1; if n >= 60: return", set()),
        ("if n < 60: go(); if n >= 60: return", set()),
        ("if n < 60: return; if go(): return; if n >= 60: return", set()),
    ],
)
def test_only_what_the_conditions_before_decide_is_ruled_out(body, expected):
    assert never(body) == expected
