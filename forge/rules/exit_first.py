"""When the short arm exits, it becomes a guard and the long arm moves out a level."""

import libcst as cst

from forge.syntax.blocks import body, exits, guard, unwrapped
from forge.syntax.expressions import negated
from forge.syntax.nodes import Block, length
from forge.syntax.rule import Rule
from forge.syntax.site import Site

LONGEST_GUARD = 3  # statements: a longer arm no longer reads as an early exit


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if not isinstance(node, cst.If) or site.is_elif or isinstance(node.orelse, cst.If):
        return None
    long = body(node)
    if node.orelse:
        short, after = unwrapped(node.orelse), site.rest
    elif exits(long):
        short, after = list(site.rest), []
    else:
        return None
    if not exits(short) or length(short) > LONGEST_GUARD:
        return None
    if exits(long) and length(long) <= length(short) + 1:
        return None
    test = negated(node.test, site)
    return [*guard(node, test, short), *after] if test else None


RULE = Rule(
    name="exit-first",
    summary="Use guard clauses",
    rewrite=rewrite,
    order=35,
    fires={
        """
        def f(cells):
            if cells is not None:
                for cell in cells:
                    print(cell)
                return len(cells)
            else:
                return 0
        """: """
        def f(cells):
            if cells is None:
                return 0
            for cell in cells:
                print(cell)
            return len(cells)
        """
    },
    holds=[
        """
        def f(s: str, cells):
            if s == "get":  # not the opposite of `!=` for a subclass with only `__eq__`
                for cell in cells:
                    print(cell)
                return 1
            else:
                return 0
        """,
        """
        def f(x, cells):
            if x > 0:  # not the opposite of `x <= 0` for NaN
                for cell in cells:
                    print(cell)
                return 1
            else:
                return 0
        """,
        """
        def f(x, cells):
            if x:
                for cell in cells:
                    print(cell)
            else:
                print(x)
            return 0
        """,
    ],
)
