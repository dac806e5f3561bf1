"""Statements that run at import and bind no name of their own."""

import ast
import re
from collections.abc import Iterator

from crucible.change.classes import may_register, registrar
from crucible.change.code import Code
from crucible.change.toplevel import impurity, may_act
from ouroboros.syntax.names import IMPORTS, mentions, spelling
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.trees import DEFINITIONS, all_statements

MAIN_GUARD = re.compile(r"if __name__ == '__main__':\n")
ACTIVE = (ast.Call, ast.Raise, ast.Assert, ast.With, ast.AugAssign, ast.ClassDef, ast.For)
EXIT = re.compile(r"(?m)^( +)(exit|sys\.exit|raise SystemExit)\(")


def spelt_alike(action: str) -> str:
    """A script ends with the same status in each of these ways."""
    return EXIT.sub(r"\1raise SystemExit(", action) if MAIN_GUARD.match(action) else action


def is_plain(code: Code, path: str, action: str) -> bool:
    """Whether it goes the same way on every machine, and changes only the project's variables.

    All that such a statement does is then in the values that the modules hold after import.
    """
    try:
        tree = ast.parse(action)
    except SyntaxError:  # it stands in a class, whose name comes before it
        return False
    if MAIN_GUARD.match(action):
        return False
    for node in ast.walk(tree):
        is_own_star = isinstance(node, ast.ImportFrom) and node is tree.body[0] and node.level
        if isinstance(node, (ast.Try, ast.Lambda, *IMPORTS, *DEFINITIONS)) and not is_own_star:
            return False
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            holders = code.candidates(path, node.value)
            if not holders or not all(
                each.qualname in code.outline(each.path).assigned for each in holders
            ):
                return False
    return not impurity(code, path, "", tree)


def acts_outside(code: Code, path: str, action: str) -> bool:
    """Whether it may do something that is in no value of the project's."""
    return not (MAIN_GUARD.match(action) or _only_binds(action) or is_plain(code, path, action))


def acts_on_import(code: Code, module: str) -> bool:
    """Whether importing it may do more than define its own names."""
    return any(_acts(code, code.paths[module])) if module in code.paths else may_act(module)


def _acts(code: Code, path: str) -> Iterator[object]:
    outline = code.outline(path)
    yield from (not (MAIN_GUARD.match(each) or _only_binds(each)) for each in outline.actions)
    for name, nodes in outline.nodes.items():
        if name in outline.classes:
            yield registrar(code, Symbol(path, name))
        elif not outline.is_import(name):
            calls = [n for node in nodes for n in ast.walk(node) if isinstance(n, ast.Call)]
            yield any(code.resolve(path, spelling(each.func)) for each in calls)
            yield calls and impurity(code, path, name)
    for function in code.functions(path).values():
        yield any(may_register(code, path, each) for each in function.node.decorator_list)


def _only_binds(action: str) -> bool:
    """As a choice between two imports does. What those load is judged by itself."""
    try:
        nodes = [*ast.walk(ast.parse(action))]
    except SyntaxError:  # it stands in a class, whose name comes before it
        return False
    stores = (n for n in nodes if isinstance(getattr(n, "ctx", None), ast.Store | ast.Del))
    does_more = any(isinstance(each, ACTIVE) for each in nodes)
    return not does_more and all(isinstance(each, ast.Name) for each in stores)


def only_imports(action: str) -> bool:
    """Whether it chooses between imports that mean the same in any file."""
    if not _only_binds(action):
        return False
    inside = [*all_statements(ast.parse(action))][1:]
    kinds = (ast.If, ast.Try, ast.ExceptHandler, *IMPORTS)
    return all(isinstance(each, kinds) and not getattr(each, "level", 0) for each in inside)


def variables_in(code: Code, path: str, action: str) -> Iterator[Symbol]:
    """The project's variables that it names."""
    tree = ast.parse(action)
    names = (spelling(node) for node in ast.walk(tree)) if mentions(tree) else ()
    for symbol in filter(None, (code.resolve(path, name) for name in names)):
        if symbol.qualname in code.outline(symbol.path).assigned:
            yield symbol
