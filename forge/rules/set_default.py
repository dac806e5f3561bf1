"""Starting an entry of a dict when it is missing, and then adding to it, is `setdefault`."""

import ast

import libcst as cst

from forge.syntax.blocks import body
from forge.syntax.nodes import Block, code_of, line, small, tree
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if not isinstance(node, cst.If) or node.orelse or not site.rest:
        return None
    match tree(node.test), small(body(node)), small(site.rest[0]):
        case ast.Compare(ast.Name(key), [ast.NotIn()], [ast.Name(table)]), cst.Assign(
            [cst.AssignTarget(entry)], empty
        ), cst.Expr(cst.Call(cst.Attribute(owner)) as call):
            pass
        case _:
            return None
    if not code_of(entry) == code_of(owner) == f"{table}[{key}]" or not _is_empty(empty, site):
        return None
    if not site.scope.always_holds(table, ast.Dict, ast.DictComp):  # a subclass may differ
        return None
    found = cst.parse_expression(f"{table}.setdefault({key}, {code_of(empty)})")
    code = code_of(call.deep_replace(owner, found))
    return [line(code, node, site.rest[0]), *site.rest[1:]] if site.fits(code) else None


def _is_empty(value: cst.BaseExpression, site: Site) -> bool:
    code = code_of(value)
    return code in ("[]", "{}") or (code == "set()" and site.scope.is_builtin("set"))


RULE = Rule(
    name="set-default",
    summary="Group with setdefault",
    rewrite=rewrite,
    fires={
        """
        def f(pairs):
            groups = {}
            for key, value in pairs:
                if key not in groups:
                    groups[key] = []
                groups[key].append(value)
            return groups
        """: """
        def f(pairs):
            groups = {}
            for key, value in pairs:
                groups.setdefault(key, []).append(value)
            return groups
        """
    },
    holds=[
        """
        def f(groups: dict, key, value):
            if key not in groups:
                groups[key] = []
            groups[key].append(value)
        """,
        """
        def f(pairs, start):
            groups = {}
            for key, value in pairs:
                if key not in groups:
                    groups[key] = start()
                groups[key].append(value)
            return groups
        """,
    ],
)
