"""Equal functions prove nothing if the code around them changed. This compares that code.

The two modules must be the same but for the bodies of functions, and for *extras*: functions,
constants and private methods that only one version has, and whose definition does nothing else. A
helper that both have counts as one if it is to be inlined.
"""

import ast
import functools
from collections.abc import Collection

from crucible.proof.constants import constant_name, is_literal
from crucible.proof.limits import Refused
from crucible.proof.module import Module, words_in
from ouroboros.syntax.names import IMPORTS, annotations, defaults, is_mangled, type_parameters
from ouroboros.syntax.source import FunctionNode, is_private
from ouroboros.syntax.trees import all_statements, running, same


class ModuleFrame:
    """One version of a module, beside the other."""

    def __init__(self, module: Module, other: Module, inlined: Collection[str] = ()) -> None:
        self.module, self.other, self.inlined = module, other, inlined

    @functools.cached_property
    def extras(self) -> dict[ast.stmt, str]:
        """With their names."""
        helpers = (self.module.functions[qualname].node for qualname in self.inlined)
        return self._lone() | {each: each.name for each in helpers if self._is_quiet(each)}

    def _lone(self) -> dict[ast.stmt, str]:
        module, other = self.module, self.other
        found: dict[ast.stmt, str] = {
            function.node: function.node.name
            for qualname, function in module.functions.items()
            if qualname not in other.functions and self._is_quiet(function.node)
        }
        for node in module.tree.body:
            if (name := constant_name(module, node)) and name not in other.bindings:
                found[node] = name
        if not found:
            return {}
        taken = words_in(other.tree) | other.bindings.keys()
        taken |= {function.node.name for function in other.functions.values()}
        # A method that nothing here calls is there to override one, as `_missing_` is.
        used = words_in(module.tree)
        return {
            node: name
            for node, name in found.items()
            if name not in taken and not is_mangled(name) and not name.endswith("_")
            if node in module.tree.body or (is_private(name) and name in used)
        }

    @functools.cached_property
    def extra_names(self) -> frozenset[str]:
        return frozenset(self.extras.values())

    @property
    def extra_qualnames(self) -> list[str]:
        functions: dict[ast.stmt, str] = {f.node: q for q, f in self.module.functions.items()}
        return [functions.get(node, name) for node, name in self.extras.items()]

    def _is_quiet(self, node: FunctionNode) -> bool:
        """Whether defining it does nothing but bind its name."""
        if not self.module.has_plain_decorators(node) or not all(map(is_literal, defaults(node))):
            return False
        if type_parameters(node):
            return False
        hints = [] if self.module.postpones_annotations else annotations(node)
        return all(self._is_plain_hint(each, node) for hint in hints for each in ast.walk(hint))

    def _is_plain_hint(self, node: ast.AST, function: FunctionNode) -> bool:
        if isinstance(node, ast.Name):
            origin = self.module.fixed.get(node.id)
            earlier = origin is not None and (origin.end_lineno or 0) < function.lineno
            return earlier or self.module.is_builtin(node.id)
        return not isinstance(node, ast.Call | ast.NamedExpr | ast.Lambda | ast.comprehension)

    def is_ready_for(self, extra: ast.stmt, user: FunctionNode) -> bool:
        """Whether an extra of the module is bound once, and before `user` could be called."""
        body = self.module.tree.body
        if extra not in body or self.module.bindings[self.extras[extra]] != 1:
            return False
        first = next(index for index, node in enumerate(body) if user in all_statements(node))
        return not self.module.is_open and all(
            map(self._only_binds, body[first : body.index(extra)])
        )

    def _only_binds(self, node: ast.stmt) -> bool:
        if isinstance(node, ast.ClassDef):
            header = (each for base in node.bases for each in running(base))
            is_plain = not (node.decorator_list or node.keywords) and not any(map(_runs, header))
            return is_plain and all(map(self._only_binds, node.body))
        if isinstance(node, FunctionNode):
            return self._is_quiet(node)
        return bool(constant_name(self.module, node)) or not any(map(_runs, running(node)))


def _runs(node: ast.AST) -> bool:
    """Whether it may call a function of the module, or go on after one has failed."""
    return isinstance(node, (ast.Call, ast.Try, ast.With, *IMPORTS))


def changed_functions(old: ModuleFrame, new: ModuleFrame) -> set[str]:
    """Those whose bodies differ, or use an extra. Refuses if other code differs, extras aside."""
    extras = old.extras.keys() | new.extras.keys()
    changed: set[ast.AST] = set()

    def compare(a: object, b: object) -> bool:
        if isinstance(a, FunctionNode) and isinstance(b, FunctionNode):
            if not same(a.body, b.body) or (old.inlined and words_in(a) & old.extra_names):
                changed.add(a)
            return same_header(a, b)
        if isinstance(a, list) and isinstance(b, list):
            a, b = ([each for each in side if each not in extras] for side in (a, b))
            return len(a) == len(b) and all(map(compare, a, b))
        if isinstance(a, ast.AST) and not isinstance(a, ast.expr) and type(a) is type(b):
            return all(compare(getattr(a, f, None), getattr(b, f, None)) for f in a._fields)
        return same(a, b)

    if not compare(old.module.tree, new.module.tree):
        raise Refused("code outside the functions differs")
    return {name for name, function in old.module.functions.items() if function.node in changed}


def same_header(a: FunctionNode, b: FunctionNode) -> bool:
    fields = (field for field in a._fields if field != "body")
    return (
        type(a) is type(b)
        and all(same(getattr(a, field, None), getattr(b, field, None)) for field in fields)
        and ast.get_docstring(a, clean=False) == ast.get_docstring(b, clean=False)
    )
