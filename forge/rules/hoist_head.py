"""A statement that starts both arms is written once, before a test that it cannot affect."""

import ast

import libcst as cst

from forge.syntax.blocks import body, with_body
from forge.syntax.nodes import Block, led_by, names, same, tree
from forge.syntax.purity import is_inert_test, stored
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if not isinstance(node, cst.If) or site.is_elif or not isinstance(node.orelse, cst.Else):
        return None
    (head, *then), (other, *orelse) = body(node), body(node.orelse)
    if not (then and same(head, other) and is_inert_test(tree(node.test), site.scope)):
        return None
    if stored(head) & names(node.test).keys() or isinstance(tree(head), ast.Assert):
        return None
    rest = with_body(node.orelse, orelse) if orelse else None
    shortened = with_body(node, then).with_changes(orelse=rest, leading_lines=())
    return [*led_by(node.leading_lines, [head]), shortened, *site.rest]


RULE = Rule(
    name="hoist-head",
    summary="Hoist what branches share",
    rewrite=rewrite,
    order=16,
    fires={
        """
        def f(a, out):
            if a is None:
                out.clear()
                out.append(0)
            else:
                out.clear()
                out.extend(a)
        """: """
        def f(a, out):
            out.clear()
            if a is None:
                out.append(0)
            else:
                out.extend(a)
        """
    },
    holds=[
        """
        def f(out):
            if out:
                out.clear()
                out.append(0)
            else:
                out.clear()
                out.append(1)
        """
    ],
)
