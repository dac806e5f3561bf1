"""A variable that is set only to be returned is not needed."""

import ast

import libcst as cst

from forge.syntax.blocks import arms, body, chained, exits, with_body
from forge.syntax.expressions import enclosed, operand
from forge.syntax.nodes import Block, assignment, code_of, has, has_comments, is_literal, returned
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    result = returned(site.rest)
    variable = _only_variable(result) if result and not has_comments(site.rest) else None
    if result is None or variable is None or not site.scope.is_private(variable.value):
        return None
    if site.guarded and not site.only_in(variable.value, site.statement, site.rest):
        return None

    def returning(statement: cst.BaseStatement, margin: str) -> cst.BaseStatement | None:
        """The statement, with `return` wherever it ends by setting the variable."""
        if (found := assignment(statement)) and found[0] == variable.value:
            if result is variable:
                return statement.with_changes(body=[cst.Return(found[1])])
            item = cst.parse_expression(enclosed(operand(found[1])))
            whole = cst.ensure_type(result.deep_replace(variable, item), cst.Tuple)
            plain = site.fits(f"{margin}return {code_of(whole)}") and not has(item, ast.IfExp)
            return statement.with_changes(body=[cst.Return(whole)]) if plain else None
        if exits([statement]):
            return statement
        if not isinstance(statement, cst.If):
            return None
        parts = []
        for arm in arms(statement):
            *first, last = body(arm)
            if (ending := returning(last, margin + site.style.indent)) is None:
                return None
            parts.append(with_body(arm, [*first, ending]))
        return chained(parts)

    new = returning(site.statement, "")
    return [new] if new and exits([new]) else None


def _only_variable(result: cst.BaseExpression) -> cst.Name | None:
    """A bare name, or the one item of a tuple that is no literal."""
    items = [result]
    if isinstance(result, cst.Tuple) and not has(result, ast.Starred):
        items = [element.value for element in result.elements]
    match [item for item in items if not is_literal(item)]:
        case [cst.Name() as variable]:
            return variable
    return None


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
        """,
        """
        def f(text, upper):
            if upper:
                text = text.upper()
            else:
                text = text.lower()
            return text, None
        """: """
        def f(text, upper):
            if upper:
                return text.upper(), None
            else:
                return text.lower(), None
        """,
    },
    holds=[
        """
        def f(stack):
            top = stack.pop()
            return len(stack), top
        """,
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
