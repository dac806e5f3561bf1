"""When both arms start to update a variable in the same way, that step is written once."""

import ast

import libcst as cst

from forge.syntax.blocks import body, with_body
from forge.syntax.expressions import enclosed, operand
from forge.syntax.nodes import Block, assignment, has, line, names, same, tree
from forge.syntax.purity import is_inert_test
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    node = site.statement
    if not isinstance(node, cst.If) or site.is_elif or not isinstance(node.orelse, cst.Else):
        return None
    then, orelse = _update(body(node)[0]), _update(body(node.orelse)[0])
    if not then or not orelse or then[0] != orelse[0] or not same(then[1], orelse[1]):
        return None
    name, step = then
    # If the second step fails, nothing may see the variable half updated.
    if site.guarded or not site.scope.is_private(name) or name in names(node.test):
        return None
    if has(step, ast.NamedExpr) or not is_inert_test(tree(node.test), site.scope):
        return None

    def shortened(arm: cst.CSTNode, shared: cst.BaseExpression) -> Block:
        first, *others = body(arm)
        return [cst.ensure_type(first.deep_replace(shared, cst.Name(name)), type(first)), *others]

    other = with_body(node.orelse, shortened(node.orelse, orelse[1]))
    choice = with_body(node, shortened(node, step)).with_changes(orelse=other, leading_lines=())
    return [line(f"{name} = {enclosed(operand(step))}", node), choice, *site.rest]


def _update(statement: cst.BaseStatement) -> tuple[str, cst.BaseExpression] | None:
    """The name and the step of `name = step.method(...)`, where only the step reads the name."""
    match assignment(statement):
        case name, cst.Call(cst.Attribute(cst.Call() | cst.BinaryOperation() as step)) as value:
            if 0 < names(step)[name] == names(value)[name]:
                return name, step
    return None


RULE = Rule(
    name="hoist-update",
    summary="Hoist what branches share",
    rewrite=rewrite,
    order=3,
    fires={
        """
        def f(label, prefix_of_every_label, width_of_column, right: bool):
            if right:
                label = (prefix_of_every_label + label.strip()).rjust(width_of_column + 1000, ".")
            else:
                label = (prefix_of_every_label + label.strip()).ljust(width_of_column + 1000, "_")
            print(label)
        """: """
        def f(label, prefix_of_every_label, width_of_column, right: bool):
            label = prefix_of_every_label + label.strip()
            if right:
                label = label.rjust(width_of_column + 1000, ".")
            else:
                label = label.ljust(width_of_column + 1000, "_")
            print(label)
        """
    },
    holds=[
        """
        def f(label, prefixes_of_the_labels, width_of_column):
            if prefixes_of_the_labels:
                label = (prefixes_of_the_labels.pop() + label).rjust(width_of_column + 1000, ".")
            else:
                label = (prefixes_of_the_labels.pop() + label).ljust(width_of_column + 1000, "_")
            print(label)
        """,
        """
        def f(label, prefix_of_every_label, margin, right: bool):
            if right:
                label = (prefix_of_every_label + label.strip()).rjust(len(label) + margin, ".")
            else:
                label = (prefix_of_every_label + label.strip()).ljust(len(label) + margin, "_")
            print(label)
        """,
    ],
)
