"""A block of a long function, or one that repeats, becomes a helper if the code names it."""

import ast
from itertools import takewhile

import libcst as cst

from forge.syntax.extraction import (
    HelperSignature,
    extracted,
    interface_of,
    name_in_comment,
    name_of_values,
    owner_of,
    replaced_everywhere,
)
from forge.syntax.nodes import Block, assignment, length, line, lines_above, names
from forge.syntax.rule import Rule
from forge.syntax.site import Site, WithHelper

LONG_FUNCTION = 30  # statements: a shorter function is read at a glance
SHORTEST_BLOCK = 5  # fewer statements do not pay for a name and a call
SHORTEST_REPEAT = 4  # a block that occurs twice pays sooner
BRANCHING = (cst.If, cst.For, cst.While)
MOST_PARAMETERS = 3  # a block that needs more is no job of its own


def rewrite(site: Site) -> WithHelper | None:
    block = _block(site)
    if length(block) < SHORTEST_REPEAT:
        return None
    rest = site.rest[len(block) - 1 :]
    times = 1 + (replaced_everywhere(rest, site.statement, "pass")[1] if len(block) == 1 else 0)
    if times == 1 and not _is_part_of_long_function(block, site):
        return None
    interface, owner = interface_of(block, site, times), owner_of(site)
    if site.guarded or owner is None or not (interface and _is_plain(interface, owner)):
        return None
    name = _name(site, interface)
    moved = extracted(name, block, interface, site, owner) if name else None
    if moved is None:
        return None
    call, helper = moved
    rest = replaced_everywhere(rest, site.statement, call)[0] if times > 1 else rest
    return WithHelper([line(call, site.statement), *rest], helper)


def _block(site: Site) -> Block:
    """What a comment or a variable could be the name of."""
    first, start = site.statement, assignment(site.statement)
    if name_in_comment(first) and not replaced_everywhere(site.rest, first, "pass")[1]:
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


def _is_plain(interface: HelperSignature, owner: str) -> bool:
    is_short = len({*interface.inputs} - {owner}) <= MOST_PARAMETERS
    return is_short and len(interface.outputs) <= 1 and not interface.returns


def _name(site: Site, interface: HelperSignature) -> str | None:
    # A name that another function uses too could give two helpers of one name in one cycle.
    taken = {*interface.inputs, *site.scope.module.shared}
    values = [name for name in interface.outputs if name not in taken and len(name) > 4]
    return name_in_comment(site.statement) or name_of_values(values)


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
