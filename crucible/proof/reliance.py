"""The code of its module that a function may lead to.

A proof takes equal calls to have equal results, so whatever the function may call must be unchanged
or proved too. That is found by words: a function or a statement is reached once its name is among
the words of what was reached before. A computed name reaches everything.
"""

import ast
import re
from collections.abc import Collection, Iterator

from crucible.proof.module import Module, words_in
from ouroboros.syntax.names import bindings_in
from ouroboros.syntax.source import Function, FunctionNode

LOOKUPS_BY_NAME = frozenset({"getattr", "globals", "vars", "__dict__", "eval", "exec", "modules"})
LISTERS = frozenset({"globals", "getmembers", "dir"})
"""These show every name of a module or a class."""
PREFIX = re.compile(r"_+[^\W_]\w*_(?=$|[%{])")
"""Of a computed name, as in `f"_visit_{kind}"` or `"_visit_%s"`."""


def relied_on(
    qualname: str, old: Module, new: Module, changed: Collection[str]
) -> tuple[set[str], set[str]]:
    """The functions that either version may lead to, itself included, and all that they mention."""
    functions = {**old.functions, **new.functions}
    reached, more, words = set[str](), [qualname], {*functions[qualname].classes}
    # A variable may hold a function, and a statement that binds nothing may call one.
    others = {node: bindings_in(node).keys() for node in _other_statements(new.tree)}
    named: list[ast.AST] = []
    while more or named:
        reached.update(more)
        for name in more:
            words |= words_in(functions[name].node)
            words |= words_in(old.functions[name].node) if name in changed else set()
        for node in named:
            del others[node]
            words |= words_in(node)
        more = [n for n, f in functions.items() if n not in reached and _is_led_to(f, words, new)]
        named = [node for node, names in others.items() if not names or names & words]
    return reached, words


def may_find_unnamed(words: set[str], name: str) -> bool:
    """Whether code with these words could come upon a private name that it does not spell."""
    prefixes = tuple(found[0] for found in map(PREFIX.match, words) if found)
    return bool(words & LISTERS) or (name.startswith(prefixes) and bool(words & LOOKUPS_BY_NAME))


def _is_led_to(function: Function, words: set[str], module: Module) -> bool:
    name, classes = function.node.name, function.classes
    if name in words or not LOOKUPS_BY_NAME.isdisjoint(words):
        return True
    if name.startswith("__") and (not classes or classes[-1] in words):
        return True  # nobody names it
    return not classes and not module.has_plain_decorators(function.node)  # it may be in a registry


def _other_statements(tree: ast.Module) -> Iterator[ast.AST]:
    """A class stands for its bases, and each statement in it for itself."""
    pending = [*tree.body]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.ClassDef):
            pending += node.body
            yield ast.Assign([ast.Name(node.name, ast.Store())], ast.Tuple(node.bases))
        elif not isinstance(node, FunctionNode):
            yield node
