"""An `else` that holds only an `if` is an `elif`."""

import libcst as cst

from forge.syntax.blocks import unwrapped
from forge.syntax.nodes import Block
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if isinstance(node, cst.If) and isinstance(node.orelse, cst.Else):
        match unwrapped(node.orelse):
            case [cst.If() as inner]:
                return [node.with_changes(orelse=inner), *site.rest]
    return None


RULE = Rule(
    name="use-elif",
    summary="Use elif",
    rewrite=rewrite,
    order=21,
    least_gain=0,
    fires={
        """
        def f(a, b):
            if a:
                print(a)
            else:
                if b:
                    print(b)
        """: """
        def f(a, b):
            if a:
                print(a)
            elif b:
                print(b)
        """
    },
    holds=[
        """
        def f(a, b):
            if a:
                print(a)
            else:
                if b:
                    print(b)
                print("always")
        """
    ],
)
