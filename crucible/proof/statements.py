"""Lowering, last part: statements, each of which leaves the stack as deep as it found it.

Control flow becomes jumps. Each instruction knows its handler, so `try` needs no instruction of its
own. What `finally`, `with` or `except ... as` does on the way out is written again at every exit.
"""

import ast
import functools
from collections.abc import Callable, Sequence

from crucible.proof.assumptions import Assumption, Kind
from crucible.proof.calls import Calls
from crucible.proof.constants import is_literal
from crucible.proof.limits import Budget, Refused
from crucible.proof.opcodes import Op, Opcode
from crucible.proof.program import Cleanup, Label, LoopLabels
from crucible.proof.values import ANY, BOOL
from crucible.proof.variables import ProofSubject
from ouroboros.syntax.names import bound_anywhere, bound_by
from ouroboros.syntax.trees import walk

LONGEST_UNROLLED = 12
"""A loop over a literal tuple is written out, so that it can match the repeats that it replaced."""
Writer = Callable[[], None]


def lower(subject: ProofSubject, budget: Budget) -> "Statements":
    writer, node = Statements(subject, budget), subject.node
    writer.body([ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body)
    return writer


class Statements(Calls):
    def body(self, statements: Sequence[ast.stmt]) -> None:
        self.block([*statements, ast.Return(None)])

    def block(self, statements: Sequence[ast.stmt]) -> None:
        depth = self.depth
        for statement in statements:
            self._statement(statement)
            self.depth = depth  # it may have ended in a jump

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Pass() | ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None, simple=1):
                pass
            case ast.Expr(value):
                self.value(value)
                self.pop()
            case ast.Assign(targets, value):
                self._assignment(targets, value)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assignment([target], value)
            case ast.AugAssign():
                self._update(node)
            case ast.Delete(targets):
                for each in targets:
                    self._delete(each)
            case ast.If():
                self._if(node)
            case ast.While() | ast.For() | ast.AsyncFor():
                self._loop(node)
            case ast.Return() | ast.Break() | ast.Continue() | ast.Raise():
                self._leave(node)
            case ast.Assert(test, message):
                self._assert(test, message)
            case ast.Try(finalbody=[]):
                self._handlers(node)
            case ast.Try():
                final = functools.partial(self.block, node.finalbody)
                self._finally(functools.partial(self._handlers, node), final)
            case ast.With(items, body) | ast.AsyncWith(items, body):
                self._with(items, body, isinstance(node, ast.AsyncWith))
            case ast.Match():
                self._match(node)
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef() if not getattr(node, "type_params", 0):
                self.values(*node.decorator_list)
                self.closure(node)
                for _ in node.decorator_list:
                    self.perform(Op.CALL, 2, ())
                self.store(node.name)
            case _:
                raise Refused(f"{type(node).__name__} is not modelled")

    def _assignment(self, targets: Sequence[ast.expr], value: ast.expr) -> None:
        self.value(value, getattr(targets[0], "id", ""))
        for target in targets[:-1]:
            self.copy(-1)
            self.assign(target)
        self.assign(targets[-1])

    def _update(self, node: ast.AugAssign) -> None:
        target = node.target
        if isinstance(target, ast.Name):
            self.load(target.id)
        elif isinstance(target, ast.Attribute):
            self.value(target.value)
            self.copy(-1)
            self.perform(Op.GET_ATTRIBUTE, 1, self.attribute(target.attr))
        else:
            self.values(target.value, target.slice)
            self.copy(-2)
            self.copy(-2)
            self.perform(Op.GET_ITEM, 2)
        self.value(node.value)
        self.perform(Op.OPERATOR_IN_PLACE, 2, type(node.op).__name__)
        if isinstance(target, ast.Name):
            self.store(target.id)
        elif isinstance(target, ast.Attribute):
            self.lift(-2)
            self.perform(Op.SET_ATTRIBUTE, 2, self.attribute(target.attr), ())
        else:
            self.lift(-3)
            self.lift(-3)
            self.perform(Op.SET_ITEM, 3, results=())

    def _delete(self, target: ast.expr) -> None:
        match target:
            case ast.Name(name) if self.home_of(name):
                self.load(name)
                self.pop()
                self.unbind(name)
            case ast.Attribute(owner, name):
                self.value(owner)
                self.perform(Op.DELETE_ATTRIBUTE, 1, self.attribute(name), ())
            case ast.Subscript(owner, index):
                self.values(owner, index)
                self.perform(Op.DELETE_ITEM, 2, results=())
            case _:
                raise Refused("this `del` is not modelled")

    def _if(self, node: ast.If) -> None:
        other, end = Label(), Label()
        self.branch(node.test, False, other)
        self.block(node.body)
        self.jump(end)
        self.place(other)
        self.block(node.orelse)
        self.place(end)

    def _loop(self, node: ast.While | ast.For | ast.AsyncFor) -> None:
        depth, outside = self.depth, len(self.region.cleanups)
        again, done, after = Label(), Label(), Label(depth)
        if isinstance(node, ast.For) and (items := _few_literals(node.iter)):
            for item in items:
                again = Label(depth)
                self._assignment([node.target], item)
                with self.within(loop=LoopLabels(again, after, outside)):
                    self.block(node.body)
                self.place(again)
        else:
            if isinstance(node, ast.While):
                self.place(again)
                self.branch(node.test, False, done)
            else:
                self.iterate(node.iter, isinstance(node, ast.AsyncFor))
                self.place(again)
                self.next_item(depth, isinstance(node, ast.AsyncFor), done)
                self.assign(node.target)
            with self.within(loop=LoopLabels(again, after, outside)):
                self.block(node.body)
            self.jump(again)
            self.place(done)
            self.trim(depth)
        self.block(node.orelse)
        self.place(after)
        if isinstance(node, ast.For) and self.subject.is_lenient:
            self._drop_last_item(node)

    def _drop_last_item(self, loop: ast.For) -> None:
        """As a comprehension does, if nothing reads it again."""
        inside = {each for part in (loop.target, *loop.body) for each in ast.walk(part)}
        outside = {
            getattr(each, "id", "") for each in walk(self.scope.function) if each not in inside
        }
        for name in bound_anywhere(loop.target):
            is_own = name in self.scope.slots and name not in self.scope.cells
            if is_own and self.scope.names.bound[name] == 1 and name not in outside:
                self.assumptions.add(Assumption(Kind.LIFETIME, self.subject.holder.qualname))
                self.unbind(name)

    def _leave(self, node: ast.Return | ast.Break | ast.Continue | ast.Raise) -> None:
        loop, handling = self.region.loop, self.region.handling
        match node:
            case ast.Return(value):
                self.value(value)
                self.unwind(0, keep=1)
                if end := self.scope.end:
                    self.trim((end.depth or 0) - 1, keep=1)
                    self.jump(end)
                else:
                    self.emit(Opcode.RETURN)
            case ast.Raise(None) if handling is not None:
                self.copy(handling)
                self.emit(Opcode.THROW)
            case ast.Raise(exception, cause):
                parts = [part for part in (exception, cause) if part]
                self.values(*parts)
                self.perform(Op.RAISE, len(parts))
                self.emit(Opcode.THROW)
            case _ if loop:
                label = loop.after if isinstance(node, ast.Break) else loop.again
                self.unwind(loop.cleanups)
                self.trim(label.depth or 0)
                self.jump(label)
            case _:
                raise Refused("it leaves a loop that is not there")

    def _assert(self, test: ast.expr, message: ast.expr | None) -> None:
        end = Label()
        self.perform(Op.ASSERTIONS_ARE_ON, 0, results=(BOOL,), raises=False)
        self.emit(Opcode.TRUTH)
        self.jump_if(False, end)
        self.branch(test, True, end)
        self.value(message)
        self.perform(Op.FAIL_ASSERTION, 1, message is None)
        self.emit(Opcode.THROW)
        self.place(end)

    def _guarded(self, body: Writer, cleanup: Writer, failure: Label) -> None:
        own = Cleanup(self.depth, self.region, cleanup)
        with self.within(handler=failure, cleanups=(*self.region.cleanups, own)):
            body()
        cleanup()

    def _finally(self, body: Writer, final: Writer) -> None:
        depth = self.depth
        failure, end = Label(depth + 1), Label()
        self._guarded(body, final, failure)
        self.jump(end)
        self.place(failure)
        with self.within(handling=depth):
            final()
        self.emit(Opcode.THROW)
        self.place(end)

    def _handlers(self, node: ast.Try) -> None:
        depth = self.depth
        failure, end = Label(depth + 1), Label()
        with self.within(handler=failure):
            self.block(node.body)
        self.block(node.orelse)
        self.jump(end)
        self.place(failure)
        for handler in node.handlers:
            other = Label(depth + 1)
            with self.within(handling=depth):
                if handler.type:
                    self.copy(depth)
                    self.value(handler.type)
                    self.perform(Op.CATCHES, 2, results=(BOOL,))
                    self.emit(Opcode.TRUTH)
                    self.jump_if(False, other)
                body = functools.partial(self.block, handler.body)
                if handler.name:
                    self.copy(depth)
                    self.store(handler.name)
                    self._finally(body, functools.partial(self.unbind, handler.name))
                else:
                    body()
            self.pop()
            self.jump(end)
            self.place(other)
        self.emit(Opcode.THROW)
        self.place(end)

    def _with(self, items: Sequence[ast.withitem], body: list[ast.stmt], is_async: bool) -> None:
        if not items:
            self.block(body)
            return
        depth, target = self.depth, items[0].optional_vars
        failure, end, suppressed = Label(depth + 2), Label(), Label()

        def inside() -> None:
            self._with(items[1:], body, is_async)

        def leave() -> None:
            self.lift(depth)
            self.perform(Op.EXIT, 1, is_async, ())

        self.value(items[0].context_expr)
        self.perform(Op.ENTER, 1, is_async, (ANY, ANY))
        with self.within(handler=failure):
            self.assign(target) if target else self.pop()
        self._guarded(inside, leave, failure)
        self.jump(end)
        self.place(failure)
        with self.within(handling=depth + 1):
            self.copy(depth)
            self.perform(Op.EXIT_WITH_EXCEPTION, 1, is_async, (BOOL,))
            self.emit(Opcode.TRUTH)
        self.jump_if(True, suppressed)
        self.emit(Opcode.THROW)
        self.place(suppressed)
        self.trim(depth)
        self.place(end)

    def _match(self, node: ast.Match) -> None:
        """A pattern is one event, so both versions must spell it alike."""
        depth, end = self.depth, Label(self.depth)
        self.value(node.subject)
        for case in node.cases:
            inside = [*ast.walk(case.pattern)]
            used = {each.id for each in inside if isinstance(each, ast.Name)}
            if not all(map(self.is_global, used)) or used & self.outline.extra_names:
                raise Refused("a pattern uses a variable")
            bound = [name for each in inside if (name := bound_by(each))]
            failed = Label()
            # The interpreter lets go of the subject in the last case.
            self.lift(depth) if case is node.cases[-1] else self.copy(depth)
            kept = self.depth - 1
            detail = ast.dump(case.pattern), self.scope.owner
            self.perform(Op.MATCH, 1, detail, (*(ANY for _ in bound), BOOL))
            self.emit(Opcode.TRUTH)
            self.jump_if(False, failed)
            other = Label(kept)
            for name in bound:
                self.store(name)
            if case.guard:
                self.branch(case.guard, False, other)
            self.trim(depth)
            self.block(case.body)
            self.jump(end)
            self.place(failed)
            self.trim(kept)
            self.place(other)
        self.place(end)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for index, alias in enumerate(node.names):
            self.perform(Op.IMPORT, 0, (ast.dump(node), index, self.scope.owner))
            self.store(bound_by(alias) or "")


def _few_literals(node: ast.expr) -> list[ast.expr]:
    few = isinstance(node, ast.Tuple | ast.List) and len(node.elts) <= LONGEST_UNROLLED
    items: list[ast.expr] = getattr(node, "elts", []) if few else []
    return items if all(map(is_literal, items)) else []
