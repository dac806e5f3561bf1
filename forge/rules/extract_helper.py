"""A block of a long function, or one that repeats, becomes a helper if the code names it."""

import ast
import re

import libcst as cst

from forge.syntax.extraction import Interface, extracted, interface_of, replaced_everywhere
from forge.syntax.nodes import Block, assignment, length, line
from forge.syntax.rule import Rule
from forge.syntax.site import Site, WithHelper

LONG_FUNCTION = 30
SHORTEST_BLOCK = 7
SHORTEST_REPEAT = 4
VAGUE = re.compile(r".{0,4}|_.*|.*\d|results?|values?|retval|output|items|token|state|\w*te?mp\w*")
COMMAND = re.compile(
    r"# ?((?:add|apply|build|check|collect|compute|convert|count|find|format|load|merge|parse"
    r"|normali[sz]e|remove|resolve|split|strip|update|validate)(?: [a-z]+){1,4})[.:]?",
    re.IGNORECASE,
)


def rewrite(site: Site) -> WithHelper | None:
    # A loop goes together with the empty value that it fills.
    size = 2 if assignment(site.statement) and site.rest else 1
    block = [site.statement, *site.rest[: size - 1]]
    kinds = (cst.For, cst.While) if size == 2 else (cst.If, cst.For, cst.While)
    if not isinstance(block[-1], kinds) or length(block) < SHORTEST_REPEAT:
        return None
    rest = site.rest[size - 1 :]
    times = 1 + (replaced_everywhere(rest, site.statement, "pass")[1] if size == 1 else 0)
    if times == 1 and not _is_part_of_long_function(block, site):
        return None
    interface = interface_of(block, site, times)
    name = _name(site, interface) if interface else None
    moved = extracted(name, block, interface, site) if interface and name else None
    if moved is None:
        return None
    call, helper = moved
    rest = replaced_everywhere(rest, site.statement, call)[0] if times > 1 else rest
    return WithHelper([line(call, site.statement), *rest], helper)


def _is_part_of_long_function(block: Block, site: Site) -> bool:
    whole = sum(isinstance(node, ast.stmt) for node in ast.walk(site.scope.function))
    return whole >= LONG_FUNCTION and SHORTEST_BLOCK <= length(block) <= whole / 2


def _name(site: Site, interface: Interface) -> str | None:
    lines = getattr(site.statement, "leading_lines", ())
    comments = [empty.comment.value for empty in lines if empty.comment]
    if len(comments) == 1 and (said := COMMAND.fullmatch(comments[0])):
        words = (word for word in said[1].lower().split() if word not in ("a", "an", "the"))
        return "_" + "_".join(words)
    value = interface.output
    # A name that another function uses too could give two helpers of one name in one cycle.
    if not value or value in interface.inputs or value in site.scope.module.shared:
        return None
    return None if VAGUE.fullmatch(value) else f"_{value}"


RULE = Rule(
    name="extract-helper",
    summary="Extract a named helper",
    rewrite=rewrite,
    order=90,
    least_gain=4,
    fires={
        """
        def f(orders, ship):
            for order in orders:
                # Check the lines.
                for line in order:
                    if line.count < 0:
                        raise ValueError(line)
                    if line.price < 0:
                        raise ValueError(line)
                if ship(order):
                    for line in order:
                        if line.count < 0:
                            raise ValueError(line)
                        if line.price < 0:
                            raise ValueError(line)
        """: """
        def f(orders, ship):
            for order in orders:
                # Check the lines.
                _check_lines(order)
                if ship(order):
                    _check_lines(order)


        def _check_lines(order):
            for line in order:
                if line.count < 0:
                    raise ValueError(line)
                if line.price < 0:
                    raise ValueError(line)
        """
    },
    holds=[
        """
        def f(orders, ship):
            for order in orders:
                for line in order:
                    if line.count < 0:
                        raise ValueError("nothing names this block")
                    if line.price < 0:
                        raise ValueError(line)
                if ship(order):
                    for line in order:
                        if line.count < 0:
                            raise ValueError("nothing names this block")
                        if line.price < 0:
                            raise ValueError(line)
        """,
        """
        def f(orders, ship):
            if ship:
                limit = 0
            for order in orders:
                # Check the lines.
                for line in order:
                    if ship and line.count < limit:
                        raise ValueError(line)
                    if line.price < 0:
                        raise ValueError(line)
                if order:
                    for line in order:
                        if ship and line.count < limit:
                            raise ValueError(line)
                        if line.price < 0:
                            raise ValueError(line)
        """,
    ],
)
