"""Neighbouring `except` clauses that do the same become one."""

from itertools import pairwise

import libcst as cst

from forge.syntax.blocks import body, with_body
from forge.syntax.nodes import Block, code_of, has_comments, lines_above, same
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if not isinstance(node, cst.Try):
        return None
    for index, (first, second) in enumerate(pairwise(node.handlers)):
        kinds = [_kinds(first, site), _kinds(second, site)]
        names = {code_of(handler.name) if handler.name else "" for handler in (first, second)}
        alike = len(names) == 1 and same(body(first), body(second))
        if all(kinds) and alike and not has_comments(*second.leading_lines):
            both = cst.parse_expression(f"({', '.join(kinds[0] + kinds[1])})")
            merged = first.with_changes(
                type=both, whitespace_after_except=cst.SimpleWhitespace(" ")
            )
            if len(body(first)) == 1:  # the reasons for both stay above it
                above = lines_above(*body(first), *body(second))
                merged = with_body(merged, [body(first)[0].with_changes(leading_lines=above)])
            handlers = [*node.handlers[:index], merged, *node.handlers[index + 2 :]]
            return [node.with_changes(handlers=handlers), *site.rest]
    return None


def _kinds(handler: cst.ExceptHandler, site: Site) -> list[str]:
    """Only names of classes: a variable may hold a tuple, and `except` takes no nested ones."""
    kind = handler.type
    parts = [item.value for item in kind.elements] if isinstance(kind, cst.Tuple) else [kind]
    names = [part.value for part in parts if isinstance(part, cst.Name)]
    builtin = all(site.scope.is_builtin(name) for name in names)
    return names if builtin and len(names) == len(parts) else []


RULE = Rule(
    name="merge-handlers",
    summary="Merge identical handlers",
    rewrite=rewrite,
    fires={
        """
        def f(text):
            try:
                return int(text)
            except TypeError:
                return None
            except (ValueError, OverflowError):
                return None
        """: """
        def f(text):
            try:
                return int(text)
            except (TypeError, ValueError, OverflowError):
                return None
        """,
        """
        def f(text):
            try:
                return int(text)
            except TypeError:
                # not text
                return None
            except ValueError:
                # not digits
                return None
        """: """
        def f(text):
            try:
                return int(text)
            except (TypeError, ValueError):
                # not text
                # not digits
                return None
        """,
    },
    holds=[
        """
        def f(text, expected):
            try:
                return int(text)
            except TypeError:
                return None
            except expected:
                return None
        """
    ],
)
