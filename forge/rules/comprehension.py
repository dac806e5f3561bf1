"""A loop that only fills a new list, set or dict is a comprehension."""

import ast
from itertools import takewhile

import libcst as cst

from forge.syntax.blocks import jumps_out
from forge.syntax.expressions import operand
from forge.syntax.loops import added, loop_of
from forge.syntax.nodes import (
    Block,
    code_of,
    has_comments,
    is_literal,
    is_name,
    led_by,
    lines_above,
    names,
    small,
    statements,
)
from forge.syntax.rule import Rule
from forge.syntax.site import Site


def rewrite(site: Site) -> Block | None:
    start = small(site.statement)
    match start:
        case cst.Assign([cst.AssignTarget(cst.Name(name))]) | cst.AnnAssign(cst.Name(name)):
            between = list(takewhile(lambda other: name not in names(other), site.rest))
        case _:
            return None
    rest = site.rest[len(between) :]
    loop = loop_of(rest[0], site) if rest else None
    if not loop or (between and not _may_pass(between, site)):
        return None
    # After an exception, a handler could see the part that was filled.
    if site.guarded or not site.scope.is_private(name) or not start.value:
        return None
    item = _item(code_of(start.value), name, loop.body, site)
    if item is None or names(rest[0])[name] != 1:
        return None
    left, right = "[]" if code_of(start.value) == "[]" else "{}"
    filled = start.with_changes(value=cst.parse_expression(f"{left}{item} {loop.clauses}{right}"))
    above = lines_above(rest[0]) if between else lines_above(site.statement, rest[0])
    between = led_by(lines_above(site.statement), between)
    return [*between, site.statement.with_changes(body=[filled], leading_lines=above), *rest[1:]]


def _may_pass(between: Block, site: Site) -> bool:
    return not (
        has_comments(site.statement) or jumps_out(statements(between), ast.Break, ast.Continue)
    )


def _item(empty: str, name: str, block: Block, site: Site) -> str | None:
    method = {"[]": "append", "set()": "add" if site.scope.is_builtin("set") else ""}.get(empty)
    if method and (found := added(block, method)) and found[0] == name:
        return operand(found[1])
    match small(block):
        case cst.Assign([cst.AssignTarget(cst.Subscript(owner, [element]))], value) if (
            empty == "{}"
        ):
            key = element.slice
            if not is_name(owner, name) or not isinstance(key, cst.Index) or key.star:
                return None
            # A comprehension works out the key first, and an assignment the value.
            inert = any(
                isinstance(part, cst.Name) or is_literal(part) for part in (key.value, value)
            )
            if inert and not isinstance(element.comma, cst.Comma):
                return f"{operand(key.value)}: {operand(value)}"
    return None


RULE = Rule(
    name="comprehension",
    summary="Use comprehensions",
    rewrite=rewrite,
    order=32,
    fires={
        """
        def f(rows):
            sizes: list[int] = []
            for row in rows:
                if row is None:
                    continue
                sizes.append(len(row))
            print(sizes)
        """: """
        def f(rows):
            sizes: list[int] = [len(row) for row in rows if row is not None]
            print(sizes)
        """,
        """
        def f(pairs):
            table = {}
            for key, value in pairs:
                if value:
                    table[key] = str(value)
            print(table)
        """: """
        def f(pairs):
            table = {key: str(value) for key, value in pairs if value}
            print(table)
        """,
    },
    holds=[
        """
        def f(rows):
            found = []
            for row in rows:
                found.append(row)
            return lambda: found
        """,
        """
        def f(rows):
            # Filled below.
            found = []
            print(rows)
            for row in rows:
                found.append(row)
            return found
        """,
        """
        def f(groups):
            for rows in groups:
                found = []
                if not rows:
                    continue
                for row in rows:
                    found.append(row)
                print(found)
        """,
        """
        def f(rows):
            sizes = []
            for row in rows:
                sizes.append(len(row))
            print(sizes, row)
        """,
        """
        def f(rows):
            unique = []
            for row in rows:
                if row not in unique:
                    unique.append(row)
            print(unique)
        """,
        """
        def f(rows, stream):
            table = {}
            for row in rows:
                table[stream.read()] = stream.read()
            print(table)
        """,
        """
        def f(self, rows):
            sizes = []
            for row in rows:
                sizes.append(super().size(row))
            print(sizes)
        """,
    ],
)
