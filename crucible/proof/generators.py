"""Generator expressions that a builtin uses up on the spot, which tier 2 lowers as loops."""

import ast

from ouroboros.syntax.names import Scope
from ouroboros.syntax.trees import walk

SEARCHING = ("any", "all")
COLLECTING = ("list", "set", "tuple", "sorted")
ITEM = "<item>"


def consumed(node: ast.AST) -> ast.ListComp | None:
    """The loops of its generator, if it is such a call."""
    match node:
        case ast.Call(ast.Name(name), [ast.GeneratorExp() as given], []) if name in (
            *SEARCHING,
            *COLLECTING,
        ):
            pass
        case ast.Call(
            ast.Name("next"), [ast.GeneratorExp() as given, ast.Constant()], []
        ) | ast.Call(ast.Attribute(ast.Constant(str()), "join"), [ast.GeneratorExp() as given], []):
            pass
        case ast.Call(ast.Name("any" | "all"), [items], []) if not isinstance(items, ast.Starred):
            each = ast.comprehension(ast.Name(ITEM, ast.Store()), items, [], 0)
            given = ast.GeneratorExp(ast.Name(ITEM, ast.Load()), [each])
        case _:
            return None
    return None if waits(given) else ast.ListComp(given.elt, given.generators)


def waits(node: ast.AST) -> bool:
    return any(type(each) is ast.Await or getattr(each, "is_async", 0) for each in walk(node))


class ScopeWithLoops(Scope):
    """Such a generator shares no variable that could change under it."""

    def _visit(self, node: ast.AST, hidden: set[str]) -> None:
        if isinstance(node, ast.Call) and (loops := consumed(node)):
            self._visit_all((node.func, loops), hidden)
        else:
            super()._visit(node, hidden)
