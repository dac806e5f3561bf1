"""What else has a say in a class: its decorators, its foreign bases and its heirs."""

import ast
from collections.abc import Iterator

from crucible.change.code import Code
from ouroboros.syntax.names import dotted
from ouroboros.syntax.program import Symbol


def head(wrapper: ast.expr) -> ast.expr:
    """A decorator or a base without its arguments."""
    while isinstance(wrapper, ast.Call | ast.Subscript):
        wrapper = wrapper.func if isinstance(wrapper, ast.Call) else wrapper.value
    return wrapper


def full_name(code: Code, path: str, wrapper: ast.expr) -> str:
    return dotted(head(wrapper), code.outline(path).origins) or ast.unparse(head(wrapper))


def wrappers(code: Code, classes: list[Symbol]) -> Iterator[tuple[str, ast.expr]]:
    """Their decorators and metaclasses, and the bases that are no class of the target's."""
    for kind in classes:
        node = code.classes(kind.path)[kind.qualname]
        bases = zip(node.bases, code.bases(kind), strict=True)
        foreign = (spelt for spelt, base in bases if not code.is_class(base))
        keywords = (each.value for each in node.keywords)
        yield from ((kind.path, each) for each in (*node.decorator_list, *foreign, *keywords))


def overrider(code: Code, kind: Symbol, member: str) -> str | None:
    """An heir, or a mixin of one, that has a member of this name."""
    having = [each for each in code.family(kind) if member in code.members(each)]
    others = [each for each in having if each not in code.lineage(kind)]
    if len(having) < 2 or not others:  # a mixin may use what just one other base provides
        return None
    return code.dotted_name(others[0])
