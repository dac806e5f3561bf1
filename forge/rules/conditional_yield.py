"""Two arms that each yield one short value become one `yield`."""

import libcst as cst

from forge.syntax.blocks import body, otherwise
from forge.syntax.expressions import choice
from forge.syntax.nodes import Block, line, small
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if not isinstance(node, cst.If) or site.is_elif:
        return None
    then, orelse = _yielded(body(node)), _yielded(otherwise(node))
    value = choice(node.test, then, orelse, site) if then and orelse else None
    code = f"yield {value}"
    return [line(code, node), *site.rest] if value and site.fits(code) else None


def _yielded(block: Block) -> cst.BaseExpression | None:
    match small(block):
        case cst.Expr(cst.Yield(cst.BaseExpression() as value)):
            return value
    return None


RULE = Rule(
    name="conditional-yield",
    summary="Use conditional expressions",
    rewrite=rewrite,
    fires={
        """
        def f(lines, raw):
            for line in lines:
                if raw:
                    yield line
                else:
                    yield line.strip()
        """: """
        def f(lines, raw):
            for line in lines:
                yield line if raw else line.strip()
        """
    },
    holds=[
        """
        def f(lines, whole):
            if whole:
                yield lines
            else:
                yield from lines
        """
    ],
)
