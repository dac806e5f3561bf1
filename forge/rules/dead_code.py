"""Statements that cannot run, or that do nothing."""

import ast

import libcst as cst

from forge.syntax.blocks import exits, otherwise
from forge.syntax.nodes import Block, has, small
from forge.syntax.purity import stored
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node, only = site.statement, small(site.statement)
    if site.rest and only and exits([node]):
        # Even unreached, `yield` makes a generator and an assignment makes a local.
        declares = has(site.rest, ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal)
        return None if declares or stored(site.rest) else [node]
    if isinstance(node, cst.If) and isinstance(small(otherwise(node)), cst.Pass):
        return [node.with_changes(orelse=None), *site.rest]
    needless = isinstance(only, cst.Pass) or (_jump_of(only) == site.ending and not site.rest)
    has_company = any(
        not isinstance(small(other), cst.Expr) or has(other, ast.Call) for other in site.before
    )
    return site.rest if needless and has_company else None


def _jump_of(statement: cst.BaseSmallStatement | None) -> str:
    if isinstance(statement, cst.Return) and statement.value is None:
        return "return"
    return "continue" if isinstance(statement, cst.Continue) else ""


RULE = Rule(
    name="dead-code",
    summary="Remove dead code",
    rewrite=rewrite,
    order=5,
    fires={
        """
        def f(items):
            for item in items:
                if item:
                    print(item)
                else:
                    pass
                continue
            return
            print("done")
        """: """
        def f(items):
            for item in items:
                if item:
                    print(item)
        """
    },
    holds=[
        """
        def f():
            print("an empty generator")
            return
            yield
        """,
        """
        def f(items):
            for item in items:
                print(item)
                return
        """,
    ],
)
