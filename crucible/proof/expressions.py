"""Lowering, second part: expressions, each of which leaves one value on the stack.

Operands are pushed in the order in which Python evaluates them, and then the operation is
performed. Where two spellings do the same, they are lowered alike: a list display and a
comprehension both become an empty list and calls of `append`, just as a written loop does.
"""

import ast
import functools
from collections.abc import Callable, Hashable, Sequence

from crucible.proof.assumptions import Assumption, Kind
from crucible.proof.constants import is_literal
from crucible.proof.generators import waits
from crucible.proof.limits import Refused
from crucible.proof.module import SCOPE_READERS
from crucible.proof.opcodes import Op, Opcode
from crucible.proof.program import Label
from crucible.proof.templates import as_f_string
from crucible.proof.values import (
    ANY,
    BOOL,
    DICT,
    LIST,
    MISSING,
    NOTHING,
    SET,
    STR,
    Form,
    boolean,
    constant,
)
from crucible.proof.variables import Frame, Variables, literal
from ouroboros.syntax.names import Closure, Comprehension, targets

CONTAINERS = {ast.ListComp: (LIST, "append"), ast.SetComp: (SET, "add"), ast.DictComp: (DICT, "")}
SUSPENSIONS = {ast.Await: Op.AWAIT, ast.Yield: Op.YIELD, ast.YieldFrom: Op.YIELD_FROM}
# `eval`, `exec` and the like as attributes: of `builtins`, or of a data frame, which does the same.
SCOPE_METHODS = SCOPE_READERS - {"dir", "vars", "super"}
MOST_MEMBERS = 8


class Expressions(Variables):
    def call(self, node: ast.Call, variable: str) -> None:
        raise NotImplementedError

    def closure(self, node: Closure) -> None:
        raise NotImplementedError

    def value(self, node: ast.expr | None, variable: str = "") -> None:
        """`variable` will hold it. That only helps to pair the new lists of the two versions."""
        match node:
            case None:
                self.push(NOTHING)
            case ast.Name(name):
                self.load(name)
            case _ if is_literal(node):
                self.push(literal(ast.literal_eval(node)))
            case ast.Call():
                self.call(node, variable)
            case ast.Attribute(owner, name):
                self.value(owner)
                self.perform(Op.GET_ATTRIBUTE, 1, self.attribute(name))
            case ast.Subscript(owner, index):
                self.looked_into(owner)
                self.value(index)
                self.perform(Op.GET_ITEM, 2)
            case ast.Slice(lower, upper, step):
                self.values(lower, upper, step)
                self.emit(Opcode.BUILD, (Form.SLICE, 3), -2)
            case ast.BoolOp() | ast.IfExp() | ast.Compare():
                self._choice(node, variable)
            case ast.UnaryOp() | ast.BinOp():
                self._arithmetic(node)
            case ast.Tuple() | ast.List() | ast.Set() | ast.Dict():
                self._display(node, variable)
            case ast.ListComp() | ast.SetComp() | ast.DictComp():
                self._comprehension(node, variable)
            case ast.Lambda() | ast.GeneratorExp():
                self.closure(node)
            case ast.NamedExpr(ast.Name(name), value):
                self.value(value, name)
                self.copy(-1)
                self.store(name)
            case ast.JoinedStr() | ast.FormattedValue():
                self._text(node)
            case ast.Await(value) | ast.Yield(value) | ast.YieldFrom(value):
                self.value(value)
                self.perform(SUSPENSIONS[type(node)], 1)
            case _:
                raise Refused(f"{type(node).__name__} is not modelled")

    def values(self, *nodes: ast.expr | None) -> None:
        for node in nodes:
            self.value(node)

    def looked_into(self, node: ast.expr) -> None:
        """For `[]` and `get`."""
        if isinstance(table := self.table(node), ast.Dict):
            self.push_made_once(ast.unparse(table))
        else:
            self.value(node)

    def _searched(self, node: ast.expr) -> None:
        """For `in`."""
        table = self.table(node)
        if isinstance(table, ast.Set | ast.Dict):
            self.push_made_once(ast.unparse(table))
        else:
            self.value(table or node)

    def attribute(self, name: str) -> str:
        if name in SCOPE_METHODS or name in self.outline.extra_names:
            raise Refused(f"it uses {name}")
        return self.mangled(name)

    def branch(self, node: ast.expr, answer: bool, label: Label) -> None:
        """Jump if the condition's truth is `answer`."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                self.branch(operand, not answer, label)
            case ast.BoolOp(operator, [*firsts, last]):
                decisive, other = isinstance(operator, ast.Or), Label()
                for first in firsts:
                    self.branch(first, decisive, label if decisive == answer else other)
                self.branch(last, answer, label)
                self.place(other)
            case _:
                self.value(node)
                self.emit(Opcode.TRUTH)
                self.jump_if(answer, label)

    def assign(self, target: ast.expr) -> None:
        """Takes the value from the stack."""
        match target:
            case ast.Name(name):
                self.store(name)
            case ast.Attribute(owner, name):
                self.value(owner)
                self.perform(Op.SET_ATTRIBUTE, 2, self.attribute(name), ())
            case ast.Subscript(owner, index):
                self.values(owner, index)
                self.perform(Op.SET_ITEM, 3, results=())
            case ast.Tuple(items) | ast.List(items):
                stars = tuple(isinstance(item, ast.Starred) for item in items)
                self.perform(Op.UNPACK, 1, stars, (ANY,) * len(items))
                for item in items:
                    self.assign(item.value if isinstance(item, ast.Starred) else item)
            case _:
                raise Refused(f"{type(target).__name__} is not modelled")

    def one_by_one(self, nodes: Sequence[ast.expr], shape: Hashable) -> None:
        """For parts that the interpreter may unpack, hash or format before it takes the next.

        When it does so depends on its version, so an event after each part stands for that.
        """
        for index, node in enumerate(nodes):
            self.value(node.value if isinstance(node, ast.Starred) else node)
            self.perform(Op.TAKE_PART, 1, (shape, index, isinstance(node, ast.Starred)))

    def iterate(self, node: ast.expr, is_async: bool) -> None:
        self.value(node)
        # The compiler freezes a set of constants that stands right here, which may reorder it.
        self.perform(Op.ITER, 1, (is_async, isinstance(node, ast.Set)))

    def next_item(self, iterator: int, is_async: bool, exhausted: Label) -> None:
        """Once it is exhausted, the stack has one more value, which is of no use."""
        self.copy(iterator)
        self.perform(Op.NEXT, 1, is_async, (ANY | MISSING,))
        self.emit(Opcode.IS_MISSING, growth=1)
        self.jump_if(True, exhausted)

    def _choice(self, node: ast.BoolOp | ast.IfExp | ast.Compare, variable: str) -> None:
        end, other = Label(), Label()
        match node:
            case ast.BoolOp(operator, [*firsts, last]):
                for first in firsts:
                    self.value(first)
                    self.leave_if(first, isinstance(operator, ast.Or), end)
                self.value(last, variable)
            case ast.IfExp(test, then, orelse):
                self.branch(test, False, other)
                self.value(then, variable)
                self.jump(end)
                self.place(other)
                self.value(orelse, variable)
            case ast.Compare(left, [ast.In() | ast.NotIn() as operator], [right]) if (
                members := self._few_members(right)
            ):
                self._is_among(left, members)
                if isinstance(operator, ast.NotIn):
                    self.emit(Opcode.NOT)
                return
            case ast.Compare(left, [operator], [right]):
                if isinstance(operator, ast.Eq | ast.NotEq) and _is_mirrored(left):
                    left, right = right, left
                self.value(left)
                (self._searched if isinstance(operator, ast.In | ast.NotIn) else self.value)(right)
                self._compare(operator)
                return
            case ast.Compare(left, operators, rights):
                self.value(left)
                for link, right in zip(operators[:-1], rights, strict=False):
                    self.value(right)
                    self.lift(-2)
                    self.copy(-2)
                    self._compare(link)
                    self.leave_if(None, False, other)
                self.value(rights[-1])
                self._compare(operators[-1])
                self.jump(end)
                self.place(other)
                self.trim(self.depth - 2, keep=1)
        self.place(end)

    def _few_members(self, node: ast.expr) -> list[ast.expr]:
        whole = self.table(node) or node
        members = whole.elts if isinstance(whole, ast.Tuple | ast.List) else []
        return members if len(members) <= MOST_MEMBERS and all(map(_is_mirrored, members)) else []

    def _is_among(self, value: ast.expr, members: list[ast.expr]) -> None:
        """As a sequence finds that out: by `==` with one after another."""
        base, end = self.depth, Label()
        self.value(value)
        for member in members:
            self.copy(base)
            self.value(member)
            self._compare(ast.Eq())
            self.emit(Opcode.TRUTH)
            self.leave_if(None, True, end)
        self.push(boolean(False))
        self.place(end)
        self.trim(base, keep=1)

    def leave_if(self, node: ast.expr | None, answer: bool, label: Label) -> None:
        """Jump with the value of `node`, which is on the stack, if its truth is `answer`."""
        self.copy(-1)
        self.emit(Opcode.TRUTH)
        self.jump_if(answer, label)
        self.pop()

    def _compare(self, operator: ast.cmpop) -> None:
        if isinstance(operator, ast.Is | ast.IsNot):
            self.perform(Op.IS, 2, results=(BOOL,), raises=False)
        elif isinstance(operator, ast.In | ast.NotIn):
            self.perform(Op.CONTAINS, 2, results=(BOOL,))
        else:
            self.perform(Op.COMPARE, 2, type(operator).__name__)
        if isinstance(operator, ast.IsNot | ast.NotIn):
            self.emit(Opcode.TRUTH)
            self.emit(Opcode.NOT)

    def _arithmetic(self, node: ast.UnaryOp | ast.BinOp) -> None:
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                self.value(operand)
                self.emit(Opcode.TRUTH)
                self.emit(Opcode.NOT)
            case ast.UnaryOp(operator, operand):
                self.value(operand)
                self.perform(Op.OPERATOR, 1, type(operator).__name__)
            case ast.BinOp(ast.Constant(str(template)), ast.Mod(), ast.Tuple(items)):
                self._interpolation(template, items)
            case ast.BinOp(left, binary, right):
                self.values(left, right)
                self.perform(Op.OPERATOR, 2, type(binary).__name__)

    def _interpolation(self, template: str, items: list[ast.expr]) -> None:
        if self.subject.is_lenient and (text := as_f_string(template, items)):
            self.assumptions.add(Assumption(Kind.FORMAT, ""))
            self._text(text)
        else:  # the compiler may turn it into an f-string
            self.one_by_one(items, template)
            self.perform(Op.INTERPOLATE, len(items), template)

    def _display(self, node: ast.Tuple | ast.List | ast.Set | ast.Dict, variable: str) -> None:
        if isinstance(node, ast.Dict):
            self._dictionary(node, variable)
        elif isinstance(node, ast.Set) or any(isinstance(i, ast.Starred) for i in node.elts):
            shape = type(node).__name__, len(node.elts), all(map(is_literal, node.elts))
            self.one_by_one(node.elts, shape)
            self.perform(Op.DISPLAY, len(node.elts), shape)
        elif isinstance(node, ast.Tuple):
            self.values(*node.elts)
            self.emit(Opcode.BUILD, (Form.TUPLE, len(node.elts)), 1 - len(node.elts))
        else:
            self.emit(Opcode.NEW, (LIST, variable), 1)
            for item in node.elts:
                self._add(self.depth - 1, "append", item)

    def _dictionary(self, node: ast.Dict, variable: str) -> None:
        keys = [key.value for key in node.keys if isinstance(key, ast.Constant)]
        if len({*keys}) == len(node.keys):
            self.emit(Opcode.NEW, (DICT, variable), 1)
            for key, value in zip(node.keys, node.values, strict=True):
                self.value(value)
                self.copy(-2)
                self.value(key)
                self.perform(Op.SET_ITEM, 3, results=())
            return
        shape = tuple(key is None for key in node.keys)
        parts = [part for pair in zip(node.keys, node.values, strict=True) for part in pair if part]
        self.one_by_one(parts, shape)
        self.perform(Op.DISPLAY, len(parts), shape, (DICT,))

    def _add(self, container: int, method: str, item: ast.expr) -> None:
        self.copy(container)
        self.perform(Op.GET_ATTRIBUTE, 1, method)
        self.value(item)
        self.perform(Op.CALL, 2, ())
        self.pop()

    def _comprehension(self, node: Comprehension, variable: str) -> None:
        self.emit(Opcode.NEW, (CONTAINERS[type(node)][0], variable), 1)
        self.loops(node, functools.partial(self._collect, node, self.depth - 1))

    def _collect(self, node: Comprehension, result: int) -> None:
        if isinstance(node, ast.DictComp):
            self.values(node.key, node.value)
            self.copy(result)
            self.lift(-3)
            self.perform(Op.SET_ITEM, 3, results=())
        else:
            self._add(result, CONTAINERS[type(node)][1], node.elt)

    def loops(self, node: Comprehension, body: Callable[[], None]) -> None:
        """`body` writes what is done with each item."""
        base, first, outer = self.depth, node.generators[0], self.scope
        self.iterate(first.iter, bool(first.is_async))
        if waits(node):
            # Before Python 3.12 it is a coroutine, which turns StopIteration into RuntimeError.
            self.perform(Op.START_ASYNC_COMPREHENSION, 0, results=())
        own = targets(node)
        cells = self.names_in(node).captured.intersection(own)
        self.scope = Frame(outer.function, outer.names, outer.owner, cells=cells, parent=outer)
        with self.within(frames=self.region.frames + 1):
            self.declare(self.scope, own)
            self._loops(node, 0, body, base)
        self.scope = outer
        self.trim(base)

    def _loops(
        self, node: Comprehension, level: int, body: Callable[[], None], iterator: int
    ) -> None:
        loop, depth = node.generators[level], self.depth
        again, done = Label(), Label()
        self.place(again)
        self.next_item(iterator, bool(loop.is_async), done)
        self.assign(loop.target)
        for test in loop.ifs:
            self.branch(test, False, again)
        if inner := node.generators[level + 1 :]:
            self.iterate(inner[0].iter, bool(inner[0].is_async))
            self._loops(node, level + 1, body, depth)
            self.trim(depth)
        else:
            body()
        self.jump(again)
        self.place(done)

    def _text(self, node: ast.JoinedStr | ast.FormattedValue) -> None:
        if isinstance(node, ast.FormattedValue):
            self.value(node.value)
            if node.conversion == -1 and not node.format_spec and self.subject.is_lenient:
                self.assumptions.add(Assumption(Kind.FORMAT, ""))
                self.perform(Op.CONVERT, 1, ord("s"))
            elif node.conversion != -1:
                self.perform(Op.CONVERT, 1, node.conversion)
            self.value(node.format_spec)
            self.perform(Op.FORMAT, 2)
        elif len(node.values) == 1:  # `__format__` may return a subclass, and nothing joins it
            self.value(node.values[0])
        elif node.values:
            self.values(*node.values)
            self.perform(Op.JOIN, len(node.values), results=(STR,), raises=False)
        else:
            self.push(constant(""))


def _is_mirrored(node: ast.expr) -> bool:
    """A literal for which `==` asks the other operand's own method, on whichever side that is."""
    return isinstance(node, ast.Constant) and type(node.value) in (str, int)
