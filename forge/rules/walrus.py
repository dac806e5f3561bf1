"""The result of a call that is tested at once, and used only nearby, takes `:=`."""

import ast

import libcst as cst

from forge.syntax.blocks import with_test
from forge.syntax.nodes import Block, assignment, code_of, has, lines_above
from forge.syntax.rule import Rule
from forge.syntax.site import Site

NEAR = 2  # statements below the `if` in which the name may still be used


def rewrite(site: Site) -> Block | None:
    match assignment(site.statement), site.rest:
        case (name, cst.Call() as call), [cst.If() as node, *rest] if site.style.python >= (3, 8):
            named = f"{name} := {code_of(call)}"
        case _:
            return None
    forms = ("not {}", "{} is None", "{} is not None", "{} == 0", "{} != 0", "{} < 0", "{} > 0")
    tests = {name: named} | {form.format(name): form.format(f"({named})") for form in forms}
    test = tests.get(code_of(node.test))
    if not test or not site.fits(f"if {test}:") or has(call, ast.NamedExpr):
        return None
    # A name that is needed far below is easier to find on a line of its own.
    near = site.only_in(name, site.statement, node, rest[:NEAR])
    if not near or site.scope.uses[name] < 3:
        return None
    above = lines_above(site.statement, node)
    return [with_test(node, test).with_changes(leading_lines=above), *rest]


RULE = Rule(
    name="walrus",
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
            print(text)
            print(pattern)
            return match
        """
    ],
)
