"""A loop that only looks for one item is `any`, `all` or `next`."""

import libcst as cst

from forge.syntax.expressions import Precedence, negated, operand
from forge.syntax.loops import Loop, loop_of
from forge.syntax.nodes import Block, assignment, is_literal, is_name, line, names, returned, small
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    if start := assignment(site.statement):
        return _flag(site, *start)
    loop = loop_of(site.statement, site, lazy=True)
    found, default = returned(loop.body if loop else []), returned(site.rest)
    search = _search(loop, found, default, site) if loop and found and default else None
    return [line(f"return {search}", site.statement)] if search else None


def _flag(site: Site, name: str, default: cst.BaseExpression) -> Block | None:
    loop = loop_of(site.rest[0], site, lazy=True) if site.rest else None
    if not loop or site.guarded or not isinstance(small(loop.body[1:]), cst.Break):
        return None
    found = assignment(loop.body[0])
    if not found or found[0] != name or names(site.rest[0])[name] != 1:
        return None
    search = _search(loop, found[1], default, site) if site.scope.is_private(name) else None
    code = f"{name} = {search}"
    return [line(code, site.statement, site.rest[0]), *site.rest[1:]] if search else None


def _search(
    loop: Loop, found: cst.BaseExpression, default: cst.BaseExpression, site: Site
) -> str | None:
    if loop.test is None or not all(map(site.scope.is_builtin, ("any", "all", "next"))):
        return None
    if is_name(found, "True") and is_name(default, "False"):
        return f"any({operand(loop.test)} {loop.header})"
    if is_name(found, "False") and is_name(default, "True"):
        opposite = negated(loop.test, site)
        if opposite and not opposite.startswith("not "):
            return f"all({opposite} {loop.header})"
        return f"not any({operand(loop.test)} {loop.header})"
    code = f"next(({operand(found, Precedence.OR)} {loop.clauses}), {operand(default)})"
    return code if is_literal(default) and site.fits(f"return {code}") else None


RULE = Rule(
    name="any-all",
    summary="Search with any, all or next",
    rewrite=rewrite,
    order=31,
    fires={
        """
        def f(rows):
            for row in rows:
                if not isinstance(row, list):
                    return False
            return True
        """: """
        def f(rows):
            return all(isinstance(row, list) for row in rows)
        """,
        """
        def f(rows, key):
            match = None
            for row in rows:
                if row[0] == key:
                    match = row
                    break
            print(match)
        """: """
        def f(rows, key):
            match = next((row for row in rows if row[0] == key), None)
            print(match)
        """,
    },
    holds=[
        """
        def f(queues):
            for queue in queues:
                if queue.head:  # a property that raises StopIteration when there is none
                    return True
            return False
        """,
        """
        def f(streams):
            for stream in streams:
                if next(stream):
                    return True
            return False
        """,
        """
        def f(rows):
            found = False
            for row in rows:
                if row:
                    found = True
            print(found)
        """,
    ],
)
