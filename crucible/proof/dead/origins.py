"""What the imported names in a function stand for, and what other modules do with its tables."""

import ast
import re
from collections import Counter

from crucible.proof.assumptions import rebound
from crucible.proof.constants import is_literal
from crucible.proof.module import Module
from ouroboros.syntax.names import bindings_in, bound_anywhere, bound_by
from ouroboros.syntax.program import Program, Symbol, is_package
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.trees import DEFINITIONS, all_statements, walk

TIME_MAKERS = re.compile(
    r"datetime\.(date|time|datetime|timedelta)(\.(combine|now|today|strptime|from[a-z]+))?"
)
HARMLESS_TO_ENUMS = {"enum.unique", "functools.total_ordering"}
DEEPEST_CALLS = 3
"""Also what ends the look into a function that calls itself."""


class Origins:
    def __init__(
        self, module: Module, function: FunctionNode, project: Program | None, path: str
    ) -> None:
        self.module, self.function, self.project, self.path = module, function, project, path
        self.bound = bound_anywhere(function) + Counter(module.type_parameters_around(function))
        """In the function or in any scope inside it."""

    def of(self, node: ast.expr) -> str:
        """Such as `datetime.date` for `dt.date`. Empty unless it surely begins with an import."""
        if isinstance(node, ast.Attribute):
            return (owner := self.of(node.value)) and f"{owner}.{node.attr}"
        name = getattr(node, "id", "")
        match self._binder(name):
            case ast.Import(aliases):
                return next(a.name if a.asname else name for a in aliases if bound_by(a) == name)
            case ast.ImportFrom(module, aliases, level):
                imported = next(each.name for each in aliases if bound_by(each) == name)
                return ".".join((*self._package(level), *filter(None, [module]), imported))
        return ""

    def time_class(self, node: ast.expr | None, depth: int = DEEPEST_CALLS) -> str | None:
        """The class of `datetime` that this call makes, itself or in a function of the project."""
        if not isinstance(node, ast.Call):
            return None
        if made := TIME_MAKERS.fullmatch(self.of(node.func)):
            return made[1]
        callee = self._callee(node.func) if depth else None
        if not callee or callee.module.names_in(callee.function).yields:
            return None
        body = callee.function.body
        returns = (n for n in walk(ast.Module(body, []), DEFINITIONS) if isinstance(n, ast.Return))
        classes = {callee.time_class(each.value, depth - 1) for each in returns}
        always_returns = isinstance(body[-1], ast.Return | ast.Raise)
        return classes.pop() if always_returns and len(classes) == 1 else None

    def members_of(self, node: ast.expr) -> list[str]:
        """If it names a plain `Enum` of this module that leaves `==` as it is."""
        kind = self._binder(getattr(node, "id", ""))
        if not isinstance(kind, ast.ClassDef) or kind.keywords or "__eq__" in bindings_in(kind):
            return []
        if {*map(self.of, (*kind.bases, *kind.decorator_list))} - HARMLESS_TO_ENUMS != {
            "enum.Enum"
        }:
            return []
        rows = (each for each in kind.body if isinstance(each, ast.Assign))
        plain = (row for row in rows if is_literal(row.value) or self._is_auto(row.value))
        return [name for row in plain for name in bindings_in(row) if not name.startswith("_")]

    def _is_auto(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Call) and self.of(node.func) == "enum.auto"

    def modules_with(self, name: str) -> list[ast.Module] | None:
        """This module, and the others in which the word stands. None if one is unreadable."""
        project = self.project
        if not project:
            return [self.module.tree]
        if project.unreadable_with(name):
            return None
        return [self.module.tree, *map(project.module, project.paths_with(name))]

    def is_rebound(self, name: str) -> bool:
        """Whether some code of the project may bind this global of the module again."""
        return bool(self.project and any(rebound(self.project, Symbol(self.path, name))))

    def _binder(self, name: str) -> ast.AST | None:
        """The one statement that binds a name, in the function or else in the module."""
        if not self.bound[name]:
            binder = None if self.module.is_open else self.module.fixed.get(name)
            return None if binder and self.is_rebound(name) else binder
        if self.bound[name] > 1 or name not in self.module.names_in(self.function).locals:
            return None
        imports = (
            n for n in all_statements(self.function) if isinstance(n, ast.Import | ast.ImportFrom)
        )
        return next((each for each in imports if name in map(bound_by, each.names)), None)

    def _package(self, level: int) -> list[str]:
        """Where a relative import begins. One that cannot be followed leads to no module."""
        if not level:
            return []
        name = self.project.module_name(self.path) if self.project else ""
        parts = [*name.split("."), "__init__"] if is_package(self.path) else name.split(".")
        return parts[:-level] or ["."]

    def _callee(self, node: ast.expr) -> "Origins | None":
        module, path = self.module, self.path
        function = self._binder(getattr(node, "id", ""))
        home, _, name = self.of(node).rpartition(".")
        if self.project and home in self.project.paths:
            path = self.project.paths[home]
            module = Module(self.project.module(path))
            function = None if module.is_open else module.fixed.get(name)
        if isinstance(function, ast.FunctionDef) and not function.decorator_list:
            return Origins(module, function, self.project, path)
        return None
