"""Which names a function binds, and which it takes from around it."""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator

from crucible.proof.limits import Refused
from crucible.proof.trees import walk
from ouroboros.syntax.source import FunctionNode, stored_names

Callee = FunctionNode | ast.Lambda
Closure = Callee | ast.GeneratorExp
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp
BINDERS: dict[type, str] = {
    ast.ExceptHandler: "name",
    ast.MatchAs: "name",
    ast.MatchStar: "name",
    ast.MatchMapping: "rest",
}


class BoundNames:
    """Dead code counts: a dead `yield` makes a generator, and a dead assignment a local."""

    def __init__(self, node: Closure | Comprehension) -> None:
        self.bound = Counter[str]()
        self.used: set[str] = set()
        self.captured: set[str] = set()
        """What its closures take from around them."""
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        self.yields = False
        if isinstance(node, Callee):
            self.bound.update(each.arg for each in parameters(node))
            self._visit_all([node.body] if isinstance(node, ast.Lambda) else node.body, set())
        else:
            self._visit_all(inner_parts(node), set())
        self.locals = [name for name in self.bound if name not in self.globals | self.nonlocals]

    @property
    def free(self) -> set[str]:
        return (self.used | self.captured | self.nonlocals) - {*self.locals} - self.globals

    def _visit_all(self, nodes: Iterable[ast.AST], hidden: set[str]) -> None:
        for node in nodes:
            self._visit(node, hidden)

    def _visit(self, node: ast.AST, hidden: set[str]) -> None:
        if isinstance(node, ast.Name):
            if node.id in hidden:
                return
            if isinstance(node.ctx, ast.Load):
                self.used.add(node.id)
            else:
                self.bound[node.id] += 1
        elif isinstance(node, Comprehension):
            self._visit(node.generators[0].iter, hidden)
            self._visit_all(inner_parts(node), hidden | {*targets(node)})
        elif isinstance(node, Closure):
            self._closure(node, hidden)
        elif isinstance(node, ast.ClassDef):
            raise Refused("it defines a class")
        elif isinstance(node, ast.Global):
            self.globals.update(node.names)
        elif isinstance(node, ast.Nonlocal):
            self.nonlocals.update(node.names)
        else:
            self.yields |= isinstance(node, ast.Yield | ast.YieldFrom)
            if name := bound_by(node):
                self.bound[name] += 1
            self._visit_all(ast.iter_child_nodes(node), hidden)

    def _closure(self, node: Closure, hidden: set[str]) -> None:
        if isinstance(node, ast.GeneratorExp):
            if any(isinstance(inner, ast.NamedExpr) for inner in ast.walk(node)):
                raise Refused("a generator expression assigns to a variable")
            self._visit(node.generators[0].iter, hidden)
        else:
            self._visit_all((*defaults(node), *annotations(node)), hidden)
        if isinstance(node, FunctionNode):
            self.bound[node.name] += 1
            self._visit_all(node.decorator_list, hidden)
        self.captured |= BoundNames(node).free - hidden


def bound_by(node: ast.AST) -> str | None:
    """The name that a node binds without an `ast.Name`."""
    if type(node) is ast.alias:
        return node.asname or node.name.partition(".")[0]
    field = BINDERS.get(type(node))
    return getattr(node, field) if field else None


def parameters(node: Callee) -> list[ast.arg]:
    given = node.args
    every = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
    return [each for each in every if each]


def defaults(node: Callee) -> list[ast.expr]:
    return [each for each in (*node.args.defaults, *node.args.kw_defaults) if each]


def annotations(node: Callee) -> list[ast.expr]:
    every = (*(each.annotation for each in parameters(node)), getattr(node, "returns", None))
    return [each for each in every if each]


def targets(node: Comprehension | ast.GeneratorExp) -> list[str]:
    return [*dict.fromkeys(stored_names(*(loop.target for loop in node.generators)))]


def inner_parts(node: Comprehension | ast.GeneratorExp) -> Iterator[ast.expr]:
    """All but the first iterable, which belongs to the scope around it."""
    for index, loop in enumerate(node.generators):
        yield from (loop.iter,) if index else ()
        yield from (loop.target, *loop.ifs)
    yield from (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)


def is_mangled(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")


def mentions(node: ast.AST) -> set[str]:
    """Every word by which this code might reach a function, a class or a variable."""
    found: set[str] = set()
    for each in walk(node):
        kind = type(each)
        if kind is ast.Name:
            found.add(each.id)
        elif kind is ast.Attribute:
            found.add(each.attr)
            if each.attr in ("stack", "trace"):  # too common to mean anything alone
                found.add(f"{getattr(each.value, 'id', '')}.{each.attr}")
        elif kind is ast.Constant:
            if type(each.value) is str:
                found.add(each.value)
        elif kind is ast.keyword:
            found.add(each.arg or "")
        elif kind is ast.Call and len(each.args) > 2:
            called = getattr(each.func, "attr", None) or getattr(each.func, "id", None)
            found.update(["stacklevel"] if called == "warn" else [])  # given by its place
        elif kind is ast.alias:
            found.update((each.name, each.asname or each.name))
        elif kind is str:  # as in `global` and in patterns
            found.add(each)
    return found
