"""Changes to what modules do at import, which no call of a function can show."""

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping

from crucible.change.code import Code
from crucible.change.files import unjudged
from crucible.change.outline import Outline, foreign_imports
from ouroboros.records import Finding

Name = tuple[str, str]
"""A path, and a qualname in it."""
Outlines = tuple[Outline, Outline]


def changed_names(outlines: Mapping[str, Outlines], known: Iterable[Name]) -> set[Name]:
    """Those that are bound in another way, and those that are computed from one that is."""
    names = set(known)
    for path, (old, new) in outlines.items():
        bound = old.bindings.keys() | new.bindings.keys()
        names |= {(path, n) for n in bound if old.bindings.get(n) != new.bindings.get(n)}
        while more := {(path, n) for n in bound if _reads(new, n, path, names)} - names:
            names |= more
    return names


def unjudged_at_import(
    path: str, before: Code, after: Code, outlines: Outlines, names: set[Name], used: set[Name]
) -> Iterator[Finding]:
    """`names` are the changed ones, and `used` those of them that some function mentions."""
    old, new = outlines
    module = after.layout.module_name(path)
    if old.actions != new.actions or _reads(new, "", path, names):
        yield unjudged(module, path, "What the module does at import changed; no call shows that.")
    elif _sequence(old.order, new.order) != _sequence(new.order, old.order):
        yield unjudged(module, path, "What the module does at import is in another order.")
    for origin in sorted(_imported_for_effect(before.module(path)) - _origins(after.module(path))):
        yield unjudged(module, path, f"It no longer imports `{origin}`, which may act at import.")
    for name in sorted(old.decorators.keys() & new.decorators.keys()):
        declared = [
            (o.bindings[name], o.decorators[name], o.fields.get(name, [])) for o in outlines
        ]
        if declared[0] != declared[1]:
            reason = "The bases, decorators or declared fields of the class changed."
            yield unjudged(f"{module}.{name}", path, reason)
    for name in sorted(old.values.keys() | new.values.keys()):
        values = [each.values[name] for each in outlines if name in each.values]
        acts = any(isinstance(inner, ast.Call) for value in values for inner in ast.walk(value))
        if acts and (path, name) in names - used:
            reason = "It is computed at import in a new way, and no function uses it."
            yield unjudged(f"{module}.{name}", path, reason)


def _reads(outline: Outline, reader: str, path: str, names: Collection[Name]) -> bool:
    changed = {name.rpartition(".")[2] for where, name in names if where == path}
    return any(word.lstrip(".") in changed for word in outline.reads.get(reader, ()))


def _sequence(order: list[str], other: list[str]) -> list[object]:
    """Of what both versions have. Imports that stand together may be sorted in any way."""
    groups: list[set[str]] = [set()]
    for key in (key for key in order if key in other):
        if key.startswith("import "):
            groups[-1].add(key)
        else:
            groups += [{key}, set()]
    return [*groups]


def _origins(module: ast.Module) -> set[str]:
    return {origin for node in module.body for origin in foreign_imports(node).values()}


def _imported_for_effect(module: ast.Module) -> set[str]:
    """Modules that are imported although nothing of them is used."""
    words = {node.id for node in ast.walk(module) if isinstance(node, ast.Name)}
    imports = [pair for node in module.body for pair in foreign_imports(node).items()]
    return {origin for _, origin in imports} - {origin for name, origin in imports if name in words}
