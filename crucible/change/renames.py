"""What only has another name or another home in the challenger."""

import ast
from collections import defaultdict
from collections.abc import Collection

from crucible.change.code import Code
from crucible.change.matching import Matching
from ouroboros.syntax.names import mentions
from ouroboros.syntax.source import is_private
from ouroboros.syntax.trees import dump
from probe.messages import Renaming

DISPLAYS = {ast.List: "list", ast.Dict: "dict", ast.Set: "set", ast.Tuple: "tuple"}
CONTAINERS = {*DISPLAYS.values(), "frozenset", "deque", "defaultdict", "OrderedDict", "Counter"}
Stores = dict[str, set[tuple[str, str]]]
"""For each private attribute of `self`: the methods that set it, and what they set it to."""


def find_renaming(matching: Matching, paths: Collection[str]) -> Renaming:
    old, new = matching.old, matching.new
    before, after = _stores(old, paths), _stores(new, paths)
    gone, fresh = (
        {name for name in ours if not _is_mentioned(other, name)}
        for ours, other in ((before, new), (after, old))
    )
    renamed = {}
    for name in sorted(fresh):
        alike = [each for each in gone if before[each] == after[name]]
        if len(alike) == 1 and [*after.values()].count(after[name]) == 1:
            renamed[name] = alike[0]
    both = before.keys() & after.keys()
    reshaped = {
        n
        for n in both
        if all(kinds := [_kind(s[n]) for s in (before, after)]) and kinds[0] != kinds[1]
    }
    hidden = (gone | fresh | reshaped) - {*renamed, *renamed.values()}
    if any(b"weakref" in old.files.get(path, b"") for path in paths):
        hidden -= gone  # which may have kept an object alive
    # A value that can change is shared once it stands on the class, and must stay in sight.
    on_classes = {
        each.name
        for code, symbols in ((old, matching.gone), (new, matching.fresh))
        for each in symbols
        if each.owner.qualname and _is_fixed(code.outline(each.path).values.get(each.qualname))
    }
    hidden |= (before.keys() ^ after.keys()) & on_classes
    hidden |= _cached(old, paths) ^ _cached(new, paths)
    return {"homes": matching.homes, "renamed": renamed, "hidden": sorted(hidden)}


def _is_fixed(value: ast.expr | None) -> bool:
    parts = (ast.Constant, ast.Tuple, ast.UnaryOp, ast.unaryop, ast.expr_context)
    return value is None or all(isinstance(node, parts) for node in ast.walk(value))


def _cached(code: Code, paths: Collection[str]) -> set[str]:
    """Where a `cached_property`, or one that is cached by hand, keeps its value."""
    found = set()
    for each in (d for path in paths for d in code.definitions(path).values()):
        if any(text.endswith("cached_property") for text in each.decorators):
            found.add(each.node.name)
        elif "property" in each.decorators and ".__dict__" in each.mentions:
            found.update(filter(is_private, each.words.strings))
    return found


def _stores(code: Code, paths: Collection[str]) -> Stores:
    found: Stores = defaultdict(set)
    for definition in (each for path in paths for each in code.definitions(path).values()):
        owner = definition.function.classes[-1:]
        for node in ast.walk(definition.node) if owner else ():
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in getattr(node, "targets", None) or [getattr(node, "target", None)]:
                    match target:
                        case ast.Attribute(ast.Name("self"), name) if is_private(name):
                            key = f"_{owner[0].lstrip('_')}{name}" if name[:2] == "__" else name
                            value = _container(node.value) or dump(node.value).replace(name, "")
                            found[key].add((definition.function.qualname, value))
    return found


def _container(value: ast.expr) -> str | None:
    """The kind of collection that it plainly makes, followed by all of it."""
    called = ast.unparse(value.func).rpartition(".")[2] if isinstance(value, ast.Call) else ""
    kind = DISPLAYS.get(type(value), called)
    return f"{kind}: {dump(value)}" if kind in CONTAINERS else None


def _kind(stores: set[tuple[str, str]]) -> set[str]:
    kinds = {value.partition(":")[0] for method, value in stores if method.endswith(".__init__")}
    return kinds & CONTAINERS


def _is_mentioned(code: Code, attribute: str) -> bool:
    name = attribute[attribute.find("__") :] if "__" in attribute else attribute
    return any(f".{name}" in mentions(code.module(path)) for path in code.paths_with(name))
