"""Two arms that only set the same target become one assignment, if the choice fits a line."""

import libcst as cst

from forge.syntax.blocks import body, otherwise
from forge.syntax.expressions import choice
from forge.syntax.nodes import Block, code_of, line, same, small
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if not isinstance(node, cst.If) or site.is_elif:
        return None
    match small(body(node)), small(otherwise(node)):
        case cst.Assign([one], then), cst.Assign([other], orelse) if same(one.target, other.target):
            value = choice(node.test, then, orelse, site)
            code = f"{code_of(one.target)} = {value}"
            if value and site.fits_wrapped(value):
                return [line(code, node), *site.rest]
    return None


RULE = Rule(
    name="conditional-assignment",
    summary="Use conditional expressions",
    rewrite=rewrite,
    fires={
        """
        def f(a, out):
            if a:
                out.size = max(
                    len(a), 1
                )
            else:
                out.size = 0
        """: """
        def f(a, out):
            out.size = max(len(a), 1) if a else 0
        """,
        """
        def f(rows, out):
            if rows:
                out.width = len(rows[0])
            else:
                out.width = 0
        """: """
        def f(rows, out):
            out.width = len(rows[0]) if rows else 0
        """,
        """
        def f(a, b, out):
            if a is None or not b:
                out.empty = True
            else:
                out.empty = False
        """: """
        def f(a, b, out):
            out.empty = a is None or not b
        """,
    },
    holds=[
        """
        def f(rows, out):
            if rows:
                out.width = 1  # the header decides
            else:
                out.width = 0
        """,
        """
        def f(rows, out):
            if rows:
                out.width = 1
            else:
                out.height = 0
        """,
    ],
)
