"""What a module's own text says about the names in it."""

import ast
import builtins
import functools
from collections import Counter

from crucible.proof.generators import ScopeWithLoops
from crucible.proof.limits import Refused
from ouroboros.syntax import source
from ouroboros.syntax.names import (
    Closure,
    Comprehension,
    Mentions,
    Scope,
    bindings_in,
    bound_by,
    last_name,
    type_parameters,
)
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.trees import DEFINITIONS, all_statements, walk

PLAIN_DECORATORS = frozenset({"staticmethod", "classmethod", "property"})
SOMETIMES_MISSING = frozenset(
    {"aiter", "anext", "EncodingWarning", "ExceptionGroup", "BaseExceptionGroup"}
    | {"PythonFinalizationError", "exit", "quit", "help", "copyright", "credits", "license"}
)
"""The target's Python may be older than ours, or run without `site`."""
BUILTINS = frozenset(n for n in vars(builtins) if not n.startswith("_")) - SOMETIMES_MISSING
BUILTIN_EXCEPTIONS = frozenset(
    name
    for name, value in vars(builtins).items()
    if isinstance(value, type) and issubclass(value, BaseException)
)
SCOPE_READERS = frozenset({"locals", "vars", "dir", "eval", "exec", "breakpoint", "super"})
"""These look at the variables of the function that calls them."""


class Module:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.functions = source.functions(tree)
        self._names: dict[tuple[ast.AST, bool], Scope] = {}

    def names_in(self, node: Closure | Comprehension, with_loops: bool = False) -> Scope:
        """`with_loops` takes the generators that are used up on the spot for loops."""
        if (node, with_loops) not in self._names:
            _require_modelled(node)
            self._names[node, with_loops] = (ScopeWithLoops if with_loops else Scope)(node)
        return self._names[node, with_loops]

    @functools.cached_property
    def statements(self) -> list[ast.AST]:
        return [*all_statements(self.tree)]

    @functools.cached_property
    def bindings(self) -> Counter[str]:
        """How often each global is bound. A `global` statement counts as many times."""
        found = bindings_in(self.tree)
        for node in self.statements:
            if isinstance(node, ast.Global):
                found.update(node.names * 2)
        return found

    @functools.cached_property
    def fixed(self) -> dict[str, ast.stmt]:
        """The functions, classes and imports that are bound once, whatever happens."""
        found: dict[str, ast.stmt] = {}
        for node in self.tree.body:
            if isinstance(node, DEFINITIONS):
                found[node.name] = node
            elif isinstance(node, ast.Import | ast.ImportFrom) and not self._is_lazy(node):
                found.update((bound_by(alias) or "", node) for alias in node.names)
        return {name: node for name, node in found.items() if self.bindings[name] == 1}

    def _is_lazy(self, node: ast.Import | ast.ImportFrom) -> bool:
        """Then the first read of its name imports, and may raise."""
        is_future = getattr(node, "module", None) == "__future__"
        is_listed = "__lazy_modules__" in self.bindings and not is_future
        return is_listed or bool(getattr(node, "is_lazy", False))

    def type_parameters_around(self, function: FunctionNode) -> frozenset[str]:
        """Its own and those of its classes. They are neither local nor global."""
        generic = (node for node in self.statements if type_parameters(node))
        around = (node for node in generic if function in all_statements(node))
        return frozenset(name for node in around for name in type_parameters(node))

    @property
    def is_open(self) -> bool:
        """Whether it may bind names that its text does not show."""
        return "*" in self.bindings or "__builtins__" in self.bindings

    def is_builtin(self, name: str) -> bool:
        return name in BUILTINS and name not in self.bindings and not self.is_open

    def has_plain_decorators(self, node: FunctionNode) -> bool:
        names = (getattr(each, "id", "") for each in node.decorator_list)
        return all(name in PLAIN_DECORATORS and self.is_builtin(name) for name in names)

    def is_exception(self, name: str) -> bool:
        if self.is_builtin(name):
            return name in BUILTIN_EXCEPTIONS
        match self.fixed.get(name):
            case ast.ClassDef(bases=[ast.Name(base)], keywords=[], decorator_list=[]):
                return base != name and not self.is_open and self.is_exception(base)
        return False

    @functools.cached_property
    def scope_readers(self) -> frozenset[str]:
        """The builtins that read variables, and the module's other names for them."""
        found = set(SCOPE_READERS)
        for node in self.statements:
            if isinstance(node, ast.ImportFrom) and node.module == "builtins":
                found.update(a.asname or a.name for a in node.names if a.name in found)
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                value = getattr(node.value, "id", None) or getattr(node.value, "attr", None)
                found.update(bindings_in(node) if value in found else ())
        return frozenset(found)

    @functools.cached_property
    def postpones_annotations(self) -> bool:
        node = self.fixed.get("annotations")
        return isinstance(node, ast.ImportFrom) and node.module == "__future__"

    def class_of(self, function: source.Function) -> ast.ClassDef | None:
        """None too if the function stands under an `if` or a `try` there."""
        classes = (n for n in self.statements if isinstance(n, ast.ClassDef))
        return next((each for each in classes if function.node in each.body), None)


def _require_modelled(function: ast.AST) -> None:
    for node in walk(function):
        if type(node) is ast.ClassDef:
            raise Refused("it defines a class")
        if type(node) is ast.GeneratorExp and Mentions.of(node).every(ast.NamedExpr):
            raise Refused("a generator expression assigns to a variable")


def words_in(node: ast.AST) -> set[str]:
    """Every word by which this code might reach a function, a class, a variable or a frame."""
    found = Mentions.of(node)
    words = found.identifiers | found.strings
    for each in found.every(ast.Attribute):
        if each.attr in ("stack", "trace"):  # too common to mean anything alone
            words.add(f"{getattr(each.value, 'id', '')}.{each.attr}")
    if any(len(call.args) > 2 and last_name(call.func) == "warn" for call in found.every(ast.Call)):
        words.add("stacklevel")  # given by its place
    return words
