"""Where one variable, attribute or key is read in the place of another.

Calls in which `invoice.id` and `customer.id` are both 1 cannot tell a change from the one to the
other. So such a pair needs a compared call in which the two differ. Pairs are found by counting:
the old version reads one more often, the new version the other, and they differ in one part,
or one has a part more.
"""

import ast
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from crucible.change.code import Code, Definition
from ouroboros.syntax.names import bound_anywhere, parameters
from ouroboros.syntax.trees import running


class Access(NamedTuple):
    """A variable, followed by attributes and constant keys."""

    variable: str
    steps: tuple[tuple[bool, str], ...] = ()
    """For each: whether it is a key, and its name."""

    def __str__(self) -> str:
        steps = (f"[{name!r}]" if is_key else f".{name}" for is_key, name in self.steps)
        return "".join((self.variable, *steps))


class Substitution(NamedTuple):
    old: Access
    new: Access

    def __str__(self) -> str:
        return f"`{self.new}` is read in the place of `{self.old}`"


def substitutions(codes: tuple[Code, Code], old: Definition, new: Definition) -> list[Substitution]:
    before, after = (Counter(reads(each.node).values()) for each in (old, new))
    variables = {*bound_anywhere(old.node)} & {*bound_anywhere(new.node)}
    given = {each.arg for each in parameters(old.node)} - {"self", "cls"}
    lost, gained = (
        [a for a in counts if a.variable in (variables if a.steps else variables & given)]
        for counts in (before - after, after - before)
    )
    pairs = (Substitution(a, b) for a in lost for b in gained)
    return [
        each
        for each in pairs
        if (_differ_in_one_part(*each) and not _is_a_synonym(codes, each))
        or (_is_a_detour(*each) and not _is_computed(codes[0], each.old.steps[-1][1]))
    ]


def reads(root: ast.AST) -> dict[ast.expr, Access]:
    """The longest ones. A method that is called is no part of one."""
    nodes = [*running(root)]
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    found = {n: access for n in nodes if n not in called and (access := _access(n))}
    inner = {getattr(node, "value", None) for node in found}
    return {
        node: access
        for node, access in found.items()
        if isinstance(node, ast.expr) and node not in inner
        if isinstance(getattr(node, "ctx", None), ast.Load)
    }


def _access(node: ast.AST) -> Access | None:
    match node:
        case ast.Name(name):
            return Access(name)
        case ast.Attribute(holder, name) if start := _access(holder):
            return Access(start.variable, (*start.steps, (False, name)))
        case ast.Subscript(holder, ast.Constant(str(key))) if start := _access(holder):
            return Access(start.variable, (*start.steps, (True, key)))
    return None


def _differing_parts(one: Access, other: Access) -> Iterator[tuple[str, str]]:
    ours, theirs = ([each.variable, *(name for _, name in each.steps)] for each in (one, other))
    return ((a, b) for a, b in zip(ours, theirs, strict=True) if a != b)


def _differ_in_one_part(one: Access, other: Access) -> bool:
    return len(one.steps) == len(other.steps) and len([*_differing_parts(one, other)]) == 1


def _is_a_detour(*pair: Access) -> bool:
    """As `invoice.customer.id` is for `invoice.id`."""
    short, long = sorted(pair, key=lambda each: len(each.steps))
    shortened = (long.steps[:at] + long.steps[at + 1 :] for at in range(len(long.steps) - 1))
    return short.variable == long.variable and short.steps in shortened


def _is_a_synonym(codes: tuple[Code, Code], pair: Substitution) -> bool:
    """As a property and the attribute behind it are, or an attribute before and after renaming."""
    ((old, new),) = _differing_parts(*pair)
    if old == pair.old.variable:
        return False
    is_renamed = not any(codes[1].paths_with(old)) or not any(codes[0].paths_with(new))
    return is_renamed or old.lstrip("_") == new.lstrip("_") or _is_computed(codes[0], old, new)


def _is_computed(code: Code, *names: str) -> bool:
    return any(code.paths_defining(name) for name in names)
