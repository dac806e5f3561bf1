"""Lowering with a mark on each statement and outcome, and with what the text says of values."""

import ast
import re
from collections.abc import Sequence

from crucible.proof.constants import is_literal, is_only_read
from crucible.proof.dead.knowledge import FIELDS, MEMBER
from crucible.proof.dead.origins import Origins
from crucible.proof.dead.patterns import Pattern, groups_of
from crucible.proof.limits import Budget
from crucible.proof.module import words_in
from crucible.proof.opcodes import Op, Opcode
from crucible.proof.program import Label
from crucible.proof.statements import Statements
from crucible.proof.values import BOOL, OBJECT, Form, Value
from crucible.proof.variables import ProofSubject, literal
from ouroboros.syntax.names import Callee
from ouroboros.syntax.source import is_private
from ouroboros.syntax.trees import walk

Mark = ast.AST | tuple[ast.expr, bool | None]
SEARCHES = ("match", "search", "fullmatch")
SUBSTITUTIONS = ("sub", "subn")


class MarkedLowering(Statements):
    def __init__(self, subject: ProofSubject, budget: Budget, origins: Origins) -> None:
        self.marks: set[Mark] = set()
        choices = (node for node in walk(subject.node) if isinstance(node, ast.BoolOp))
        self.skippable = {operand for node in choices for operand in node.values[1:]}
        self.callbacks: dict[ast.AST, Pattern] = {}
        """The closures that are only ever given a match, each with its pattern."""
        self.origins, self.fields = origins, frozenset(words_in(subject.node) & FIELDS.keys())
        super().__init__(subject, budget)

    def emit(self, code: Opcode, argument: object = None, growth: int = 0) -> None:
        if code == Opcode.TRUTH:  # as an operation first, so that `Knowledge` is asked
            self.perform(Op.TRUTH, 1, results=(BOOL,))
        super().emit(code, argument, growth)

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self._mark(statement)
            self._interruption()
            super().block([statement])
        self._interruption()

    def branch(self, node: ast.expr, answer: bool, label: Label) -> None:
        taken, end = Label(), Label()
        if node in self.skippable:
            self._mark((node, None))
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
        if node and node in self.skippable:
            self._mark((node, None))
        match node:
            case ast.Name(name) if table := self._table(name):
                self.push(table)
            case ast.Attribute(owner, name) if name in self.origins.members_of(owner):
                self.push(Value(Form.MEMBER, ast.unparse(node), MEMBER))
            case ast.Subscript(owner) | ast.Call(owner) if self.origins.members_of(owner):
                super().value(node, variable)
                self.perform(Op.KNOW_MEMBER, 1)
            case ast.Subscript(ast.Dict() as owner, key) if table := _table_of(owner):
                self.push(table)
                self.value(key)
                self.perform(Op.GET_ITEM, 2)
            case ast.Compare(left, [ast.In()], [ast.List(items)]) if all(map(is_literal, items)):
                super().value(ast.Compare(left, [ast.In()], [ast.Tuple(items)]))
            case ast.Call(ast.Attribute(owner, "groupdict"), [], []) if self._is_read(variable):
                self.value(owner)
                self.perform(Op.NAME_GROUPS, 1)
            case ast.Call(ast.Attribute(owner, method)) if method in SEARCHES:
                super().value(node, variable)
                if pattern := self._pattern_of(owner, node, flags_at=2):
                    self.perform(Op.KNOW_PATTERN, 1, pattern)
            case ast.Call(ast.Attribute(owner, method), given) if method in SUBSTITUTIONS:
                super().value(node, variable)
                pattern, rest = (
                    self._pattern_of(owner, node, flags_at=4),
                    given[self._is_re(owner) :],
                )
                if pattern and rest and (callback := self._closure_used_once(rest[0])):
                    self.callbacks[callback] = pattern
            case ast.Call(name, [value, kind], []) if self._asks_for_a_timedelta(name, kind):
                self.value(value)
                self.perform(Op.IS_TIMEDELTA, 1, self.fields, (BOOL,))
            case ast.Call() if self.fields and (made := self.origins.time_class(node)):
                super().value(node, variable)
                self.perform(Op.KNOW_CLASS, 1, (made, self.fields))
            case _:
                super().value(node, variable)

    def _mark(self, mark: Mark) -> None:
        self.marks.add(mark)
        self.perform(Op.MARK, 0, mark, ())

    def _interruption(self) -> None:
        """KeyboardInterrupt can come at any moment, so no handler is dead for lack of a cause."""
        if self.region.handler:
            self.perform(Op.INTERRUPT, 0, results=())

    def _asks_for_a_timedelta(self, function: ast.expr, kind: ast.expr) -> bool:
        """Not for a date: pandas' NaT is one, and its fields are NaN."""
        asks = self.is_builtin(function, "isinstance") and bool(self.fields)
        return asks and self.origins.of(kind) == "datetime.timedelta"

    def _closure_used_once(self, node: ast.expr) -> ast.AST | None:
        if not isinstance(node, ast.Name):
            return node if isinstance(node, ast.Lambda) else None
        inside = walk(self.root.function)
        uses = [each for each in inside if isinstance(each, ast.Name) and each.id == node.id]
        plain = (n for n in inside if isinstance(n, ast.FunctionDef) and not n.decorator_list)
        alone = uses == [node] and self.origins.bound[node.id] == 1 and node.id in self.root.slots
        return next((each for each in plain if each.name == node.id), None) if alone else None

    def _is_read(self, name: str) -> bool:
        """Whether a local variable is bound once, and what it holds can never be changed."""
        function: Callee = self.root.function
        once = name in self.root.slots and self.root.names.bound[name] == 1
        return once and name not in self.root.names.captured and is_only_read(name, function)

    def _constant(self, name: str) -> ast.expr | None:
        """The value of a global that is bound once."""
        is_bound_once = self.module.bindings[name] == 1 and not self.module.is_open
        if self.is_global(name) and is_bound_once and not self.origins.is_rebound(name):
            for node in self.module.tree.body:
                match node:
                    case ast.Assign([ast.Name(found)], value) if found == name:
                        return value
                    case ast.AnnAssign(ast.Name(found), _, value) if found == name:
                        return value
        return None

    def _table(self, name: str) -> Value | None:
        """A lone setting is no knowledge, and the users of a public table may add to it."""
        value = self._constant(name)
        if isinstance(value, ast.Tuple) and is_literal(value) and is_private(name):
            return literal(ast.literal_eval(value))
        if not isinstance(value, ast.Dict) or not all(map(is_literal, value.keys)):
            return None
        modules = self.origins.modules_with(name)
        if modules is None or not all(is_only_read(name, module) for module in modules):
            return None
        keys = tuple(literal(ast.literal_eval(key)) for key in value.keys if key)
        table = _table_of(value) if is_private(name) else None
        return table or Value(Form.SOME_KEYS, None, OBJECT, keys)

    def _is_re(self, node: ast.expr) -> bool:
        return self.origins.of(node) == "re"

    def _pattern_of(self, owner: ast.expr, call: ast.Call, flags_at: int) -> Pattern | None:
        if self._is_re(owner):
            return self._compiled(call, flags_at)
        match self._constant(owner.id) if isinstance(owner, ast.Name) else None:
            case ast.Call(ast.Attribute(module, "compile")) as made if self._is_re(module):
                return None if self.origins.bound[ast.unparse(module)] else self._compiled(made, 1)
        return None

    def _compiled(self, call: ast.Call, flags_at: int) -> Pattern | None:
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
    return Value(Form.TABLE, None, OBJECT, tuple(parts)) if node.keys else None
