"""Lowering, first part: where each name lives.

Lowering turns a function into a `program`, in five classes that each extend the one before:
`Variables`, `Expressions`, `Library`, `Calls` and `Statements`. A local variable is a slot of the
stack, so using it is no event. One that a closure shares, or a global, can change under the
function, so each read is an event. Tier 1 treats the module's functions, classes and imports as
values.
"""

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from crucible.proof.assumptions import Assumption, Kind
from crucible.proof.constants import is_literal, is_only_read, table_in
from crucible.proof.limits import Budget, Refused
from crucible.proof.opcodes import Op, Opcode
from crucible.proof.outline import ModuleFrame
from crucible.proof.program import Assembler, Label
from crucible.proof.values import ANY, OBJECT, UNBOUND, Form, Value, constant
from ouroboros.syntax.names import Callee, Comprehension, Scope, is_mangled, parameters
from ouroboros.syntax.source import Function
from ouroboros.syntax.trees import all_statements


@dataclass(frozen=True)
class ProofSubject:
    """A function to lower, with all that its meaning depends on."""

    node: Callee
    outline: ModuleFrame
    holder: Function
    """The function of the module that it is, or is a closure in."""
    tier: int
    outer: frozenset[str] = frozenset()
    """The variables that it takes from the functions around it."""

    @property
    def is_lenient(self) -> bool:
        """Whether it may make the assumptions of tier 2."""
        return self.tier > 1


@dataclass
class Frame:
    """A function, an inlined helper or an inlined comprehension."""

    function: Callee
    names: Scope
    """Of the function, also for a comprehension in it."""
    owner: str
    """The class that mangles its private names."""
    slots: dict[str, int] = field(default_factory=dict)
    cells: Collection[str] = ()
    """A closure shares these, so reading or writing one is an event."""
    parent: "Frame | None" = None
    """Only a comprehension has one."""
    end: Label | None = None
    """Where a helper returns to."""

    @property
    def nesting(self) -> int:
        """How many comprehensions deep it lies in its function."""
        return self.parent.nesting + 1 if self.parent else 0


class Variables(Assembler):
    def __init__(self, subject: ProofSubject, budget: Budget) -> None:
        super().__init__(budget, len(parameters(subject.node)))
        self.subject, self.outline, self.module = subject, subject.outline, subject.outline.module
        self.assumptions: set[Assumption] = set()
        self.outer = subject.outer | self.module.type_parameters_around(subject.holder.node)
        self.scope = self.root = self.enter(subject.node, "".join(subject.holder.classes[-1:]))

    def names_in(self, node: Callee | Comprehension) -> Scope:
        return self.module.names_in(node, self.subject.is_lenient)

    def enter(self, function: Callee, owner: str) -> Frame:
        """The arguments are on the stack, in the order of the parameters."""
        names, given = self.names_in(function), [each.arg for each in parameters(function)]
        # A closure can take a parameter that is never bound again by its value.
        cells = {n for n in names.locals if n in names.captured}
        cells -= {name for name in given if names.bound[name] == 1} - _rebound_inside(function)
        scope = Frame(function, names, owner, cells=cells)
        scope.slots = {name: self.depth - len(given) + index for index, name in enumerate(given)}
        self.declare(scope, [name for name in names.locals if name not in given])
        return scope

    def declare(self, scope: Frame, names: Sequence[str]) -> None:
        if any(map(is_mangled, (*names, *scope.names.bound, *scope.names.free))):
            raise Refused("a variable's name is mangled")
        for name in names:
            scope.slots[name] = self.depth
            self.push(UNBOUND)
        for name in sorted(scope.cells):
            self.copy(scope.slots[name])
            self.perform(Op.MAKE_CELL, 1, name, (OBJECT,), raises=False)
            self.emit(Opcode.STORE, scope.slots[name], -1)

    def home_of(self, name: str) -> Frame | None:
        scope: Frame | None = self.scope
        while scope and name not in scope.slots:
            scope = scope.parent
        return scope

    def is_outer(self, name: str) -> bool:
        inside = self.scope.function is self.root.function and name not in self.root.names.globals
        return inside and name in self.outer and not self.home_of(name)

    def is_global(self, name: str) -> bool:
        return not (self.home_of(name) or self.is_outer(name))

    def is_builtin(self, node: ast.expr, name: str) -> bool:
        named = isinstance(node, ast.Name) and node.id == name and self.is_global(name)
        if not (named and self.subject.tier > 0 and self.module.is_builtin(name)):
            return False
        self.assumptions.add(Assumption(Kind.STEADY, name))
        return True

    def load(self, name: str) -> None:
        home = self.home_of(name)
        # The message of the error names the variable, and says whether it is a free one.
        detail = name, home is self.scope
        if home and name in home.cells:
            self.copy(home.slots[name])
            self.perform(Op.READ_CELL, 1, detail)
        elif home:
            self.emit(Opcode.LOAD, (home.slots[name], detail), 1)
        elif self.is_outer(name):
            self.perform(Op.READ_OUTER, 0, name)
        else:
            self._load_global(name)

    def store(self, name: str) -> None:
        home = self.home_of(name)
        if home and name in home.cells:
            self.copy(home.slots[name])
            self.perform(Op.WRITE_CELL, 2, results=(), raises=False)
        elif home:
            self.emit(Opcode.STORE, home.slots[name], -1)
        else:
            self.perform(Op.WRITE_VARIABLE, 1, (name, self.is_outer(name)), (), raises=False)

    def unbind(self, name: str) -> None:
        self.push(UNBOUND)
        self.store(name)

    def mangled(self, name: str) -> str:
        owner = self.scope.owner.lstrip("_")
        return f"_{owner}{name}" if owner and is_mangled(name) else name

    def extra(self, name: str) -> ast.stmt:
        """The function or constant of this name, which only this version's module has."""
        found = (node for node, its in self.outline.extras.items() if its == name)
        ready = (n for n in found if self.outline.is_ready_for(n, self.subject.holder.node))
        if self.subject.tier == 0 or not (node := next(ready, None)):
            raise Refused(f"only one version has {name}")
        return node

    def unhoisted(self, node: ast.expr) -> ast.expr:
        """The value of a constant that only this version has, in the place of its name."""
        name = getattr(node, "id", "")
        if name in self.outline.extra_names and self.is_global(name):
            return getattr(self.extra(name), "value", node)
        return node

    def table(self, node: ast.expr) -> ast.Tuple | ast.Set | ast.Dict | None:
        """What it stands for, if it is written out and nothing can change it."""
        value = self.unhoisted(node)
        if isinstance(value, ast.Call) and not self.is_builtin(value.func, "frozenset"):
            return None
        is_steady = value is node or is_only_read(ast.unparse(node), self.module.tree)
        return table_in(self.module, value) if is_steady else None

    def push_made_once(self, text: str) -> None:
        """An object that is known by how it is written."""
        self.push(Value(Form.GLOBAL, text, OBJECT))

    def _may_catch_absence(self, name: str) -> bool:
        """A call at import may come before a later definition, and handle the NameError."""
        origin, line = self.module.fixed.get(name), self.subject.holder.node.lineno
        return bool(self.region.handler and origin and (origin.end_lineno or line) >= line)

    def _load_global(self, name: str) -> None:
        module, steady = self.module, self.subject.tier > 0 and not self._may_catch_absence(name)
        if name in module.scope_readers:
            raise Refused(f"it uses {name}")
        if name in self.outline.extra_names:
            node = self.extra(name)
            if not isinstance(node, ast.Assign) or not is_literal(node.value):
                raise Refused(f"only one version has {name}")
            self.push(literal(ast.literal_eval(node.value)))
        elif steady and (value := self._steady_value(name)):
            self.assumptions.add(Assumption(Kind.STEADY, name))
            self.push(value)
        else:
            self.perform(Op.READ_GLOBAL, 0, (name, name == "__class__" and self.scope.owner))

    def _steady_value(self, name: str) -> Value | None:
        if self.module.is_exception(name):
            return Value(Form.EXCEPTION_CLASS, name, OBJECT)
        if self.module.is_builtin(name):
            return Value(Form.BUILTIN, name, OBJECT)
        return Value(Form.GLOBAL, name, ANY) if name in self.module.fixed else None


def literal(value: object) -> Value:
    if isinstance(value, tuple):
        return Value(Form.TUPLE, None, OBJECT, tuple(map(literal, value)))
    return constant(value)


def _rebound_inside(function: Callee) -> set[str]:
    if isinstance(function, ast.Lambda):
        return set()
    found = (node for node in all_statements(function) if isinstance(node, ast.Nonlocal))
    return {name for node in found for name in node.names}
