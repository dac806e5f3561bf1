"""When the first arm is itself a ladder and the `else` is short, the short case goes first."""

import libcst as cst

from forge.syntax.blocks import body, unwrapped, with_body, with_test
from forge.syntax.expressions import negated
from forge.syntax.nodes import Block, has_comments, length
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if not isinstance(node, cst.If) or not isinstance(node.orelse, cst.Else):
        return None
    match body(node), unwrapped(node.orelse), negated(node.test, site):
        case [cst.If() as inner], short, str(test) if length(short) < length([inner]):
            if not has_comments(*node.leading_lines):
                flipped = with_body(with_test(node, test), short)
                return [flipped.with_changes(orelse=inner), *site.rest]
    return None


RULE = Rule(
    name="flatten-ladder",
    summary="Flatten nested branches",
    rewrite=rewrite,
    order=60,
    fires={
        """
        def f(a, b):
            if a is not None:
                if b:
                    print(b)
                else:
                    print(a)
            else:
                print("nothing")
        """: """
        def f(a, b):
            if a is None:
                print("nothing")
            elif b:
                print(b)
            else:
                print(a)
        """
    },
    holds=[
        """
        def f(a, b):
            if a < b:
                if b:
                    print(b)
                else:
                    print(a)
            else:
                print("not less, or not comparable")
        """
    ],
)
