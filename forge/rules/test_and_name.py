"""The result of a call that is tested at once, and used only under that test, takes `:=`."""

import ast

import libcst as cst

from forge.syntax.blocks import body, with_test
from forge.syntax.nodes import Block, assignment, code_of, has, lines_above, names
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    match assignment(site.statement), site.rest:
        case (name, cst.Call() as call), [cst.If() as node, *rest] if site.style.python >= (3, 8):
            named = f"{name} := {code_of(call)}"
        case _:
            return None
    tests = {name: named, f"{name} is not None": f"({named}) is not None"}
    test = tests.get(code_of(node.test))
    if not test or not site.fits(f"if {test}:") or has(call, ast.NamedExpr):
        return None
    if not names(body(node))[name] or not site.only_in(name, site.statement, node):
        return None
    above = lines_above(site.statement, node)
    return [with_test(node, test).with_changes(leading_lines=above), *rest]


RULE = Rule(
    name="test-and-name",
    summary="Name results where they are tested",
    rewrite=rewrite,
    order=80,
    fires={
        """
        def f(pattern, text):
            match = pattern.search(text)
            if match:
                print(match.group())
        """: """
        def f(pattern, text):
            if match := pattern.search(text):
                print(match.group())
        """
    },
    holds=[
        """
        def f(pattern, text):
            match = pattern.search(text)
            if match:
                print(match.group())
            return match
        """
    ],
)
