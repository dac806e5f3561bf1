"""Changes to a loop that show only in a rare round, or only if two rounds are both unusual."""

import ast
import re
from collections.abc import Iterator
from itertools import product

from crucible.doubts.bodies import Body
from crucible.doubts.doubt import Doubt, Rewrite
from ouroboros.syntax.assignments import reads_first
from ouroboros.syntax.names import spelling
from ouroboros.syntax.source import stored_names

EXITS = (ast.Return, ast.Break)
NAME = re.compile(r"[A-Za-z_][\w.]*")


def carried_over(rewrite: Rewrite) -> Iterator[Doubt]:
    """A variable that each round of a loop set before it read it, and now only some do."""
    before, after = map(_set_in_loops, rewrite.own)
    outside = _set_outside_loops(rewrite.own[1])
    kept = (name for name, is_kept in after.items() if is_kept and name in outside)
    for name in (name for name in kept if before.get(name) is False):
        condition = f"`{name}` now keeps its value from one round of a loop to the next. That "
        yield Doubt(f"{condition}differs if a round does not set it", "set it in every round")


def other_candidates(rewrite: Rewrite) -> Iterator[Doubt]:
    """Of a loop that ends at the first that fits. Most calls end it early, and at the only one."""
    before, after = ([*_candidates(body)] for body in rewrite.own)
    for old, new in product(before, after):
        if old in after or new in before:
            continue
        are_ranges = old[0].startswith("range(") and new[0].startswith("range(")
        if are_ranges and NAME.sub("", old[0]) != NAME.sub("", new[0]):
            condition = f"The first fit is now sought in `{new[0]}`, and was in `{old[0]}`. That "
            yield Doubt(f"{condition}differs if it lies at an end", "keep the range")
        elif sorted(old) == sorted(new):
            earlier, later = next((a, b) for a, b in zip(old, new, strict=True) if a != b)
            condition = f"{later} is now tried before {earlier}. That differs if both fit"
            yield Doubt(condition, "keep their order")


def _candidates(body: Body) -> Iterator[list[str]]:
    """For each such loop: the range that it goes through, or the texts and names in its list."""
    for node in body.nodes:
        match node:
            case ast.For(_, source) if any(isinstance(n, EXITS) for n in ast.walk(node)):
                pass
            case ast.Call(ast.Name("next"), [ast.GeneratorExp(_, [first, *_]), *_]):
                source = first.iter
            case _:
                continue
        inside = [*ast.walk(source)]
        if ranges := [n for n in inside if isinstance(n, ast.Call) and spelling(n.func) == "range"]:
            yield [ast.unparse(ranges[0])]
        elif isinstance(source, ast.Tuple | ast.List) and source.elts:
            yield [*map(_distinctive, source.elts)]


def _distinctive(candidate: ast.expr) -> str:
    """`'on' + name` is the same candidate as `'on'` in a loop that adds the name."""
    texts = (n.value for n in ast.walk(candidate) if isinstance(n, ast.Constant))
    return next(
        (repr(text) for text in texts if isinstance(text, str)), f"`{ast.unparse(candidate)}`"
    )


def _set_outside_loops(body: Body) -> set[str]:
    """Only such a variable has a value for the first round."""
    stores = (n for n in body.nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    loops = {
        node: [e for e in body.around(node) if isinstance(e, ast.For | ast.While)]
        for node in stores
    }
    pairs = ((one, other) for one in loops for other in loops if one.id == other.id)
    return {one.id for one, other in pairs if len(loops[one]) < len(loops[other])} | {
        *body.parameters
    }


def _set_in_loops(body: Body) -> dict[str, bool]:
    """For each variable that a loop sets: whether a round may read what an earlier one left."""
    found: dict[str, bool] = {}
    for loop in (node for node in body.nodes if isinstance(node, ast.For | ast.While)):
        fresh = stored_names(loop.target) if isinstance(loop, ast.For) else []
        for name in (name for name in stored_names(*loop.body) if name not in fresh):
            found[name] = found.get(name, False) or reads_first(loop.body, name)
    return found
