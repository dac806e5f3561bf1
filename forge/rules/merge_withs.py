"""A `with` that holds only another is one `with`, if it fits on a line."""

import libcst as cst

from forge.syntax.blocks import body
from forge.syntax.nodes import Block, code_of, lines_above
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    match site.statement, body(site.statement):
        case cst.With(asynchronous=None) as outer, [cst.With(asynchronous=None) as inner]:
            default = cst.MaybeSentinel.DEFAULT
            items = [item.with_changes(comma=default) for item in (*outer.items, *inner.items)]
            if site.fits(f"with {', '.join(map(code_of, items))}:"):
                above = lines_above(outer, inner)
                merged = inner.with_changes(
                    items=items, leading_lines=above, lpar=default, rpar=default
                )
                return [merged, *site.rest]
    return None


RULE = Rule(
    name="merge-withs",
    summary="Merge nested with statements",
    rewrite=rewrite,
    fires={
        """
        def f(lock, path):
            with lock:
                with open(path) as file:
                    return file.read()
        """: """
        def f(lock, path):
            with lock, open(path) as file:
                return file.read()
        """
    },
    holds=[
        """
        def f(lock, path):
            with lock:
                with open(path) as file:
                    print(file.read())
                print("closed, and still locked")
        """
    ],
)
