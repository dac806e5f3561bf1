"""`if test: return True` and then `return False` is `return test`."""

import libcst as cst

from forge.syntax.blocks import body, two_ways
from forge.syntax.expressions import as_flag, enclosed
from forge.syntax.nodes import Block, line, returned
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if not isinstance(node, cst.If) or site.is_elif:
        return None
    other, rest = two_ways(node, site.rest)
    value = as_flag(node.test, returned(body(node)), returned(other), site)
    return [line(f"return {enclosed(value)}", node), *rest] if value else None


RULE = Rule(
    name="return-condition",
    summary="Return conditions directly",
    rewrite=rewrite,
    order=30,
    fires={
        """
        def f(a, b):
            if a in b:
                return False
            return True
        """: """
        def f(a, b):
            return a not in b
        """,
        """
        def f(a, b):
            if a and b:
                return True
            else:
                return False
        """: """
        def f(a, b):
            return bool(a and b)
        """,
    },
    holds=[
        """
        def f(a, bool):
            if a:
                return True
            return False
        """
    ],
)
