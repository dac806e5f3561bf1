"""The `else` of a loop that never breaks always runs."""

import ast

import libcst as cst

from forge.syntax.blocks import body, jumps_out, unwrapped
from forge.syntax.nodes import Block, statements
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    loop = site.statement
    if not isinstance(loop, cst.For | cst.While) or not loop.orelse:
        return None
    if jumps_out(statements(body(loop)), ast.Break):
        return None
    return [loop.with_changes(orelse=None), *unwrapped(loop.orelse), *site.rest]


RULE = Rule(
    name="drop-loop-else",
    summary="Drop a loop's needless else",
    rewrite=rewrite,
    fires={
        """
        def f(items):
            for item in items:
                if item:
                    return item
            else:
                return 0
        """: """
        def f(items):
            for item in items:
                if item:
                    return item
            return 0
        """
    },
    holds=[
        """
        def f(rows):
            for row in rows:
                for cell in row:
                    if cell:
                        break
                else:
                    break
            else:
                return 0
        """
    ],
)
