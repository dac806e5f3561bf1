"""Which functions a function may run, told by names alone, and generously.

Whatever shares a name counts as one thing, so the answer errs towards "it may".
"""

import ast
import builtins
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from ouroboros.syntax import source
from ouroboros.syntax.names import last_name

ANYTHING = "*"
"""Stands among the names of code that looks a name up as it runs."""
IMPORT = "<import>"
LOOKUPS = {"getattr", "attrgetter", "methodcaller", "import_module", "__import__"}
OPEN_LOOKUPS = {"globals", "vars", "eval", "exec", "__dict__", "getmembers"}
CONSTRUCTORS = {"__init__", "__new__", "__post_init__"}
PLAIN_DECORATORS = {"staticmethod", "classmethod", "property", "cached_property", "overload"}
PLAIN_BASES = {*dir(builtins), "ABC", "Generic", "Protocol", "NamedTuple"}


def names_in(tree: ast.AST) -> set[str]:
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            names.update(node.value.replace(":", ".").split(".") if " " not in node.value else ())
        elif isinstance(node, ast.alias):
            names.add(node.name)
        elif isinstance(node, ast.Call) and last_name(node.func) in LOOKUPS:
            wanted = node.args[1:2] if last_name(node.func) == "getattr" else node.args[:1]
            names.update(ANYTHING for each in wanted if not isinstance(each, ast.Constant))
        elif name := last_name(node):
            names.add(ANYTHING if name in OPEN_LOOKUPS else name)
    return names


def node_of(qualname: str) -> str:
    """The name by which a function is run. For a constructor, that is its class's."""
    parts = qualname.partition("#")[0].split(".")
    return parts[-2] if parts[-1] in CONSTRUCTORS and len(parts) > 1 else parts[-1]


def statements(parent: ast.Module | ast.ClassDef) -> Iterator[ast.stmt]:
    """Those of a module and of its classes, other than functions and classes."""
    for node in parent.body:
        if isinstance(node, ast.ClassDef):
            yield from statements(node)
        elif not isinstance(node, source.FunctionNode):
            yield node


class Dependencies:
    def __init__(self, modules: Iterable[ast.Module], more: Mapping[str, Iterable[str]]) -> None:
        """`more` gives further names that a name uses."""
        self._uses = defaultdict(set, {name: set(used) for name, used in more.items()})
        self._unnamed: set[str] = set()
        self._functions: set[str] = set()
        trees = list(modules)
        classes = [n for tree in trees for n in ast.walk(tree) if isinstance(n, ast.ClassDef)]
        ours = {node.name for node in classes} | PLAIN_BASES
        for node in classes:
            bases = {last_name(b.value if isinstance(b, ast.Subscript) else b) for b in node.bases}
            self._uses[node.name] |= bases | {
                name for s in statements(node) for name in names_in(s)
            }
            if bases - ours or node.keywords:  # a library may call any of its methods
                methods = (each for each in node.body if isinstance(each, source.FunctionNode))
                self._unnamed.update(method.name for method in methods)
        for tree in trees:
            self._add(tree)

    def _add(self, module: ast.Module) -> None:
        for qualname, function in source.functions(module).items():
            name = node_of(qualname)
            self._functions.add(name)
            self._uses[name] |= names_in(function.node) | {*function.classes}
            decorators = {last_name(each) for each in function.node.decorator_list}
            if decorators - PLAIN_DECORATORS or (name[:2], name[-2:]) == ("__", "__"):
                self._unnamed.add(name)
        for statement in statements(module):
            self._bind(statement)
        called = {node.func for node in ast.walk(module) if isinstance(node, ast.Call)}
        loaded = (n for n in ast.walk(module) if isinstance(getattr(n, "ctx", None), ast.Load))
        self._unnamed.update(last_name(node) for node in loaded if node not in called)

    def _bind(self, statement: ast.stmt) -> None:
        used = names_in(statement)
        for node in ast.walk(statement):
            if isinstance(node, ast.alias) and node.asname:
                self._uses[node.asname].add(node.name)
            elif isinstance(getattr(node, "ctx", None), ast.Store):
                self._uses[last_name(node)] |= used
            elif isinstance(node, ast.Call):  # at import, where it may set anything up
                self._uses[IMPORT].add(last_name(node.func))

    def used_by(self, names: Iterable[str]) -> set[str]:
        """These names, and all that they lead to."""
        found, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self._uses.get(name, ())
        return found

    def callers(self, name: str) -> set[str]:
        return {each for each in self._functions if name in self._uses[each]}

    def at_import(self) -> set[str]:
        return self.used_by([IMPORT])

    def run_unnamed(self) -> set[str]:
        """What can run where nothing names it: special methods, callbacks and what they use."""
        return self.used_by(self._unnamed & self._functions)
