"""`if not x: x = default` is `x = x or default`."""

import ast

import libcst as cst

from forge.syntax.blocks import body, lines_of_header
from forge.syntax.expressions import joined
from forge.syntax.nodes import Block, assignment, has, is_name, led_by, line
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    match site.statement:
        case cst.If(test=cst.UnaryOperation(cst.Not(), tested), orelse=None) if not site.is_elif:
            found = assignment(body(site.statement))
        case _:
            return None
    if not found or not is_name(tested, found[0]) or not site.scope.is_private(found[0]):
        return None
    code = f"{found[0]} = {joined('or', tested, found[1])}"
    plain = site.fits(code) and not has(found[1], ast.IfExp, ast.Lambda)
    return [*led_by(lines_of_header(site.statement), [line(code)]), *site.rest] if plain else None


RULE = Rule(
    name="or-default",
    summary="Give defaults with or",
    rewrite=rewrite,
    fires={
        """
        def f(name):
            if not name:
                name = "nobody"
            print(name)
        """: """
        def f(name):
            name = name or "nobody"
            print(name)
        """
    },
    holds=[
        """
        def f(user):
            if not user.name:
                user.name = "nobody"
        """,
        """
        def f(count):
            if count is None:
                count = 10
            print(count)
        """,
    ],
)
