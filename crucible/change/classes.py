"""The target's classes, with their bases and their heirs."""

import ast
from collections.abc import Iterator

from crucible.change.code import Code
from crucible.change.toplevel import Name, resolve
from ouroboros.syntax.names import dotted


def head(wrapper: ast.expr) -> ast.expr:
    """A decorator or a base without its arguments."""
    while isinstance(wrapper, ast.Call | ast.Subscript):
        wrapper = wrapper.func if isinstance(wrapper, ast.Call) else wrapper.value
    return wrapper


def full_name(code: Code, path: str, wrapper: ast.expr) -> str:
    return dotted(head(wrapper), code.outline(path).origins) or ast.unparse(head(wrapper))


def class_at(code: Code, path: str, wrapper: ast.expr) -> Name | None:
    found = resolve(code, path, head(wrapper))
    return found if found and found[1] in code.outline(found[0]).classes else None


def lineage(code: Code, start: Name) -> list[Name]:
    """A class, and those of its ancestors that are the target's."""
    found = [start] if start[1] in code.outline(start[0]).classes else []
    for path, name in found:
        bases = (class_at(code, path, base) for base in code.outline(path).classes[name].bases)
        found += (base for base in bases if base and base not in found)
    return found


def family(code: Code, start: Name) -> list[Name]:
    """Its lineage, its heirs, and all that those inherit from."""
    heirs = [start]
    for _, name in heirs:
        for path in code.paths_with(name.rpartition(".")[2]):
            others = ((path, each) for each in code.outline(path).classes)
            heirs += (each for each in others if each not in heirs and start in lineage(code, each))
    return [*dict.fromkeys(each for heir in heirs for each in lineage(code, heir))]


def wrappers(code: Code, classes: list[Name]) -> Iterator[tuple[str, ast.expr]]:
    """Their decorators and metaclasses, and the bases that are no class of the target's."""
    for path, name in classes:
        node = code.outline(path).classes[name]
        foreign = (base for base in node.bases if not class_at(code, path, base))
        keywords = (each.value for each in node.keywords)
        yield from ((path, each) for each in (*node.decorator_list, *foreign, *keywords))


def overrider(code: Code, start: Name, member: str) -> str | None:
    """An heir, or a mixin of one, that has a member of this name."""
    having = [
        (path, name)
        for path, name in family(code, start)
        if f"{name}.{member}" in {*code.outline(path).bindings, *code.definitions(path)}
    ]
    others = [each for each in having if each not in lineage(code, start)]
    if len(having) < 2 or not others:  # a mixin may use what just one other base provides
        return None
    return f"{code.layout.module_name(others[0][0])}.{others[0][1]}"
