"""An arm need not end with the very exit that follows the `if`."""

import libcst as cst

from forge.syntax.blocks import arms, body, chained, exits, with_body
from forge.syntax.nodes import Block, has_comments, same
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node, size = site.statement, len(site.rest)
    if not isinstance(node, cst.If) or not exits(site.rest):
        return None
    parts = arms(node)
    for index, arm in enumerate(parts):
        kept, tail = body(arm)[:-size], body(arm)[-size:]
        if (kept or isinstance(arm, cst.Else)) and same(tail, site.rest) and not has_comments(tail):
            parts[index : index + 1] = [with_body(arm, kept)] if kept else []
            return [chained(parts), *site.rest]
    return None


RULE = Rule(
    name="fall-through",
    summary="Share a repeated exit",
    rewrite=rewrite,
    order=17,
    fires={
        """
        def f(a, out):
            if a:
                out.append(a)
                return out
            return out
        """: """
        def f(a, out):
            if a:
                out.append(a)
            return out
        """
    },
    holds=[
        """
        def f(a, out):
            if a:
                out.append(a)
                out.append(0)
            out.append(0)
        """
    ],
)
