"""Lowering with a mark on each statement and outcome, and with patterns and tables spelt out."""

import ast
import re
from collections.abc import Sequence

from crucible.proof.dead.patterns import groups_of
from crucible.proof.limits import Budget
from crucible.proof.names import Callee
from crucible.proof.outline import is_literal
from crucible.proof.program import Label
from crucible.proof.statements import Statements
from crucible.proof.trees import walk
from crucible.proof.values import BOOL, OBJECT, Value
from crucible.proof.variables import ProofSubject, literal
from ouroboros.source import is_private

Mark = ast.AST | tuple[ast.expr, bool]
SEARCHES = ("match", "search", "fullmatch")


class MarkedLowering(Statements):
    def __init__(self, subject: ProofSubject, budget: Budget) -> None:
        self.marks: set[Mark] = set()
        super().__init__(subject, budget)

    def emit(self, code: str, argument: object = None, growth: int = 0) -> None:
        if code == "truth":  # as an operation first, so that `Knowledge` is asked
            self.perform("truth", 1, results=(BOOL,))
        super().emit(code, argument, growth)

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self._mark(statement)
            self._interruption()
            super().block([statement])
        self._interruption()

    def branch(self, node: ast.expr, answer: bool, label: Label) -> None:
        taken, end = Label(), Label()
        super().branch(node, answer, taken)
        self._mark((node, not answer))
        self.jump(end)
        self.place(taken)
        self._mark((node, answer))
        self.jump(label)
        self.place(end)

    def leave_if(self, node: ast.expr | None, answer: bool, label: Label) -> None:
        taken, end = Label(), Label()
        super().leave_if(node, answer, taken)
        if node:
            self._mark((node, not answer))
        self.jump(end)
        self.place(taken)
        if node:
            self._mark((node, answer))
        self.jump(label)
        self.place(end)

    def value(self, node: ast.expr | None, variable: str = "") -> None:
        match node:
            case ast.Name(name) if table := self._table(name):
                self.push(table)
            case ast.Subscript(ast.Dict() as owner, key) if table := _table_of(owner):
                self.push(table)
                self.value(key)
                self.perform("get an item", 2)
            case ast.Compare(left, [ast.In()], [ast.List(items)]) if all(map(is_literal, items)):
                super().value(ast.Compare(left, [ast.In()], [ast.Tuple(items)]))
            case ast.Call(ast.Attribute(owner, "groupdict"), [], []) if self._is_read(variable):
                self.value(owner)
                self.perform("name the groups", 1)
            case ast.Call(ast.Attribute(owner, method)) if method in SEARCHES:
                super().value(node, variable)
                if pattern := self._pattern_of(owner, node):
                    self.perform("know the pattern", 1, pattern)
            case _:
                super().value(node, variable)

    def _mark(self, mark: Mark) -> None:
        self.marks.add(mark)
        self.perform("mark", 0, mark, ())

    def _interruption(self) -> None:
        """KeyboardInterrupt can come at any moment, so no handler is dead for lack of a cause."""
        if self.region.handler:
            self.perform("be interrupted", 0, results=())

    def _is_read(self, name: str) -> bool:
        """Whether a local variable is bound once, and what it holds can never be changed."""
        function: Callee = self.root.function
        once = name in self.root.slots and self.root.names.bound[name] == 1
        return once and name not in self.root.names.captured and _is_only_read(name, function)

    def _constant(self, name: str) -> ast.expr | None:
        """The value of a global that is bound once."""
        if self.is_global(name) and self.module.bindings[name] == 1 and not self.module.is_open:
            for node in self.module.tree.body:
                match node:
                    case ast.Assign([ast.Name(found)], value) if found == name:
                        return value
                    case ast.AnnAssign(ast.Name(found), _, value) if found == name:
                        return value
        return None

    def _table(self, name: str) -> Value | None:
        """A public table is no knowledge, as its users may add to it. Nor is a lone setting."""
        value = self._constant(name) if is_private(name) else None
        if isinstance(value, ast.Tuple) and is_literal(value):
            return literal(ast.literal_eval(value))
        table = _table_of(value)
        return table if table and _is_only_read(name, self.module.tree) else None

    def _is_re(self, node: ast.expr) -> bool:
        origin = self.module.fixed.get("re")
        imported = isinstance(origin, ast.Import) and "re" in (a.name for a in origin.names)
        return imported and getattr(node, "id", "") == "re" and self.is_global("re")

    def _pattern_of(self, owner: ast.expr, call: ast.Call) -> tuple[str, int] | None:
        if self._is_re(owner):
            return self._compiled(call, flags_at=2)
        match self._constant(owner.id) if isinstance(owner, ast.Name) else None:
            case ast.Call(ast.Attribute(module, "compile")) as made if self._is_re(module):
                return self._compiled(made, flags_at=1)
        return None

    def _compiled(self, call: ast.Call, flags_at: int) -> tuple[str, int] | None:
        text = getattr(call.args[0], "value", None) if call.args else None
        given = [*call.args[flags_at:], *(each.value for each in call.keywords)]
        flags = [self._flags(each) for each in given]
        if not isinstance(text, str) or None in flags or len(flags) > 1:
            return None
        if any(isinstance(each, ast.Starred) for each in call.args):
            return None
        pattern = text, sum(filter(None, flags))
        return pattern if groups_of(*pattern) else None

    def _flags(self, node: ast.expr) -> int | None:
        match node:
            case ast.Attribute(owner, name) if self._is_re(owner) and name != "DEBUG":
                return re.RegexFlag.__members__.get(name)
            case ast.BinOp(left, ast.BitOr(), right):
                a, b = self._flags(left), self._flags(right)
                return None if a is None or b is None else a | b
        return None


def _table_of(node: ast.expr | None) -> Value | None:
    """Its parts are each key, followed by its value."""
    if not isinstance(node, ast.Dict) or not all(map(is_literal, (*node.keys, *node.values))):
        return None
    parts = (literal(part) for item in ast.literal_eval(node).items() for part in item)
    return Value("table", None, OBJECT, tuple(parts)) if node.keys else None


def _is_only_read(name: str, scope: ast.AST) -> bool:
    nodes, read = walk(scope), list[ast.expr]()
    for node in nodes:
        match node:
            case ast.Subscript(owner, _, ast.Load()) | ast.Call(ast.Attribute(owner, "get")):
                read.append(owner)
            case ast.Compare(_, [ast.In() | ast.NotIn()], [owner]):
                read.append(owner)
            case ast.Assign([owner]) | ast.AnnAssign(owner):
                read.append(owner)
    uses = {node for node in nodes if isinstance(node, ast.Name) and node.id == name}
    return uses <= {*read}
