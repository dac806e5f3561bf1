"""A variable that carries its value into the next round of a loop, which takes two odd rounds."""

import ast
from collections.abc import Iterator

from crucible.doubts.bodies import Body
from crucible.doubts.doubt import Doubt, Rewrite
from ouroboros.syntax.assignments import reads_first
from ouroboros.syntax.source import stored_names


def carried_over(rewrite: Rewrite) -> Iterator[Doubt]:
    """A variable that each round of a loop set before it read it, and now only some do."""
    before, after = map(_set_in_loops, rewrite.own)
    outside = _set_outside_loops(rewrite.own[1])
    kept = (name for name, is_kept in after.items() if is_kept and name in outside)
    for name in (name for name in kept if before.get(name) is False):
        condition = f"`{name}` now keeps its value from one round of a loop to the next. That "
        yield Doubt(f"{condition}differs if a round does not set it", "set it in every round")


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
