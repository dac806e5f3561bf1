"""Two arms that each add one item to the same list become one `append`."""

import libcst as cst

from forge.syntax.blocks import body, otherwise
from forge.syntax.expressions import choice
from forge.syntax.loops import added
from forge.syntax.nodes import Block, line
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if not isinstance(node, cst.If) or site.is_elif:
        return None
    match added(body(node), "append"), added(otherwise(node), "append"):
        case (name, then), (other, orelse) if name == other and site.scope.is_private(name):
            value = choice(node.test, then, orelse, site)
            code = f"{name}.append({value})"
            if value and site.fits_wrapped(value) and site.type_of(cst.Name(name)) == "list":
                return [line(code, node), *site.rest]
    return None


RULE = Rule(
    name="conditional-append",
    summary="Use conditional expressions",
    rewrite=rewrite,
    fires={
        """
        def f(parts: list, n):
            if n:
                parts.append(str(n))
            else:
                parts.append("none")
        """: """
        def f(parts: list, n):
            parts.append(str(n) if n else "none")
        """
    },
    holds=[
        """
        def f(parts, n):
            if n:
                parts.append(str(n))
            else:
                parts.append("none")
        """
    ],
)
