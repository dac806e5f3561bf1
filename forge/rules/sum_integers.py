"""A loop that adds up integers is `sum`. Floats are not: since 3.12 `sum` rounds differently."""

import libcst as cst

from forge.syntax.expressions import operand
from forge.syntax.loops import loop_of
from forge.syntax.nodes import Block, assignment, code_of, is_name, line, names, small
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    start = assignment(site.statement)
    if not start or code_of(start[1]) != "0" or not site.rest or site.guarded:
        return None
    name, loop = start[0], loop_of(site.rest[0], site, lazy=True)
    if not loop or not site.scope.is_private(name) or not site.scope.is_builtin("sum"):
        return None
    match small(loop.body):
        case cst.AugAssign(target, cst.AddAssign(), term) if is_name(target, name):
            if site.type_of(term) == "int" and names(site.rest[0])[name] == 1:
                code = f"{name} = sum({operand(term)} {loop.clauses})"
                return [line(code, site.statement, site.rest[0]), *site.rest[1:]]
    return None


RULE = Rule(
    name="sum-integers",
    summary="Add up with sum",
    rewrite=rewrite,
    order=33,
    fires={
        """
        def f(rows):
            cells = 0
            for row in rows:
                if row:
                    cells += len(row)
            print(cells)
        """: """
        def f(rows):
            cells = sum(len(row) for row in rows if row)
            print(cells)
        """
    },
    holds=[
        """
        def f(prices):
            total = 0
            for price in prices:
                total += price
            print(total)
        """
    ],
)
