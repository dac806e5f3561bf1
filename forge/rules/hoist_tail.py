"""A statement that ends every arm is written once, after them."""

import libcst as cst

from forge.syntax.blocks import arms, body, chained, exits, is_complete, with_body
from forge.syntax.nodes import Block, has_comments, same
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if not isinstance(node, cst.If) or site.is_elif or not is_complete(node):
        return None
    parts = arms(node)
    ending = [arm for arm in parts if not exits(body(arm))] or parts
    tails = [body(arm)[-1] for arm in ending]
    if len(tails) < 2 or not all(same(tails[0], tail) for tail in tails):
        return None
    if any(len(body(arm)) == 1 and isinstance(arm, cst.If) for arm in ending):
        return None
    shortened = [with_body(arm, body(arm)[:-1]) if arm in ending else arm for arm in parts]
    tail = max(tails, key=has_comments)
    return [chained([arm for arm in shortened if body(arm)]), tail, *site.rest]


RULE = Rule(
    name="hoist-tail",
    summary="Hoist what branches share",
    rewrite=rewrite,
    order=15,
    fires={
        """
        def f(a, out):
            if a:
                out.append(a)
                out.sort()
            else:
                out.sort()
        """: """
        def f(a, out):
            if a:
                out.append(a)
            out.sort()
        """
    },
    holds=[
        """
        def f(a, b, out):
            if a:
                out.append(a)
                out.sort()
            elif b:
                out.append(b)
                out.sort()
        """
    ],
)
