"""A block of a long function, or one that repeats, becomes a helper if the code names it."""

import ast
import re
from itertools import takewhile

import libcst as cst

from forge.syntax.extraction import HelperSignature, extracted, interface_of, replaced_everywhere
from forge.syntax.nodes import Block, assignment, length, line, lines_above, names
from forge.syntax.rule import Rule
from forge.syntax.site import Site, WithHelper

LONG_FUNCTION = 30  # statements: a shorter function is read at a glance
SHORTEST_BLOCK = 5  # fewer statements do not pay for a name and a call
SHORTEST_REPEAT = 4  # a block that occurs twice pays sooner
BRANCHING = (cst.If, cst.For, cst.While)
VAGUE = re.compile(r".{0,4}|_.*|.*\d|results?|values?|retval|output|items|token|state|\w*te?mp\w*")
COMMAND = re.compile(
    r"# ?((?:add|apply|build|check|collect|compute|convert|count|ensure|find|format|load|merge"
    r"|normali[sz]e|parse|remove|resolve|split|strip|update|validate)(?: [a-z]+){1,5})[.:]?",
    re.IGNORECASE,
)


def rewrite(site: Site) -> WithHelper | None:
    block = _block(site)
    if length(block) < SHORTEST_REPEAT:
        return None
    rest = site.rest[len(block) - 1 :]
    times = 1 + (replaced_everywhere(rest, site.statement, "pass")[1] if len(block) == 1 else 0)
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


def _block(site: Site) -> Block:
    """What a comment or a variable could be the name of."""
    first, start = site.statement, assignment(site.statement)
    if _command(first) and not replaced_everywhere(site.rest, first, "pass")[1]:
        return [first, *takewhile(lambda other: not lines_above(other), site.rest)]
    if isinstance(first, BRANCHING):
        return [first]
    # A loop or an `if` goes together with the first value of what it works out.
    match site.rest:
        case [then, *_] if start and isinstance(then, BRANCHING) and start[0] in names(then):
            return [first, then]
    return []


def _is_part_of_long_function(block: Block, site: Site) -> bool:
    whole = sum(isinstance(node, ast.stmt) for node in ast.walk(site.scope.function))
    return whole >= LONG_FUNCTION and SHORTEST_BLOCK <= length(block) <= whole / 2


def _command(statement: cst.BaseStatement) -> str | None:
    """The comment above a statement, if it is a short order such as `# Check the totals`."""
    comments = [empty.comment.value for empty in lines_above(statement) if empty.comment]
    said = COMMAND.fullmatch(comments[0]) if len(comments) == 1 else None
    return said[1] if said else None


def _name(site: Site, interface: HelperSignature) -> str | None:
    if said := _command(site.statement):
        words = (word for word in said.lower().split() if word not in ("a", "an", "the"))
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
