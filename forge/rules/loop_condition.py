"""`while True` that starts by testing whether to stop has that test as its condition."""

import libcst as cst

from forge.syntax.blocks import body, with_body
from forge.syntax.expressions import enclosed, negated
from forge.syntax.nodes import Block, is_name, small
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    loop = site.statement
    if not isinstance(loop, cst.While) or not is_name(loop.test, "True") or loop.orelse:
        return None
    match body(loop):
        case [cst.If(orelse=None) as stop, *work] if isinstance(small(body(stop)), cst.Break):
            if work and (test := negated(stop.test, site)):
                tested = loop.with_changes(test=cst.parse_expression(enclosed(test)))
                return [with_body(tested, work), *site.rest]
    return None


RULE = Rule(
    name="loop-condition",
    summary="Put the test in the while",
    rewrite=rewrite,
    fires={
        """
        def f(stack):
            while True:
                if not stack:
                    break
                print(stack.pop())
        """: """
        def f(stack):
            while stack:
                print(stack.pop())
        """
    },
    holds=[
        """
        def f(stack):
            while True:
                print(stack.pop())
                if not stack:
                    break
        """
    ],
)
