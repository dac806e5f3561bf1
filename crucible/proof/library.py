"""Lowering, third part: the calls of Python's own functions whose meaning the prover knows.

Each is lowered as the plainer code that does the same, so that the two match.
"""

import ast

from crucible.proof.assumptions import Assumption, Kind
from crucible.proof.constants import OPERANDS, compiled_in, pattern_of
from crucible.proof.expressions import Expressions
from crucible.proof.generators import SEARCHING, consumed
from crucible.proof.limits import Refused
from crucible.proof.opcodes import Op, Opcode
from crucible.proof.program import Label
from crucible.proof.values import DICT, LIST, SET, boolean
from ouroboros.syntax.names import (
    Mentions,
    bound_anywhere,
    inner_parts,
    last_name,
    parameters,
    spelling,
)

EMPTY = {"list": LIST, "dict": DICT, "set": SET}


class Library(Expressions):
    def known_call(self, node: ast.Call, variable: str) -> bool:
        """Whether it is one of those, and so has been written."""
        if any(isinstance(each, ast.Starred) for each in node.args):
            return False
        if self.subject.is_lenient and (loops := consumed(node)):
            self._as_loops(node, loops, variable)
            return True
        if self.subject.tier and self._of_a_constant(node):
            return True
        return not node.keywords and self._builtin(node.func, node.args, variable)

    def _builtin(self, function: ast.expr, arguments: list[ast.expr], variable: str) -> bool:
        name = getattr(function, "id", "")
        if name == "super" and not arguments and self.is_global(name):
            given = parameters(self.root.function)
            if self.scope is not self.root or not given:
                raise Refused("it uses super in another scope")
            self.copy(0)
            self.perform(Op.SUPER, 1, (self.scope.owner, given[0].arg in self.scope.cells))
        elif name in ("super", "vars", "dir") and arguments and self.is_global(name):
            self.perform(Op.READ_GLOBAL, 0, name)
            self.values(*arguments)
            self.perform(Op.CALL, 1 + len(arguments), ())
        elif len(arguments) == 1 and self.is_builtin(function, "bool"):
            self.value(arguments[0])
            self.emit(Opcode.TRUTH)
        elif name in EMPTY and not arguments and self.is_builtin(function, name):
            self.emit(Opcode.NEW, (EMPTY[name], variable), 1)
        elif len(arguments) == 2 and self.is_builtin(function, "isinstance"):
            self._is_instance(*arguments)
        else:
            return False
        return True

    def _is_instance(self, value: ast.expr, kinds: ast.expr) -> None:
        """A tuple of classes is asked about one at a time."""
        parts: list[ast.expr] = kinds.elts if isinstance(kinds, ast.Tuple) else []
        if not parts or any(isinstance(each, ast.Starred) for each in parts):
            parts = [kinds]
        base, end = self.depth, Label()
        self.values(value, *parts)
        for number in range(1, len(parts) + 1):
            self.load("isinstance")
            self.copy(base)
            self.copy(base + number)
            self.perform(Op.CALL, 3, ())
            if number < len(parts):
                self.leave_if(None, True, end)
        if parts[1:]:
            self.place(end)
        self.trim(base, keep=1)

    def _of_a_constant(self, node: ast.Call) -> bool:
        """A method of a table or a pattern. `re.match(p, s)` is `re.compile(p).match(s)`."""
        if not isinstance(node.func, ast.Attribute):
            return False
        owner, method, given, named = node.func.value, node.func.attr, node.args, node.keywords
        if method == "get" and isinstance(table := self.table(owner), ast.Dict):
            text: str | None = ast.unparse(table)
        elif method not in OPERANDS or not self.is_global("re"):
            return False
        elif spelling(owner) == "re" and len(given) == 1 + OPERANDS[method]:
            text, given, named = pattern_of(self.module, given[0], [], named), given[1:], []
        else:
            text = compiled_in(self.module, self.unhoisted(owner))
        if not text or named:
            return False
        if method in OPERANDS:
            self.assumptions.add(Assumption(Kind.STEADY, "re"))
        self.push_made_once(f"{text}.{method}")
        self.values(*given)
        self.perform(Op.CALL, 1 + len(given), ())
        return True

    def _as_loops(self, node: ast.Call, loops: ast.ListComp, variable: str) -> None:
        name = last_name(node.func)
        if isinstance(node.func, ast.Name) and not self.is_builtin(node.func, name):
            raise Refused(f"{name} may not be the builtin")
        self._assume_no_stop(loops)
        if name in (*SEARCHING, "next"):
            self._first(name, loops, node.args[-1])
        elif name in EMPTY:
            made = loops if name == "list" else ast.SetComp(loops.elt, loops.generators)
            self.value(made, variable)
        else:
            self.values(node.func, loops)
            self.perform(Op.CALL, 2, ())

    def _assume_no_stop(self, loops: ast.ListComp) -> None:
        """A generator turns `StopIteration` into `RuntimeError`, and a loop does not."""
        words = Mentions([each for part in inner_parts(loops) for each in ast.walk(part)])
        own = bound_anywhere(loops)
        for function in (each.func for each in words.every(ast.Call)):
            is_global = isinstance(function, ast.Name) and self.is_global(function.id)
            if not (isinstance(function, ast.Attribute) or is_global) or spelling(function) in own:
                raise Refused("a generator calls a function that it is given")
            self.assumptions.add(Assumption(Kind.GOES_ON, last_name(function)))
        self.assumptions |= {Assumption(Kind.GOES_ON, e.attr) for e in words.every(ast.Attribute)}

    def _first(self, name: str, loops: ast.ListComp, default: ast.expr) -> None:
        base, end = self.depth, Label(self.depth + 1)

        def body() -> None:
            other = Label(self.depth)
            self.value(loops.elt)
            if name in SEARCHING:
                self.emit(Opcode.TRUTH)
                self.jump_if(name == "all", other)
                self.push(boolean(name == "any"))
            self.trim(base, keep=1)
            self.jump(end)
            self.place(other)

        self.loops(loops, body)
        self.value(ast.Constant(name == "all") if name in SEARCHING else default)
        self.place(end)
