"""Statements in a row that differ only in one key are a loop over the keys."""

import ast
from itertools import takewhile

import libcst as cst
from libcst import matchers

from forge.syntax.blocks import jumps_out, with_body
from forge.syntax.nodes import Block, code_of, has, has_comments, line, tree, walk
from forge.syntax.rule import Rule
from forge.syntax.scope import NESTED, called
from forge.syntax.site import Site

FEWEST_REPEATS = 3
BY_NAME = ("getattr", "setattr", "hasattr")


def rewrite(site: Site) -> Block | None:
    first = site.statement
    if len(site.rest) < FEWEST_REPEATS - 1 or site.scope.introspects:
        return None
    variable, key = _key(first) or ("", "")
    if not key or variable in site.scope.uses or variable in site.scope.parameters:
        return None
    shape = _shape(first, variable)
    others = list(takewhile(lambda other: _shape(other, variable) == shape, site.rest))
    if 1 + len(others) < FEWEST_REPEATS or has_comments(others):
        return None
    # A closure would see the last key, and a jump would meet the new loop.
    lazy = has(first, *NESTED, ast.GeneratorExp, ast.JoinedStr, ast.Assert, ast.Match)
    if lazy or jumps_out([tree(first)], ast.Break, ast.Continue):
        return None
    keys = [found[1] for found in map(_key, (first, *others)) if found]
    loop = line(f"for {variable} in ({', '.join(keys)}): pass", first)
    return [with_body(loop, [cst.parse_statement(shape)]), *site.rest[len(others) :]]


def _key(statement: cst.BaseStatement) -> tuple[str, str] | None:
    """A name for the first string that is used as a key, and its spelling."""
    for node in walk(statement):
        match node:
            case ast.Subscript(_, ast.Constant(str(text))):
                variable = "key"
            case ast.Call(_, [_, ast.Constant(str(text)), *_]) if called(node) in BY_NAME:
                variable = "name"
            case _:
                continue
        spellings = (f"{quote}{text}{quote}" for quote in "\"'")
        return next(((variable, s) for s in spellings if s in code_of(statement)), None)
    return None


def _shape(statement: cst.BaseStatement, variable: str) -> str:
    _, key = _key(statement) or ("", "")
    bare = statement.with_changes(leading_lines=())
    strings = matchers.SimpleString(key)
    return code_of(matchers.replace(bare, strings, cst.Name(variable))) if key else ""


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
        """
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
