"""Leaving out what only a type checker reads.

That is the code under `TYPE_CHECKING`, overloads and casts. The imports under `TYPE_CHECKING` stay,
since they say what the hints mean. So do hints, but one of an inner function is marked as idle if
it cannot fail.
"""

import ast
import builtins
import pkgutil
from functools import cached_property
from typing import Any

from crucible.change.spelling.respeller import Respeller
from ouroboros.syntax.names import IMPORTS, annotations, bindings_in, spelling
from ouroboros.syntax.outline import PLAIN_DECORATORS
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.trees import IDLE, own_statements
from ouroboros.syntax.versions import is_standard

BINDING = (ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign, ast.ClassDef)


class ForCheckers(Respeller):
    words = rb"TYPE_CHECKING|overload|cast\(|  def |\tdef |async def "

    def visit_If(self, node: ast.If) -> Any:
        is_negated = isinstance(node.test, ast.UnaryOp) and isinstance(node.test.op, ast.Not)
        flag = getattr(node.test, "operand", node.test) if is_negated else node.test
        live, dead = (node.body, node.orelse) if is_negated else (node.orelse, node.body)
        if not self._is_the_flag(flag) or self.shapes_its_function(*dead):
            return self.generic_visit(node)
        taken = bindings_in(ast.Module(live, [])).keys()
        imports = [s for s in own_statements(ast.Module(dead, [])) if isinstance(s, IMPORTS)]
        for each in imports:
            each.names = [a for a in each.names if (a.asname or a.name) not in taken]
        hints: list[ast.stmt] = [each for each in imports if each.names and not self.around]
        kept = [ast.copy_location(ast.If(flag, hints, []), node)] if hints else []
        return [*kept, *self.block(live)]

    def _is_the_flag(self, test: ast.expr) -> bool:
        if not spelling(test).endswith("TYPE_CHECKING"):
            return False
        own = (ast.unparse(each) for each in self.file.module.body if type(each) is ast.Assign)
        is_own = self.file.bound["TYPE_CHECKING"] == 1 and f"{spelling(test)} = False" in own
        return is_own or self.file.origin(test) == "typing.TYPE_CHECKING"

    def visit_FunctionDef(self, node: FunctionNode) -> Any:
        if self._is_overload(node):
            return None
        if any(isinstance(each, FunctionNode) for each in self.around):
            for hint in (h for h in annotations(node) if self._are_lazy or self._cannot_fail(h)):
                setattr(hint, IDLE, True)
        return self.generic_visit(node)

    visit_AsyncFunctionDef = visit_FunctionDef

    def _is_overload(self, node: FunctionNode) -> bool:
        """One that the function's real definition replaces."""

        def is_stub(each: FunctionNode) -> bool:
            others = [d for d in each.decorator_list if spelling(d) not in PLAIN_DECORATORS]
            return [*map(self.file.origin, others)] == ["typing.overload"]

        if not any(spelling(each).endswith("overload") for each in node.decorator_list):
            return False
        block = (self.around[-1] if self.around else self.file.module).body
        later = block[block.index(node) :] if node in block else []
        rest = (each for each in later if not (isinstance(each, FunctionNode) and is_stub(each)))
        real = next(rest, None)
        return isinstance(real, FunctionNode) and real is not node and real.name == node.name

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        match node:
            case ast.Call(function, [kind, value], []) if spelling(function).endswith("cast"):
                is_a_cast = self.file.origin(function) == "typing.cast"
                if is_a_cast and self._cannot_fail(kind) and not isinstance(value, ast.Starred):
                    return value
        return node

    @cached_property
    def _are_lazy(self) -> bool:
        return "__future__.annotations" in self.file.imports.get("annotations", ())

    def _cannot_fail(self, kind: ast.expr) -> bool:
        """Whether a type is sure to be there at run time, and not only for checkers."""
        try:
            self._evaluated(kind)
        except (TypeError, LookupError, SyntaxError, ValueError):
            return False
        return True

    def _evaluated(self, kind: ast.expr) -> Any:
        """With Python's own types, and a stand-in for any other name."""
        oldest, origin = self.file.oldest, self.file.origin(kind)
        match kind:
            case ast.Constant(value):
                return value
            case ast.Tuple(parts):
                return (*map(self._evaluated, parts),)
            case ast.List(parts):
                return [*map(self._evaluated, parts)]
            case ast.Name(name) if origin == f"builtins.{name}":
                return getattr(builtins, name)
            case ast.Name() | ast.Attribute() if self._is_bound(kind) and is_standard(
                origin, oldest
            ):
                return pkgutil.resolve_name(origin)
            case ast.Name(name) if self._is_bound(kind):
                # What is imported as a class may be a function, as `threading.Lock` was.
                classes = (each for each in self.file.module.body if type(each) is ast.ClassDef)
                return object if any(each.name == name for each in classes) else len
            case ast.Subscript(generic, inner):
                value = self._evaluated(generic)
                is_typings = self.file.origin(generic).startswith("typing.")
                if is_typings or (oldest >= (3, 9) and isinstance(value, type)):
                    return value[self._evaluated(inner)]
            case ast.BinOp(left, ast.BitOr(), right) if oldest >= (3, 10):
                return self._evaluated(left) | self._evaluated(right)
        raise LookupError

    def _is_bound(self, kind: ast.expr) -> bool:
        """Once, and further up in the module."""
        name = spelling(kind).partition(".")[0]
        earlier = (s for s in self.file.module.body if (s.end_lineno or 0) < kind.lineno)
        known = bindings_in(ast.Module([s for s in earlier if isinstance(s, BINDING)], []))
        return name in known and self.file.bound[name] == 1
