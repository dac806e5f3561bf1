"""An `else` says nothing after arms that all return, raise, continue or break."""

import libcst as cst

from forge.syntax.blocks import arms, body, exits, unwrapped
from forge.syntax.nodes import Block
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if not isinstance(node, cst.If) or site.is_elif or not node.orelse or not exits(body(node)):
        return None
    flat: list[cst.BaseStatement] = []
    for arm in arms(node):
        if isinstance(arm, cst.Else):
            return [*flat, *unwrapped(arm), *site.rest]
        if not exits(body(arm)):
            return [*flat, arm, *site.rest]
        flat.append(arm.with_changes(orelse=None))
    return [*flat, *site.rest]


RULE = Rule(
    name="drop-else",
    summary="Drop else after an exit",
    rewrite=rewrite,
    order=40,
    fires={
        """
        def f(a):
            if a == 1:
                return "one"
            elif a == 2:
                raise ValueError(a)
            else:  # all the others
                return "many"
        """: """
        def f(a):
            if a == 1:
                return "one"
            if a == 2:
                raise ValueError(a)
            # all the others
            return "many"
        """
    },
    holds=[
        """
        def f(a, log):
            if a == 1:
                log(a)
            elif a == 2:
                return 2
            else:
                log(0)
        """,
        """
        def f(a, manager):
            if a:
                with manager:
                    raise ValueError
            else:
                return 1
        """,
    ],
)
