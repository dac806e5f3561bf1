"""Walking a function's statements, along every branch and through one round of each loop."""

import ast
from collections.abc import Iterable
from dataclasses import replace

from crucible.change.handlers import name_of
from crucible.flow.calls import Calls
from crucible.flow.steps import Path, Step, Verb, joined
from crucible.flow.values import Box, Origin, Source, Value, either, origins
from ouroboros.syntax.names import bound_anywhere, parameters
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.trees import error_types

Loop = ast.For | ast.AsyncFor | ast.While


class Walker(Calls):
    def walk(self) -> list[Step]:
        """The function, and then each closure that it hands out without calling it."""
        function = self.frame.definition
        given = self._parameters(function.node)
        if function.function.classes and "staticmethod" not in function.decorators and given:
            given[next(iter(given))] = (self.origins.receiver(function),)
        self.enter(function.node, self._frame(function, function.node), given)
        variables = self.path.variables if self.path else {}
        for closure in (each for each in self.closures if not each.was_called):
            self.path = Path(variables)
            frame = self._frame(closure.frame.definition, closure.node, closure.frame)
            named = enumerate(closure.node.args.args, 1)
            given = {each.arg: (Origin(f"argument {at} of a closure"),) for at, each in named}
            self.enter(closure.node, frame, given)
        return self.steps

    def global_value(self, name: Origin) -> Value:
        """A constant that only one version has stands for its value."""
        symbol = name.symbol
        if not (symbol and symbol.path and name.text in self.new_names):
            return (name,)
        written = self.origins.code.outline(symbol.path).values.get(symbol.qualname)
        if written is None or written in self.stack:
            return (name,)
        frame = replace(self.frame, locals=set(), outer=None)
        frame.definition = replace(frame.definition, path=symbol.path)
        with self.having(frame=frame, stack=(*self.stack, written)):
            return self.value(written)

    def block(self, statements: Iterable[ast.stmt]) -> None:
        for node in statements:
            if self.path:
                self.statement = node
                self._statement(node)

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self.bind(name, value)
            case ast.Attribute(written, name):
                for each in origins(self.value(written)):
                    self.note(Verb.STORE, self.origins.attribute(each, name), "", {"value": value})
            case ast.Subscript(written, key):
                holder, index = self.value(written), self.value(key)
                if isinstance(key, ast.Slice):
                    value = self.iterate(value)
                else:
                    self.look_up(index, holder)
                self.change(holder, value, index)
            case ast.Tuple(parts) | ast.List(parts):
                self._unpack(parts, value)

    def _unpack(self, parts: list[ast.expr], value: Value) -> None:
        is_fixed = not any(isinstance(each, ast.Starred) for each in parts)
        self.ask(Verb.UNPACKING, value, str(len(parts)) if is_fixed else "several")
        tuples = [each for each in value if isinstance(each, Box)]
        tuples = [each for each in tuples if is_fixed and len(each.fields or ()) == len(parts)]
        others = self.members((*(each for each in value if each not in tuples),))
        for at, part in enumerate(parts):
            if isinstance(part, ast.Starred):
                self.assign(part.value, (Box(others),))
            else:
                self.assign(
                    part, either(others, *(each.fields[at] for each in tuples if each.fields))
                )

    def _parameters(self, node: FunctionNode) -> dict[str, Value]:
        found: dict[str, Value] = {}
        for each in parameters(node):
            name, path = self.origins.word(each.arg), self.frame.definition.path
            if each in (node.args.vararg, node.args.kwarg):
                member = self.origins.hinted(f"{name}[*]", Source.CALLER, path, each.annotation)
                found[each.arg] = (Box((member,), is_hashed=each is node.args.kwarg),)
            else:
                found[each.arg] = (self.origins.hinted(name, Source.CALLER, path, each.annotation),)
        return found

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets, written):
                value = self.value(written)
                for target in targets:
                    self.assign(target, value)
            case ast.AnnAssign(target, _, written) if written:
                self.assign(target, self.value(written))
            case ast.AugAssign(target, operator, written):
                before = self.value(target)
                after = self.combined(before, operator, self.value(written))
                self.assign(target, after)
            case ast.Delete(targets):
                for target in targets:
                    self.assign(target, ())
            case ast.Expr(written):
                self.value(written)
            case ast.Return(written):
                self.frame.result = either(self.value(written), self.frame.result)
                self.returns.append(self.path)
                self.path = None
            case ast.Raise(error):
                self._raise(error)
            case ast.Assert(test):
                self.path, _ = self.fork(test)
            case ast.If(test, body, orelse):
                self._branches(zip(self.fork(test), (body, orelse), strict=True))
            case ast.Match(subject, cases):
                self._match(self.value(subject), cases)
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node)
            case ast.Break() | ast.Continue():
                self.jumps.append(self.path)
                self.path = None
            case ast.With() | ast.AsyncWith():
                self._with(node)
            case ast.Try() | ast.TryStar():
                self._try(node)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                self.bind(name, self.closure(node))
            case ast.Import() | ast.ImportFrom():
                for name in bound_anywhere(node):
                    self.bind(name, (self.origins.named(self.frame.definition.path, name),))

    def _raise(self, error: ast.expr | None) -> None:
        """Making the error is no step: the coverage check sees to it that it is compared."""
        if isinstance(error, ast.Call):
            for each in error.args:
                self.value(each)
        self.note(Verb.RAISE, None, name_of(getattr(error, "func", error)) if error else "")
        self.path = None

    def _branches(self, arms: Iterable[tuple[Path | None, list[ast.stmt]]]) -> None:
        ends = []
        for start, body in arms:
            self.path = start
            self.block(body)
            ends.append(self.path)
        self.path = joined(ends)

    def _match(self, subject: Value, cases: list[ast.match_case]) -> None:
        start, arms = self.path, []
        for case in cases:
            self.path = start
            for pattern in ast.walk(case.pattern):
                if isinstance(pattern, ast.MatchClass):
                    self.ask(Verb.CLASS, subject, name_of(pattern.cls))
                elif isinstance(pattern, ast.MatchValue):
                    self.ask(Verb.EQUALITY, subject)
                elif isinstance(pattern, ast.MatchSingleton):
                    self.identical(subject, ast.Constant(pattern.value), ())
                elif isinstance(pattern, ast.MatchSequence | ast.MatchMapping):
                    self.ask(Verb.CLASS, subject, type(pattern).__name__.removeprefix("Match"))
            arms.append((self.fork(case.guard)[0] if case.guard else self.path, case.body))
        self._branches([*arms, (start, [])])

    def _loop(self, node: Loop) -> None:
        members = () if isinstance(node, ast.While) else self.iterate(self.value(node.iter))

        def one_round() -> None:
            skipped = self.path
            with self.having(jumps=[], loops=(*self.loops, node)):
                if isinstance(node, ast.While):
                    self.path, skipped = self.fork(node.test)
                else:
                    self.assign(node.target, members)
                self.block(node.body)
                self.path = joined((skipped, *self.jumps, self.path))

        if (start := self.path) and not self.is_rehearsal:
            with self.having(is_rehearsal=True, returns=[]):
                one_round()
            self.path = replace(start, variables=(self.path or start).variables)
        one_round()
        self._branches([(self.path, node.orelse), (self.path, [])])

    def _with(self, node: ast.With | ast.AsyncWith) -> None:
        for item in node.items:
            value = self.value(item.context_expr)
            if item.optional_vars:
                self.assign(item.optional_vars, value)
        start = self.path
        with self.having(handled=self.handled | {*map(name_of, error_types(node))}):
            self.block(node.body)
        self.path = joined((self.path, start if error_types(node) else None))

    def _try(self, node: ast.Try | ast.TryStar) -> None:
        start, first = self.path, len(self.steps)
        with self.having(handled=self.handled | {*map(name_of, error_types(node))}):
            self.block(node.body)
        failed = joined((start, self.path))
        if failed:
            passed = (1 << len(self.steps)) - (1 << first)
            failed = replace(failed, earlier=failed.earlier | passed)
        self._branches([(self.path, node.orelse), *((failed, each.body) for each in node.handlers)])
        goes_on = self.path is not None
        self.path = self.path or failed
        self.block(node.finalbody)
        self.path = self.path if goes_on else None
