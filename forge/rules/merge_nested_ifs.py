"""An `if` that holds only another becomes one `if` with `and`."""

import libcst as cst

from forge.syntax.blocks import body, otherwise, with_test
from forge.syntax.expressions import joined
from forge.syntax.nodes import Block, lines_above, same
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    outer = site.statement
    if not isinstance(outer, cst.If):
        return None
    match body(outer):
        case [cst.If() as inner] if same(otherwise(outer), otherwise(inner)):
            merged = with_test(inner, joined("and", outer.test, inner.test))
            return [merged.with_changes(leading_lines=lines_above(outer, inner)), *site.rest]
    return None


RULE = Rule(
    name="merge-nested-ifs",
    summary="Merge nested conditions",
    rewrite=rewrite,
    order=20,
    fires={
        """
        def f(a, b, c):
            if a or b:
                # only then
                if c:
                    print(c)
        """: """
        def f(a, b, c):
            # only then
            if (a or b) and c:
                print(c)
        """
    },
    holds=[
        """
        def f(a, b):
            if a:
                if b:
                    print(b)
            else:
                print(a)
        """
    ],
)
