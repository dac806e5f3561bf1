"""`test and this or that`, the idiom from before Python 2.5, is a conditional expression."""

import ast

import libcst as cst
from libcst import matchers

from forge.syntax.expressions import choice
from forge.syntax.nodes import Block, code_of, is_literal, small
from forge.syntax.rule import Rule
from forge.syntax.site import Site

IDIOM = matchers.BooleanOperation(matchers.BooleanOperation(operator=matchers.And()), matchers.Or())


def rewrite(site: Site) -> Block | None:
    statement = small(site.statement)
    if not isinstance(statement, cst.Assign | cst.Return) or statement.value is None:
        return None
    whole = statement.value
    if not isinstance(whole, cst.BooleanOperation) or not matchers.matches(whole, IDIOM):
        return None
    first = cst.ensure_type(whole.left, cst.BooleanOperation)
    # If the first choice were false, the idiom would give the second.
    if not is_literal(first.right) or not ast.literal_eval(code_of(first.right)):
        return None
    value = choice(first.left, first.right, whole.right, site)
    if not value or "\n" in value:
        return None
    new = site.statement.deep_replace(whole, cst.parse_expression(value))
    return [cst.ensure_type(new, cst.SimpleStatementLine), *site.rest]


RULE = Rule(
    name="and-or-choice",
    summary="Use conditional expressions",
    rewrite=rewrite,
    fires={
        """
        def f(text):
            sign = ((text == "-") and -1) or 1
            print(sign)
        """: """
        def f(text):
            sign = -1 if text == "-" else 1
            print(sign)
        """
    },
    holds=[
        """
        def f(rows):
            return rows and rows[0] or "none"
        """,
        """
        def f(empty):
            return empty and 0 or 1
        """,
    ],
)
