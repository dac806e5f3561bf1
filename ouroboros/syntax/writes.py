"""The places where code binds a name of a module, class or object from outside its body."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from ouroboros.syntax.names import ANYTHING, Scope, last_name, pattern_of
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.trees import walk

SETTERS = ("setattr", "delattr", "__setattr__", "patch", "object")
"""The last two are those of `unittest.mock`."""
CHANGE_A_DICT = ("update", "setdefault", "pop", "clear", "__setitem__")


class Write(NamedTuple):
    holder: ast.expr | None
    """Whose name it binds. None for the file's own globals, and a string for a dotted name."""
    pattern: str
    """A regular expression for the name."""
    line: int

    def may_bind(self, name: str) -> bool:
        return bool(re.fullmatch(self.pattern, name))

    def spells(self, name: str) -> bool:
        return self.pattern == re.escape(name)


def writes_in(module: ast.Module) -> list[Write]:
    nodes = walk(module)
    declares = any(type(node) is ast.Global for node in nodes)
    return [
        Write(holder, pattern, node.lineno)
        for node in nodes
        if declares or type(node) in (ast.Attribute, ast.Subscript, ast.Call)
        for holder, pattern in _written_by(node)
    ]


def _written_by(node: object) -> Iterator[tuple[ast.expr | None, str]]:
    if isinstance(node, FunctionNode | ast.ClassDef):
        scope = Scope(node)
        yield from ((None, re.escape(name)) for name in scope.globals & scope.bound.keys())
    match node:
        case ast.Attribute(holder, name, ast.Store() | ast.Del()):
            yield holder, re.escape(name)
        case ast.Subscript(table, key, ast.Store() | ast.Del()):
            yield from ((holder, pattern_of(key)) for holder in _holders_of(table))
        case ast.Call(ast.Name("exec"), [_, table, *_]):
            yield from ((holder, ANYTHING) for holder in _holders_of(table))
        case ast.Call(ast.Attribute(table, method), given, keywords) if method in CHANGE_A_DICT:
            is_spelt = keywords and not given and all(each.arg for each in keywords)
            pattern = "|".join(str(each.arg) for each in keywords) if is_spelt else ANYTHING
            yield from ((holder, pattern) for holder in _holders_of(table))
        case ast.Call(setter, [ast.Constant(str(dotted)), *_]) if last_name(setter) in SETTERS:
            owner, _, name = dotted.rpartition(".")
            yield ast.Constant(owner), re.escape(name)
        case ast.Call(setter, [holder, key, *_]) if last_name(setter) in SETTERS:
            if last_name(setter) != "patch":  # which may be a request, here
                yield holder, pattern_of(key)


def _holders_of(table: ast.expr) -> Iterator[ast.expr | None]:
    """Whose names a dictionary holds, if anyone's."""
    match table:
        case ast.Call(ast.Name("globals"), []):
            yield None
        case ast.Call(ast.Name("vars"), [holder]) | ast.Attribute(holder, "__dict__"):
            yield holder
