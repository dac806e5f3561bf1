"""Something that the old code always did, and the new code sometimes leaves out.

Such a change shows only if two things come together, as when an option is set and a rare branch is
taken. Each can be reached without the other, so reaching the lines says little.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator

from crucible.change.code import Definition
from crucible.doubts.bodies import Body
from crucible.doubts.doubt import Doubt, Rewrite, Version
from ouroboros.syntax.assignments import reads_first
from ouroboros.syntax.names import call_shape, dotted
from ouroboros.syntax.source import stored_names

Arguments = dict[str, ast.expr]


def dropped_arguments(rewrite: Rewrite) -> Iterator[Doubt]:
    before, after = _calls(rewrite.old), _calls(rewrite.new)
    for callee in (each for each in before if each in after):
        first, *others = before[callee]
        fewest = min(map(len, before[callee]))
        for name, value in first.items():
            is_usual = all(name in call for call in others) and not name.isdigit()
            is_dropped = any(name not in call and len(call) < fewest for call in after[callee])
            if is_usual and is_dropped and isinstance(value, ast.Name | ast.Attribute):
                condition = f"A call of `{callee[0]}` is no longer given `{name}`. That differs "
                condition += f"if `{ast.unparse(value)}` is not the default"
                yield Doubt(condition, f"pass `{name}` as before")


def no_longer_passed_on(rewrite: Rewrite) -> Iterator[Doubt]:
    """Its own `*args` or `**kwargs`, which the tests often leave empty."""
    given = rewrite.new.function.node.args
    for name in (each.arg for each in (given.vararg, given.kwarg) if each):
        was_used, is_used = (
            any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(each.node))
            for each in rewrite.functions
        )
        if was_used and not is_used:
            condition = f"`{name}` is no longer used. That differs if a caller passes any"
            yield Doubt(condition, f"pass `{name}` on as before")


def _calls(version: Version) -> dict[tuple[str, str], list[Arguments]]:
    """By the callee's name and signature. Where that is unknown, positions stand for names."""
    found = defaultdict(list)
    for body in (each for each in version.near.bodies if _is_part_of(version, each)):
        origins = body.code.outline(body.path).origins
        for call in (node for node in body.nodes if isinstance(node, ast.Call)):
            keywords = {each.arg or "**": each.value for each in call.keywords}
            if "**" in keywords or any(isinstance(each, ast.Starred) for each in call.args):
                continue
            if callee := body.callees.get(call.func):
                key, names = (callee.node.name, call_shape(callee.node)), _positional(callee)
            elif name := dotted(call.func, origins):
                key, names = (name, ""), [*map(str, range(len(call.args)))]
            else:
                continue
            found[key].append(dict(zip(names, call.args, strict=False)) | keywords)
    return found


def _is_part_of(version: Version, body: Body) -> bool:
    """Whether it is the function itself, or a private helper of it."""
    return body is version.near.bodies[0] or body.name.startswith("_")


def _positional(callee: Definition) -> list[str]:
    given = callee.node.args
    is_bound = bool(callee.function.classes) and "staticmethod" not in callee.decorators
    return [each.arg for each in (*given.posonlyargs, *given.args)][is_bound:]


def carried_over(rewrite: Rewrite) -> Iterator[Doubt]:
    """A variable that each round of a loop set before it read it, and now only some do."""
    before, after = map(_set_in_loops, rewrite.own)
    outside = _set_outside_loops(rewrite.new.near.bodies[0])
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
