"""Statements in a row that differ only in one key, name or template are a loop over those."""

import ast
import functools
from dataclasses import dataclass
from itertools import takewhile

import libcst as cst
from libcst import matchers as m

from forge.syntax.blocks import jumps_out, with_body
from forge.syntax.expressions import enclosed, operand
from forge.syntax.nodes import Block, code_of, has, line, lines_above, same, tree
from forge.syntax.rule import Rule
from forge.syntax.scope import NESTED
from forge.syntax.site import Site

FEWEST_REPEATS = 3  # a loop over two is no shorter
STRING = m.SimpleString() | m.ConcatenatedString()
BY_NAME = m.Name("getattr") | m.Name("setattr") | m.Name("hasattr")
# The part that a string plays names the loop's variable.
ROLES = (
    m.Index(m.SaveMatchedNode(STRING, "key"))
    | m.Call(BY_NAME, [m.Arg(), m.Arg(m.SaveMatchedNode(STRING, "name")), m.ZeroOrMore()])
    | m.BinaryOperation(m.SaveMatchedNode(STRING, "template"), m.Modulo())
    | m.Attribute(m.SaveMatchedNode(STRING, "template"), m.Name("format"))
)


@dataclass(frozen=True)
class Repeat:
    variable: str
    string: cst.BaseExpression
    shape: cst.BaseStatement
    """The statement, with the variable in place of the string."""


def rewrite(site: Site) -> Block | None:
    first = site.statement
    run = [first, *takewhile(lambda other: _skeleton(other) == _skeleton(first), site.rest)]
    if len(run) < FEWEST_REPEATS or site.scope.introspects:
        return None
    # A closure would see the last string, and a jump would meet the new loop.
    unfit = has(first, *NESTED, ast.GeneratorExp, ast.JoinedStr, ast.Assert, ast.Match)
    if unfit or jumps_out([tree(first)], ast.Break, ast.Continue):
        return None
    found = list(filter(None, takewhile(bool, map(_repeat, run))))
    repeats = list(takewhile(lambda repeat: same(repeat.shape, found[0].shape), found))
    if len(repeats) < FEWEST_REPEATS:
        return None
    variable = repeats[0].variable
    if variable in site.scope.uses or variable in site.scope.locals:
        return None
    items = [operand(repeat.string) for repeat in repeats]
    if any(map(_comments, run[1 : len(items)])):
        rows = map(_row, map(_comments, run), items)
        loop = line(f"for {variable} in (\n{''.join(rows)}): pass")
        blank = [empty for empty in lines_above(first) if not empty.comment]
        loop = loop.with_changes(leading_lines=blank[:1])
    else:
        loop = line(f"for {variable} in ({', '.join(map(enclosed, items))}): pass", first)
    return [with_body(loop, [repeats[0].shape]), *site.rest[len(repeats) - 1 :]]


def _row(comments: str, item: str) -> str:
    """A comment sets an item of several lines apart as well as parentheses would."""
    return f"{comments}{item if comments else enclosed(item)},\n"


def _skeleton(statement: cst.BaseStatement) -> list[type]:
    return [type(node) for node in ast.walk(tree(statement))]


def _comments(statement: cst.BaseStatement) -> str:
    return "".join(f"{empty.comment.value}\n" for empty in lines_above(statement) if empty.comment)


def _repeat(statement: cst.BaseStatement) -> Repeat | None:
    for variable, string in (
        role for found in m.extractall(statement, ROLES) for role in found.items()
    ):
        if isinstance(string, cst.BaseExpression):
            alike = m.MatchIfTrue(functools.partial(_is_spelt, code_of(string)))
            shape = m.replace(statement.with_changes(leading_lines=()), alike, cst.Name(variable))
            return Repeat(variable, string, cst.ensure_type(shape, type(statement)))
    return None


def _is_spelt(spelling: str, node: cst.CSTNode) -> bool:
    return isinstance(node, cst.BaseString) and code_of(node) == spelling


RULE = Rule(
    name="repeats-to-loop",
    summary="Loop over repeated statements",
    rewrite=rewrite,
    order=9,
    least_gain=2,
    fires={
        """
        def f(given, options):
            if "host" in given:
                options["host"] = given["host"]
            if "port" in given:
                options["port"] = given["port"]
            if "user" in given:
                options["user"] = given["user"]
        """: """
        def f(given, options):
            for key in ("host", "port", "user"):
                if key in given:
                    options[key] = given[key]
        """,
    },
    holds=[
        """
        def f(given, options):
            if "host" in given:
                options["host"] = lambda: given["host"]
            if "port" in given:
                options["port"] = lambda: given["port"]
            if "user" in given:
                options["user"] = lambda: given["user"]
        """
    ],
)
