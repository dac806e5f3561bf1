"""A choice between two short results is one `return`, unless it ends a ladder of them."""

import libcst as cst

from forge.syntax.blocks import body, two_ways
from forge.syntax.expressions import choice
from forge.syntax.nodes import Block, is_name, line, names, returned
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if not isinstance(node, cst.If) or site.is_elif:
        return None
    other, rest = two_ways(node, site.rest)
    then, orelse = returned(body(node)), returned(other)
    if then is None or orelse is None or is_name(then, "None") or is_name(then, "NotImplemented"):
        return None  # a guard reads better as it is
    previous = site.before[-1] if site.before else None
    if isinstance(previous, cst.If) and returned(body(previous)) and _alike(previous, node):
        return None
    value = choice(node.test, then, orelse, site)
    return (
        [line(f"return {value}", node), *rest] if value and site.fits(f"return {value}") else None
    )


def _alike(one: cst.If, other: cst.If) -> bool:
    return names(one.test).keys() == names(other.test).keys()


RULE = Rule(
    name="conditional-return",
    summary="Use conditional expressions",
    rewrite=rewrite,
    order=55,
    fires={
        """
        def f(summer):
            if summer:
                return 2
            else:
                return 1
        """: """
        def f(summer):
            return 2 if summer else 1
        """,
        """
        def f(row):
            if row is None:
                return False
            return row.valid
        """: """
        def f(row):
            return row is not None and row.valid
        """,
    },
    holds=[
        """
        def f(n):
            if n == 1:
                return "one"
            if n == 2:
                return "two"
            return "many"
        """,
        """
        def f(row):
            if not row:
                return None
            return row[0]
        """,
    ],
)
