"""A literal that is overwritten on every path before anything reads it."""

from forge.syntax.nodes import Block, assignment, is_literal, led_by, statements
from forge.syntax.purity import overwrites
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    found = assignment(site.statement)
    if not found or not is_literal(found[1]) or site.guarded:
        return None
    if not site.scope.is_private(found[0]) or not overwrites(statements(site.rest), found[0]):
        return None
    blank = [empty for empty in getattr(site.statement, "leading_lines", ()) if not empty.comment]
    return led_by(blank, site.rest)


RULE = Rule(
    name="dead-store",
    summary="Remove dead code",
    rewrite=rewrite,
    order=7,
    fires={
        """
        def f(a):
            size = 0
            if a:
                size = len(a)
            else:
                size = -1
            print(size)
        """: """
        def f(a):
            if a:
                size = len(a)
            else:
                size = -1
            print(size)
        """
    },
    holds=[
        """
        def f(items):
            size = 0
            for item in items:
                size = len(item)
            print(size)
        """,
        """
        def f(rows):
            for row in rows:
                size = 0
                if not row:
                    break
                size = len(row)
            print(size)
        """,
    ],
)
