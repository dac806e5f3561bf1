"""Neighbouring branches that do the same become one, with `or`."""

import libcst as cst

from forge.syntax.blocks import body, exits, with_test
from forge.syntax.expressions import joined
from forge.syntax.nodes import Block, code_of, has_comments, same
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    first = site.statement
    if not isinstance(first, cst.If):
        return None
    second: cst.CSTNode | None = first.orelse
    rest = site.rest
    if second is None and rest and exits(body(first)):
        second, rest = rest[0], rest[1:]
    if not isinstance(second, cst.If) or not same(body(first), body(second)):
        return None
    if has_comments(second.with_changes(orelse=None)):  # then the two have different reasons
        return None
    if isinstance(first.body, cst.IndentedBlock) and first.body.header.comment:
        return None
    test = joined("or", first.test, second.test)
    if not site.fits(f"elif {test}:") and len(code_of(first.body).splitlines()) < 4:
        return None
    return [with_test(first, test).with_changes(orelse=second.orelse), *rest]


RULE = Rule(
    name="merge-branches",
    summary="Merge identical branches",
    rewrite=rewrite,
    order=22,
    fires={
        """
        def f(a, b):
            if a is None:
                return 0
            if b and a:
                return 0
            return a + b
        """: """
        def f(a, b):
            if a is None or (b and a):
                return 0
            return a + b
        """
    },
    holds=[
        """
        def f(a, b):
            if a:
                print("twice")
            if b:
                print("twice")
        """,
        """
        def f(a, b):
            if a:
                return 1
            elif b:
                return 1.0
        """,
    ],
)
