"""What configures a function besides its arguments: its module's variables and its options."""

import ast
from collections.abc import Collection, Iterator

from crucible.change.code import Code, Definition

MUTATORS = {"add", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"}


def setters(code: Code, path: str, read: Collection[str]) -> list[Definition]:
    """The public functions of a module that may change one of these variables."""
    variables = code.outline(path).assigned.intersection(read)
    public = (d for d in code.definitions(path).values() if not (d.private or d.function.classes))
    return [each for each in public if variables.intersection(changed_by(each))]


def options(code: Code, method: Definition, read: Collection[str]) -> dict[str, object]:
    """The public attributes among these that are set just once, to a literal, with that value.

    The class keeps nothing in step with such an attribute, so a caller may set it.
    """
    owner = code.outline(method.path).classes.get(".".join(method.function.classes))
    if owner is None:
        return {}
    attributes = (n for n in ast.walk(code.module(method.path)) if isinstance(n, ast.Attribute))
    stored = [node.attr for node in attributes if not isinstance(node.ctx, ast.Load)]
    init = code.definitions(method.path).get(f"{owner.name}.__init__")
    found: dict[str, object] = {}
    for node in (*owner.body, *(init.node.body if init else ())):
        match node:
            case ast.Assign([ast.Name(name)], ast.Constant(value)) if node in owner.body:
                times = 0
            case ast.Assign([ast.Attribute(ast.Name("self"), name)], ast.Constant(value)):
                times = 1
            case _:
                continue
        if f".{name}" in read and name.islower() and name[0] != "_" and stored.count(name) == times:
            found[name] = value
    return found


def attributes_set(method: Definition) -> set[str]:
    """Those that it assigns or changes in place, spelt as in `Definition.mentions`."""
    found = set()
    for node in ast.walk(method.node):
        match node:
            case ast.Attribute(attr=name, ctx=ast.Store() | ast.Del()):
                found.add(f".{name}")
            case ast.Subscript(ast.Attribute(attr=name), _, ast.Store() | ast.Del()):
                found.add(f".{name}")
            case ast.Attribute(ast.Attribute(attr=name), member) if member in MUTATORS:
                found.add(f".{name}")
    return found


def changed_by(definition: Definition) -> Iterator[str]:
    """The variables that it may bind anew, or change in place."""
    for node in ast.walk(definition.node):
        match node:
            case ast.Global(names):
                yield from names
            case ast.Attribute(ast.Name(name), member, context):
                if member in MUTATORS or not isinstance(context, ast.Load):
                    yield name
            case ast.Subscript(ast.Name(name), _, ast.Store() | ast.Del()):
                yield name
