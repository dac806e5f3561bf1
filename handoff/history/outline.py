"""What a module defines, name by name: enough to tell whether two changes depend on each other."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ouroboros.syntax import source


@dataclass(frozen=True)
class DefinedName:
    code: str
    shape: str
    """What its users rely on: all of it, or for a function what precedes the body."""
    mentions: frozenset[str] = frozenset()


Outline = Mapping[str, frozenset[DefinedName]]
"""By qualified name. A name can be bound more than once, and statements that bind none share ""."""


def outline(content: bytes | None) -> Outline:
    """Raises `source.Unreadable`."""
    found: dict[str, frozenset[DefinedName]] = {}
    for name, definition in _definitions(source.parse(content or b""), ""):
        found[name] = found.get(name, frozenset()) | {definition}
    return found


def differences(before: Outline, after: Outline) -> Outline:
    """The names that differ, each with what it is bound to afterwards."""
    names = (name for name in {*before, *after} if before.get(name) != after.get(name))
    return {name: after.get(name, frozenset()) for name in names}


def _definitions(parent: ast.AST, prefix: str) -> Iterator[tuple[str, DefinedName]]:
    for node in ast.iter_child_nodes(parent):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                shape = type(node).__name__ + _dump(node.args, *node.decorator_list)
                yield prefix + node.name, DefinedName(_dump(node), shape, _mentions(node))
            case ast.ClassDef():
                shape = _dump(*node.bases, *node.keywords, *node.decorator_list)
                yield prefix + node.name, DefinedName(shape, shape)
                yield from _definitions(node, f"{prefix}{node.name}.")
            case ast.Import() | ast.ImportFrom():
                origin = (getattr(node, "level", 0), getattr(node, "module", None))
                for alias in node.names:
                    code = repr((origin, alias.name))
                    name = alias.asname or alias.name.partition(".")[0]
                    yield prefix + name, DefinedName(code, code, frozenset({alias.name}))
            case ast.If() | ast.Try() | ast.With() | ast.ExceptHandler():
                yield from _definitions(node, prefix)
            case ast.stmt():
                definition = DefinedName(_dump(node), _dump(node), _mentions(node))
                yield from (
                    (prefix + name, definition) for name in source.stored_names(node) or [""]
                )


def _dump(*nodes: ast.AST) -> str:
    return " ".join(map(ast.dump, nodes))


def _mentions(definition: ast.AST) -> frozenset[str]:
    field = {ast.Name: "id", ast.Attribute: "attr", ast.alias: "name"}
    nodes = (node for node in ast.walk(definition) if type(node) in field)
    return frozenset(getattr(node, field[type(node)]) for node in nodes)
