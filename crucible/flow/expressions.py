"""Walking an expression: what it asks of its operands, and what it may give."""

import ast
import re
from abc import ABC, abstractmethod
from dataclasses import replace
from itertools import combinations, pairwise, product
from typing import Any

from crucible.flow.recorder import Recorder
from crucible.flow.steps import Answer, Path, Verb, joined, preference
from crucible.flow.values import (
    Box,
    Closure,
    Frame,
    Origin,
    Plain,
    Value,
    drawn_from,
    either,
    is_literal,
    origins,
    tuple_of,
)
from ouroboros.syntax.conditions import OPPOSITES
from ouroboros.syntax.names import Comprehension, targets
from ouroboros.syntax.trees import copied

CHOOSING = (ast.Name, ast.Attribute, ast.IfExp, ast.BoolOp, ast.NamedExpr)
Fork = tuple[Path | None, Path | None]
"""Where a condition leads if it holds, and if it does not."""


class Expressions(Recorder, ABC):
    @abstractmethod
    def call(self, node: ast.Call) -> Value: ...

    @abstractmethod
    def assign(self, target: ast.expr, value: Value) -> None: ...

    @abstractmethod
    def resolved(self, name: Origin) -> Value: ...

    def value(self, node: ast.expr | None) -> Value:
        match node:
            case None | ast.Constant():
                return ()
            case ast.Name(name):
                if (local := self.variable(name)) is not None:
                    return local
                return self.resolved(self.origins.named(self.frame.definition.path, name))
            case ast.Attribute(holder, name):
                return self.read(self.value(holder), name)
            case ast.Subscript(holder, key):
                return self.item(self.value(holder), key)
            case ast.Call():
                return self.call(node)
            case ast.NamedExpr(target, given):
                self.assign(target, value := self.operand(given))
                return value
            case ast.BoolOp() | ast.IfExp():
                return self._chosen(node)
            case ast.UnaryOp(ast.Not()) | ast.Compare():
                self.path = joined(self.fork(node))
            case ast.UnaryOp(_, operand):
                self.ask(Verb.ARITHMETIC, self.value(operand))
            case ast.BinOp(left, operator, right):
                self._note_scaling(node)
                return self.combined(self.value(left), operator, self.value(right))
            case ast.FormattedValue(inner):
                self.ask(Verb.TEXT, self.value(inner))
            case ast.Await(inner):
                return self.value(inner)
            case ast.Starred(inner):
                return self.iterate(self.value(inner))
            case ast.Yield(inner):
                self._give(self.value(inner))
            case ast.YieldFrom(inner):
                members = self.iterate(source := self.value(inner))
                with self.having(loops=(*self.loops, node), live=(*self.live, *drawn_from(source))):
                    self._give(members)
            case ast.Lambda():
                return self.closure(node, node)
            case ast.List() | ast.Tuple() | ast.Set() | ast.Dict():
                return self._display(node)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node)
            case _:
                for part in ast.iter_child_nodes(node):
                    self.value(part if isinstance(part, ast.expr) else None)
        return ()

    def _give(self, value: Value) -> None:
        self.frame.yielded.add(value)
        if self.frame.on_yield:
            self.frame.on_yield(value)

    def operand(self, node: ast.expr | None) -> Value:
        """Its value, for a variable or a parameter. One that is plain is known by its source."""
        value = self.value(node)
        if value and (isinstance(node, CHOOSING) or not all(type(each) is Plain for each in value)):
            return value
        return (Plain.of(_Resolved(self).visit(copied(node or ast.Constant(None)))),)

    def closure(self, node: Any, written: ast.AST, frame: Frame | None = None) -> Value:
        self.closures.append(Closure(node, frame or self.frame, written))
        return (self.closures[-1],)

    def read(self, holder: Value, name: str) -> Value:
        found = [self.origins.attribute(each, name) for each in origins(holder)]
        for attribute in (each for each in found if each.holder and not self.origins.getter(each)):
            self.note(Verb.READ, attribute)
        fields = (each.attributes.get(name, ()) for each in holder if isinstance(each, Box))
        return either(*map(self.resolved, found), *fields)

    def item(self, holder: Value, key: ast.expr) -> Value:
        value = self.value(key)
        self.ask(Verb.SUBSCRIPT, holder)
        if isinstance(key, ast.Slice):
            return holder
        self.look_up(value, holder)
        if re.fullmatch(r"-?\d+", position := ast.unparse(key)):
            self.ask(Verb.POSITION, holder, position)
        match holder, key:
            case (Box(fields=[*fields]),), ast.Constant(int(at)) if at < len(fields):
                return fields[at]
        return self.member_at(holder, (Plain.of(key),) if isinstance(key, ast.Constant) else ())

    def _note_scaling(self, node: ast.BinOp) -> None:
        if isinstance(node.op, ast.Mult | ast.Div | ast.FloorDiv):
            match _Resolved(self).visit(copied(node)):
                case ast.BinOp(ast.BinOp(op=ast.Mult()), ast.Div() | ast.FloorDiv()):
                    self.note(Verb.SCALING, None, "multiplies before it divides")
                case ast.BinOp(ast.BinOp(op=ast.Div() | ast.FloorDiv()), ast.Mult()) | ast.BinOp(
                    _, ast.Mult(), ast.BinOp(op=ast.Div() | ast.FloorDiv())
                ):
                    self.note(Verb.SCALING, None, "divides before it multiplies")

    def combined(self, left: Value, operator: ast.operator, right: Value) -> Value:
        self.ask(Verb.ARITHMETIC, left)
        if (
            isinstance(operator, ast.BitOr)
            and all(getattr(t, "symbol", 0) for t in right)
            and right
        ):
            return (Box(either(left, right)),)  # of classes
        if origins(left) or not isinstance(operator, ast.Mod):  # or it formats a text
            self.ask(Verb.ARITHMETIC, right)
        boxes = [each for each in (*left, *right) if isinstance(each, Box)]
        if not boxes or isinstance(operator, ast.Mod):
            return ()
        members = self.members(either(boxes) if type(operator) is ast.Mult else (*left, *right))
        return (Box(members, is_set=boxes[0].is_hashed),)

    def fork(self, test: ast.expr) -> Fork:
        if (holds := self._by_flag(test)) is not None:
            return (self.path, None) if holds else (None, self.path)
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                return self.fork(operand)[::-1]
            case ast.BoolOp(operator, parts):
                is_or, decided = isinstance(operator, ast.Or), []
                for part in parts:
                    true, false = self.fork(part)
                    decided.append(true if is_or else false)
                    self.path = false if is_or else true
                return (joined(decided), self.path) if is_or else (self.path, joined(decided))
            case ast.Compare(left, [operator], right) if type(operator) in OPPOSITES:
                positive = ast.Compare(left, [OPPOSITES[type(operator)]], right)
                return self.fork(ast.copy_location(positive, test))[::-1]
            case ast.Compare():
                self._compare(test)
            case _:
                self.ask(Verb.TRUTH, value := self.value(test))
                return self._answered(test, is_literal(value))
        return self._answered(test)

    def _by_flag(self, test: ast.expr) -> bool | None:
        """A helper that merges near copies tells them apart by a literal that its callers pass."""
        flags = self.frame.flags
        match test:
            case ast.Name(name) if name in flags:
                return bool(flags[name])
            case ast.Compare(ast.Name(name), [ast.Eq()], [ast.Constant(other)]) if name in flags:
                return flags[name] == other
            case ast.Compare(ast.Name(name), [ast.Is()], [ast.Constant(None)]) if name in flags:
                return flags[name] is None
        return None

    def identical(self, value: Value, written: ast.expr, other: Value) -> None:
        if isinstance(written, ast.Constant) and written.value is None:
            return self.ask(Verb.NONE, value)
        for text in [each.text for each in origins(other)] or [ast.unparse(written)]:
            self.ask(Verb.IDENTITY, value, text)
        return None

    def _answered(self, test: ast.expr, is_flag: bool = False) -> Fork:
        question = _Resolved(self).visit(copied(test))
        self.note(
            Verb.QUESTION, None, text := ast.unparse(question), question=question, written=test
        )
        if not (path := self.path):
            return None, None
        true, false = (
            replace(path, answers=path.answers | {Answer(text, t, is_flag)}) for t in (True, False)
        )
        return true, false

    def _compare(self, node: ast.Compare) -> None:
        sides = [(each, self.value(each)) for each in (node.left, *node.comparators)]
        for operator, pair in zip(node.ops, pairwise(sides), strict=True):
            (_, left), (written, right) = pair
            if isinstance(operator, ast.In | ast.NotIn):
                self.ask(Verb.MEMBERSHIP, right)
                self.look_up(left, right)
            elif isinstance(operator, ast.Is | ast.IsNot):
                self.identical(left, written, right)
            else:
                is_equality = isinstance(operator, ast.Eq | ast.NotEq)
                self.ask(Verb.EQUALITY if is_equality else Verb.ORDER, _parts(left, right))
                for one, other in ((left, right), (right, left)) if is_equality else ():
                    if origins(one) and any(is_literal((each,)) for each in one):
                        self.ask(Verb.STAND_IN, other)

    def _chosen(self, node: ast.BoolOp | ast.IfExp) -> Value:
        values, ends = [], []
        if isinstance(node, ast.IfExp):
            with self.having(statement=node):
                starts = self.fork(node.test)
            for start, arm in zip(starts, (node.body, node.orelse), strict=True):
                self.path = start
                values.append(self.operand(arm) if start else ())
                ends.append(self.path)
        else:
            for part in node.values:
                values.append(self.operand(part))
                if part is not node.values[-1]:
                    self.ask(Verb.TRUTH, values[-1])
                elif isinstance(node.op, ast.Or):
                    self.either_or((), values[-1])
                    self._note_preferences(node.values, values)
                ends.append(self.path)
        self.path = joined(ends)
        return either(*values)

    def _note_preferences(self, parts: list[ast.expr], values: list[Value]) -> None:
        """Of an `or` that gives one of its operands."""
        names = [
            {ast.unparse(_Resolved(self).visit(copied(part))), *(o.exact for o in origins(value))}
            for part, value in zip(parts, values, strict=True)
            if not isinstance(part, ast.Compare | ast.UnaryOp)
        ]
        for earlier, later in combinations(map(sorted, names), 2):
            for pair in product(earlier, later):
                self.note(Verb.PREFERENCE, None, preference(*pair))

    def _display(self, node: ast.List | ast.Tuple | ast.Set | ast.Dict) -> Value:
        if isinstance(node, ast.Dict):
            made = Box(keys=())
            for written, given in zip(node.keys, node.values, strict=True):
                key, value = self.value(written), self.value(given)
                self.ask(Verb.HASH, key)
                made.add(*((value, key) if written else (self.members(value), self.iterate(value))))
            return (made,)
        parts = [*map(self.value, node.elts)]
        if isinstance(node, ast.Set):
            self.ask(Verb.HASH, either(*parts))
        elif not any(isinstance(each, ast.Starred) for each in node.elts):
            return tuple_of(*parts)
        return (Box(either(*parts), is_set=isinstance(node, ast.Set)),)

    def _comprehension(self, node: Comprehension | ast.GeneratorExp) -> Value:
        made, ends = Box(is_set=isinstance(node, ast.SetComp)), []
        made.keys = () if isinstance(node, ast.DictComp) else None
        frame = Frame(self.frame.definition, {*targets(node)}, self.frame)
        with self.having(frame=self.frame, loops=self.loops, live=self.live, repeats=self.repeats):
            for loop in node.generators:
                members = self.iterate(source := self.value(loop.iter))
                self.repeats, self.live = origins(source), (*self.live, *drawn_from(source))
                made.live += drawn_from(source) if isinstance(node, ast.GeneratorExp) else ()
                ends.append(self.path)
                self.frame, self.loops = frame, (*self.loops, loop)
                self.assign(loop.target, members)
                for test in loop.ifs:
                    self.path, skipped = self.fork(test)
                    ends.append(skipped)
            first = self.value(node.key if isinstance(node, ast.DictComp) else node.elt)
            if made.is_hashed:
                self.ask(Verb.HASH, first)
            else:
                self.collected(first)
            made.add(self.value(node.value) if isinstance(node, ast.DictComp) else first, first)
        self.path = joined((*ends, self.path))
        return (made,)


def _parts(*values: Value) -> Value:
    """Two tuples are compared part by part."""
    things = either(*values)
    fields = (field for each in things if isinstance(each, Box) for field in each.fields or ())
    return either(things, *fields)


class _Resolved(ast.NodeTransformer):
    """Puts each variable's origin in its place, so that a question reads alike in both versions."""

    def __init__(self, walk: Recorder) -> None:
        self.walk = walk

    def visit_Name(self, node: ast.Name) -> ast.expr:
        match self.walk.variable(node.id):
            case (Origin(text),):
                return ast.Name(text)
            case (Plain(_, ast.expr() as computed),):
                return computed
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        """Before Python 3.12, not every expression can be written into an f-string."""
        parts = (
            each.value if isinstance(each, ast.FormattedValue) else each for each in node.values
        )
        return ast.Call(ast.Name("text"), [*map(self.visit, parts)], [])

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        return self.visit_Name(node.target)
