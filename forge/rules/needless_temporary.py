"""A variable that only carries a value to the start of the next assignment is not needed."""

import ast

import libcst as cst

from forge.syntax.expressions import Binds, operand
from forge.syntax.nodes import Block, assignment, code_of, has, line, names, small, tree
from forge.syntax.purity import first_evaluated
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    found = assignment(site.statement)
    user = small(site.rest[:1])
    if not found or not isinstance(user, cst.Assign | cst.Return) or user.value is None:
        return None
    (name, value), following = found, site.rest[0]
    first = first_evaluated(user.value)
    if not isinstance(first, cst.Name) or first.value != name or names(user.value)[name] != 1:
        return None
    reassigned = (assignment(following) or [None])[0] == name
    if reassigned:
        needless = site.scope.is_private(name) and not site.guarded
    else:
        # A name that explains its value is worth its line.
        says_nothing = first is user.value or getattr(tree(value), "attr", None) == name
        needless = says_nothing and site.scope.uses[name] == 2 and site.scope.is_private(name)
    inlined = operand(value, Binds.CONDITIONAL if first is user.value else Binds.ATOM)
    simple = isinstance(value, cst.Name | cst.Attribute | cst.Call | cst.Subscript)
    if not needless or not (simple or first is user.value) or has(value, ast.Yield):
        return None
    replaced = user.deep_replace(
        first, cst.parse_expression(f"({inlined})" if "\n" in inlined else inlined)
    )
    code = code_of(cst.ensure_type(replaced, type(user)))
    return [line(code, site.statement, following), *site.rest[1:]] if site.fits(code) else None


RULE = Rule(
    name="needless-temporary",
    summary="Drop needless temporaries",
    rewrite=rewrite,
    order=65,
    fires={
        """
        def f(text, out):
            text = text.strip()
            text = text.lower()
            width = len(text)
            out.width = width
        """: """
        def f(text, out):
            text = text.strip().lower()
            out.width = len(text)
        """
    },
    holds=[
        """
        def f(stack):
            top = stack.pop()
            top = stack.pop() - top
            print(top)
        """,
        """
        def f(price, rate):
            tax = round(price * rate)
            return tax + price
        """,
    ],
)
