"""A ladder that maps literals to literals is a table, if the key is known to be hashable."""

import ast
import re

import libcst as cst

from forge.syntax.blocks import body, otherwise
from forge.syntax.expressions import operand
from forge.syntax.nodes import Block, assignment, code_of, is_literal, line, returned, tree
from forge.syntax.rule import Rule
from forge.syntax.site import Rewritten, Site, WithConstant

FEWEST_ROWS = 3  # two tests read better than a table
MOST_KEYS_IN_A_ROW = 3
"""With more, the table would repeat the value too often."""
OPTIONAL = re.compile(r"(str|int) \| None|Optional\[(str|int)\]")
Outcome = tuple[str, cst.BaseExpression]
"""The variable that is set, or nothing for a `return`, and the literal."""
Row = tuple[str, list[cst.BaseExpression], Outcome]
"""The variable that is tested, the keys, and what follows for them."""


def rewrite(site: Site) -> Rewritten | None:
    rows: list[Row] = []
    block: Block = [site.statement, *site.rest]
    after: Block = []
    while block and isinstance(node := block[0], cst.If) and (row := _row(node, site)):
        rows.append(row)
        if node.orelse:
            block, after = otherwise(node), [*block[1:], *after]
        elif not row[2][0]:
            block, after = [*block[1:], *after], []
        else:
            return None
    default = _outcome(block)
    if site.is_elif or len(rows) < FEWEST_ROWS or default is None:
        return None
    subject, (variable, fallback) = rows[0][0], default
    entries = [(key, outcome[1]) for _, keys, outcome in rows for key in keys]
    distinct = {ast.literal_eval(code_of(key)) for key, _ in entries}
    uniform = all(row[0] == subject and row[2][0] == variable for row in rows)
    what = variable or site.scope.function.name.strip("_").removeprefix("get_")
    name = what if subject in what else f"{what}_by_{subject}"
    above = site.scope.module.has_room_above
    table = f"_{name.upper()}" if above else f"{variable or 'result'}_by_{subject}"
    if not uniform or len(distinct) < len(entries) or table in site.scope.module.words:
        return None
    display = ", ".join(f"{code_of(key)}: {operand(value)}" for key, value in entries)
    given = subject if code_of(fallback) == "None" else f"{subject}, {operand(fallback)}"
    lookup = f"{variable} = {table}.get({given})" if variable else f"return {table}.get({given})"
    if above:
        return WithConstant(
            [line(lookup, site.statement), *after], line(f"{table} = {{{display}}}")
        )
    return [line(f"{table} = {{{display}}}", site.statement), line(lookup), *after]


def _row(node: cst.If, site: Site) -> Row | None:
    match node.test:
        case cst.Comparison(cst.Name() as name, [cst.ComparisonTarget(cst.Equal(), key)]):
            keys = [key]
        case cst.Comparison(
            cst.Name() as name, [cst.ComparisonTarget(cst.In(), cst.Tuple(items) | cst.List(items))]
        ) if 0 < len(items) <= MOST_KEYS_IN_A_ROW and all(type(i) is cst.Element for i in items):
            keys = [item.value for item in items]
        case _:
            return None
    kind, outcome = _type_of_key(name, site), _outcome(body(node))
    plain = kind in ("str", "int") and all(is_literal(k) and site.type_of(k) == kind for k in keys)
    return (name.value, keys, outcome) if plain and outcome else None


def _type_of_key(name: cst.Name, site: Site) -> str | None:
    """None can be hashed too, and equals no key."""
    hint = site.scope.hint_of(tree(name))
    optional = OPTIONAL.fullmatch(ast.unparse(hint)) if hint else None
    return optional[1] or optional[2] if optional else site.type_of(name)


def _outcome(block: Block) -> Outcome | None:
    name, value = assignment(block) or ("", returned(block))
    return (name, value) if value and is_literal(value) else None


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
        _SECONDS_BY_UNIT = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}


        def f(unit: str):
            seconds = _SECONDS_BY_UNIT.get(unit, 0)
            print(seconds)
        """,
        """
        def vat(country: str | None):
            if country == "DE":
                return 19
            if country in ("AT", "FR"):
                return 20
            if country == "HU":
                return 27
            return 0
        """: """
        _VAT_BY_COUNTRY = {"DE": 19, "AT": 20, "FR": 20, "HU": 27}


        def vat(country: str | None):
            return _VAT_BY_COUNTRY.get(country, 0)
        """,
        """
        class Order:
            def name(self, code: int):
                if code == 1:
                    return "new"
                elif code == 2:
                    return "paid"
                elif code == 3:
                    return "sent"
                return None
        """: """
        class Order:
            def name(self, code: int):
                result_by_code = {1: "new", 2: "paid", 3: "sent"}
                return result_by_code.get(code)
        """,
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
