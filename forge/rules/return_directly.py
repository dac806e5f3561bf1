"""A variable that is set only to be returned is not needed."""

import libcst as cst

from forge.syntax.blocks import arms, body, chained, exits, with_body
from forge.syntax.nodes import Block, assignment, has_comments, returned
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    result = returned(site.rest)
    if not isinstance(result, cst.Name) or has_comments(site.rest):
        return None
    name = result.value
    if not site.scope.is_private(name):
        return None
    if site.guarded and not site.only_in(name, site.statement, site.rest):
        return None
    returning = _returning(site.statement, name)
    return [returning] if returning and exits([returning]) else None


def _returning(statement: cst.BaseStatement, name: str) -> cst.BaseStatement | None:
    """The statement, with `return` wherever it ends by setting the name."""
    if (found := assignment(statement)) and found[0] == name:
        return statement.with_changes(body=[cst.Return(found[1])])
    if exits([statement]):
        return statement
    if not isinstance(statement, cst.If):
        return None
    parts = []
    for arm in arms(statement):
        *first, last = body(arm)
        if (ending := _returning(last, name)) is None:
            return None
        parts.append(with_body(arm, [*first, ending]))
    return chained(parts)


RULE = Rule(
    name="return-directly",
    summary="Return results directly",
    rewrite=rewrite,
    order=10,
    fires={
        """
        def f(a):
            if a:
                print(a)
                result = a + 1
            else:
                result = 0
            return result
        """: """
        def f(a):
            if a:
                print(a)
                return a + 1
            else:
                return 0
        """
    },
    holds=[
        """
        def f(a):
            global last
            last = a + 1
            return last
        """,
        """
        def f(a, later):
            later(lambda: result)
            result = a + 1
            return result
        """,
        """
        def f(a):
            try:
                result = a + 1
                return result
            finally:
                print(result)
        """,
    ],
)
