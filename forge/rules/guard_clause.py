"""An `if` that wraps all the rest of a function or loop becomes an early exit."""

import ast

import libcst as cst

from forge.syntax.blocks import body, exits, guard, unwrapped
from forge.syntax.expressions import negated
from forge.syntax.nodes import Block, code_of, has, length, line, small
from forge.syntax.rule import Rule
from forge.syntax.scope import own_nodes
from forge.syntax.site import Site

LONGEST_REPEAT = 30  # characters of a `return` that is still plain when written twice
NESTING = (ast.If, ast.For, ast.While, ast.Try, ast.Match, ast.IfExp, ast.comprehension)


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if not isinstance(node, cst.If) or site.is_elif or isinstance(node.orelse, cst.If):
        return None
    if not node.orelse and not has(body(node), *NESTING):
        return None  # it would only seem simpler, as complexipy does not look under a `not`
    short = unwrapped(node.orelse) if node.orelse else []
    leave = _way_out(site)
    if not leave or exits(short) or 3 * length(short) > length(body(node)):
        return None
    if exits(body(node)) and (node.orelse or site.rest):
        return None  # that is for `drop-else` and `exit-first`
    test = negated(node.test, site)
    return [*guard(node, test, [*short, line(leave)]), *site.rest] if test else None


def _way_out(site: Site) -> str | None:
    if last := small(site.rest):
        code = code_of(last)
        plain = len(code) <= LONGEST_REPEAT and not has(site.rest, ast.Call, ast.IfExp)
        return code if isinstance(last, cst.Return) and plain else None
    if site.rest:
        return None
    nodes = own_nodes(site.scope.function.body)
    gives_values = any(isinstance(node, ast.Return) and node.value for node in nodes)
    return "return None" if site.ending == "return" and gives_values else site.ending


RULE = Rule(
    name="guard-clause",
    summary="Use guard clauses",
    rewrite=rewrite,
    order=70,
    least_gain=2,
    fires={
        """
        def f(rows):
            for row in rows:
                if row:
                    for cell in row:
                        if cell:
                            print(cell)
                    if row[0]:
                        print(row)
        """: """
        def f(rows):
            for row in rows:
                if not row:
                    continue
                for cell in row:
                    if cell:
                        print(cell)
                if row[0]:
                    print(row)
        """,
        """
        def f(patterns, text):
            for pattern in patterns:
                match = pattern.match(text)
                if match:
                    if match[1]:
                        return 1
                    if match[2]:
                        return 2
                    if match[3]:
                        return 3
                    return 0
        """: """
        def f(patterns, text):
            for pattern in patterns:
                match = pattern.match(text)
                if not match:
                    continue
                if match[1]:
                    return 1
                if match[2]:
                    return 2
                if match[3]:
                    return 3
                return 0
        """,
    },
    holds=[
        """
        def f(s: str, rows):
            if s == "get":  # not the opposite of `!=` for a subclass with only `__eq__`
                for row in rows:
                    for cell in row:
                        if cell:
                            print(cell)
        """,
        """
        def f(rows):
            for row in rows:
                if row:
                    for cell in row:
                        if cell:
                            print(cell)
                    if row[0]:
                        print(row)
                print("next")
        """,
        """
        def f(rows):
            for row in rows:
                if all(cell > 0 for cell in row if cell):
                    yield row
        """,
    ],
)
