"""A ladder that maps literals to literals is a table, if the key is known to be hashable."""

import libcst as cst

from forge.syntax.blocks import body, otherwise
from forge.syntax.expressions import operand
from forge.syntax.nodes import Block, assignment, code_of, is_literal, line, returned, tree
from forge.syntax.rule import Rule
from forge.syntax.site import Site

FEWEST_ROWS = 4
Outcome = tuple[str, cst.BaseExpression]
"""The start of a statement, such as `return` or `size =`, and its literal."""


def rewrite(site: Site) -> Block | None:
    rows: list[tuple[str, cst.BaseExpression, Outcome]] = []
    block: Block = [site.statement, *site.rest]
    after: Block = []
    while block and isinstance(node := block[0], cst.If) and (row := _row(node, site)):
        rows.append(row)
        if node.orelse:
            block, after = otherwise(node), [*block[1:], *after]
        elif row[2][0] == "return":
            block = block[1:]
        else:
            return None
    default = _outcome(block)
    if site.is_elif or len(rows) < FEWEST_ROWS or default is None:
        return None
    subject, keys = rows[0][0], {getattr(tree(key), "value", None) for _, key, _ in rows}
    uniform = all(row[0] == subject and row[2][0] == default[0] for row in rows)
    table = f"{default[0].removesuffix(' =').replace('return', 'result')}_by_{subject}"
    if not uniform or len(keys) < len(rows) or table in site.scope.module.words:
        return None
    entries = ", ".join(f"{code_of(key)}: {operand(outcome[1])}" for _, key, outcome in rows)
    lookup = f"{default[0]} {table}.get({subject}, {operand(default[1])})"
    return [line(f"{table} = {{{entries}}}", site.statement), line(lookup), *after]


def _row(node: cst.If, site: Site) -> tuple[str, cst.BaseExpression, Outcome] | None:
    match node.test, _outcome(body(node)):
        case cst.Comparison(cst.Name() as name, [cst.ComparisonTarget(cst.Equal(), key)]), (a, b):
            kind = site.type_of(name)
            if kind in ("str", "int") and is_literal(key) and site.type_of(key) == kind:
                return name.value, key, (a, b)
    return None


def _outcome(block: Block) -> Outcome | None:
    name, value = assignment(block) or ("", returned(block))
    return (f"{name} =" if name else "return", value) if value and is_literal(value) else None


RULE = Rule(
    name="lookup-table",
    summary="Replace a ladder with a table",
    rewrite=rewrite,
    order=8,
    fires={
        """
        def f(unit: str):
            if unit == "s":
                seconds = 1
            elif unit == "m":
                seconds = 60
            elif unit == "h":
                seconds = 3_600
            elif unit == "d":
                seconds = 86_400
            else:
                seconds = 0
            print(seconds)
        """: """
        def f(unit: str):
            seconds_by_unit = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}
            seconds = seconds_by_unit.get(unit, 0)
            print(seconds)
        """
    },
    holds=[
        """
        def f(unit):
            if unit == "s":
                return 1
            if unit == "m":
                return 60
            if unit == "h":
                return 3_600
            if unit == "d":
                return 86_400
            return 0
        """
    ],
)
