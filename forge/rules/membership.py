"""Calling `index` on a list only to catch its ValueError is a test with `not in`."""

import ast

import libcst as cst

from forge.syntax.blocks import body, unwrapped, with_body
from forge.syntax.expressions import Precedence, operand
from forge.syntax.nodes import Block, has, is_literal, is_name, line, small, tree
from forge.syntax.rule import Rule
from forge.syntax.site import Site
from forge.syntax.types import hinted, holds_plain_values


def rewrite(site: Site) -> Block | None:
    match site.statement:
        case cst.Try(
            handlers=[cst.ExceptHandler(name=None) as handler], orelse=None, finalbody=None
        ):
            tried = small(body(site.statement))
        case _:
            return None
    match tried:
        case cst.Expr(cst.Call(cst.Attribute(items, cst.Name("index")), [cst.Arg(item, star="")])):
            hint = site.scope.hint_of(tree(items))
        case _:
            return None
    # Comparing with other things, such as arrays, can raise a ValueError of its own.
    if (
        hinted(hint) not in ("list", "tuple")
        or not holds_plain_values(hint)
        or not is_literal(item)
    ):
        return None
    # What a handler raises is chained to the ValueError.
    if has(body(handler), ast.Raise) or not is_name(handler.type, "ValueError"):
        return None
    test = f"{operand(item)} not in {operand(items, Precedence.ATOM)}"
    return [with_body(line(f"if {test}: pass", site.statement), unwrapped(handler)), *site.rest]


RULE = Rule(
    name="membership",
    summary="Test membership with in",
    rewrite=rewrite,
    order=4,
    fires={
        """
        def f(rows: list[list[int]]):
            try:
                rows[0].index(7)
            except ValueError:
                print("no seven")
        """: """
        def f(rows: list[list[int]]):
            if 7 not in rows[0]:
                print("no seven")
        """
    },
    holds=[
        """
        def f(rows):
            try:
                rows[0].index(7)
            except ValueError:
                print("no seven")
        """,
        """
        def f(row: list[int]):
            try:
                row.index(7)
            except ValueError:
                print("no seven")
                raise
        """,
    ],
)
