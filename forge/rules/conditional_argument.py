"""Two arms that make the same call, but for one argument, become one call."""

import ast

import libcst as cst

from forge.syntax.blocks import body, otherwise, two_ways
from forge.syntax.expressions import choice
from forge.syntax.nodes import Block, code_of, has, is_literal, line, returned, same, small
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if not isinstance(node, cst.If) or site.is_elif or has(node.test, ast.NamedExpr):
        return None
    other, rest = (
        two_ways(node, site.rest) if returned(body(node)) else (otherwise(node), site.rest)
    )
    first, second = small(body(node)), small(other)
    if not isinstance(first, cst.Assign | cst.Return | cst.Expr) or second is None:
        return None
    call, other_call = first.value, getattr(second, "value", None)
    if not isinstance(call, cst.Call) or not isinstance(other_call, cst.Call):
        return None
    pairs = enumerate(zip(call.args, other_call.args, strict=False))
    at = next((n for n, (a, b) in pairs if not same(a.value, b.value)), None)
    if at is None or len(call.args) != len(other_call.args) or any(a.star for a in call.args):
        return None
    then, orelse = call.args[at].value, other_call.args[at].value
    if not same(first.deep_replace(then, orelse), second):
        return None
    # These are now evaluated before the test, so it must not be able to change them.
    earlier = (call.func, *(argument.value for argument in call.args[:at]))
    if not all(_is_steady(part, site) for part in earlier):
        return None
    value = choice(node.test, then, orelse, site)
    if not value or "\n" in value:
        return None
    code = code_of(first.deep_replace(then, cst.parse_expression(value)))
    return [line(code, node), *rest] if site.fits(code) else None


def _is_steady(part: cst.BaseExpression, site: Site) -> bool:
    return is_literal(part) or (isinstance(part, cst.Name) and site.scope.is_steady(part.value))


RULE = Rule(
    name="conditional-argument",
    summary="Use conditional expressions",
    rewrite=rewrite,
    order=48,
    fires={
        """
        def f(rows, wide):
            if wide:
                width = max(rows, default=120)
            else:
                width = max(rows, default=80)
            print(width)
        """: """
        def f(rows, wide):
            width = max(rows, default=120 if wide else 80)
            print(width)
        """
    },
    holds=[
        """
        def f(node, deep):
            if deep:
                return visit(node, 1)
            return any(visit(child, 0) for child in node)
        """,
        """
        def f(stack):
            if stack.pop():
                print(stack.top, 1)
            else:
                print(stack.top, 2)
        """,
        """
        def f(a):
            if a:
                print(1, 2)
            else:
                print(3, 4)
        """,
    ],
)
