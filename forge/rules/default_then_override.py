"""A literal default that one `if` overrides at once is a single assignment."""

import libcst as cst

from forge.syntax.blocks import body
from forge.syntax.expressions import choice
from forge.syntax.nodes import Block, assignment, is_literal, line, names
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    match assignment(site.statement), site.rest:
        case (name, default), [cst.If(orelse=None) as node, *rest] if is_literal(default):
            pass
        case _:
            return None
    override = assignment(body(node))
    if not override or override[0] != name or name in names(node.test, override[1]):
        return None
    if site.guarded or not site.scope.is_private(name):
        return None
    value = choice(node.test, override[1], default, site)
    code = f"{name} = {value}"
    return [line(code, site.statement, node), *rest] if value and site.fits(code) else None


RULE = Rule(
    name="default-then-override",
    summary="Use conditional expressions",
    rewrite=rewrite,
    fires={
        """
        def f(n):
            unit = "days"
            if n == 1:
                unit = "day"
            print(n, unit)
        """: """
        def f(n):
            unit = "day" if n == 1 else "days"
            print(n, unit)
        """
    },
    holds=[
        """
        def f(n):
            try:
                size = 0
                if n:
                    size = int(n)
            finally:
                print(size)
        """,
        """
        def f(n, ask):
            size = ask()
            if n:
                size = n
            print(size)
        """,
    ],
)
