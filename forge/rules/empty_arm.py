"""`if test: pass` with an `else` is the opposite test."""

import libcst as cst

from forge.syntax.blocks import body, unwrapped, with_body, with_test
from forge.syntax.expressions import negated
from forge.syntax.nodes import Block, small
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if not isinstance(node, cst.If) or not isinstance(node.orelse, cst.Else):
        return None
    test = negated(node.test, site) if isinstance(small(body(node)), cst.Pass) else None
    if not test:
        return None
    flipped = with_body(with_test(node, test), unwrapped(node.orelse))
    return [flipped.with_changes(orelse=None), *site.rest]


RULE = Rule(
    name="empty-arm",
    summary="Remove empty branches",
    rewrite=rewrite,
    order=6,
    fires={
        """
        def f(a, seen):
            if a in seen:
                pass
            else:
                print(a)
        """: """
        def f(a, seen):
            if a not in seen:
                print(a)
        """
    },
    holds=[
        """
        def f(a, limit):
            if a < limit:
                pass
            else:
                print(a)
        """
    ],
)
