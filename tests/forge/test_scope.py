"""The types that a function's variables are known to have."""

import ast

import pytest

from forge.syntax.scope import Scope, Surroundings


@pytest.mark.parametrize(
    ("body", "trusting", "exact"),
    [
        ("x = 1", "int", "int"),
        ("x = 1; x += 2", "int", "int"),
        ("x = 1; x += 0.5", None, None),
        ("x = 1; x = ''", None, None),
        ("x: int = given", "int", None),
        ("x: list = []", "list", "list"),
        ("x: str", "str", None),
        ("for x in range(3): pass", "int", "int"),
    ],
)
def test_a_variable_has_the_one_type_of_all_that_binds_it(body, trusting, exact):
    text = f"def f(given):\n    {body}\n"
    scope = Scope(ast.parse(text).body[0], Surroundings.of(text))
    assert [each.type_of(ast.Name("x")) for each in (scope, scope.exact)] == [trusting, exact]
