"""Walking a function's statements, along every branch and through one round of each loop."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import replace

from crucible.change.handlers import name_of
from crucible.flow.calls import Calls
from crucible.flow.library import error_names
from crucible.flow.steps import Path, Step, Verb, joined
from crucible.flow.values import Box, Origin, Source, Value, drawn_from, either, leaves, origins
from ouroboros.syntax.names import bound_anywhere, mentions, parameters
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
        self.enter(function.node, function, given)
        variables = self.path.variables if self.path else {}
        for closure in self.closures:  # which grows
            if not any(
                each.was_called for each in self.closures if each.written is closure.written
            ):
                closure.was_called = True
                self.path, node = Path(variables), closure.node
                self.enter(node, closure.frame.definition, _of_a_closure(node), closure.frame)
        return self.steps

    def block(self, statements: Sequence[ast.stmt]) -> None:
        is_left = bool(statements) and isinstance(statements[-1], ast.Break | ast.Return)
        with self.having(repeats=[] if is_left else self.repeats):
            for node in statements:
                if self.path:
                    self.statement = node
                    self._statement(node)

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self.bind(name, value)
            case ast.Attribute(written, name):
                holder = self.value(written)
                for own in (each.attributes for each in holder if isinstance(each, Box)):
                    own[name] = either(own.get(name, ()), value)
                for each in origins(holder):
                    self.note(Verb.STORE, self.origins.attribute(each, name), "", {"value": value})
                    self.note(Verb.REPLACING, self.origins.attribute(each, name))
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
                found[each.arg] = (Box((member,), keys=() if each is node.args.kwarg else None),)
            else:
                found[each.arg] = (self.origins.hinted(name, Source.CALLER, path, each.annotation),)
        return found

    def _statement(self, node: ast.stmt) -> None:
        if _is_an_update(node):
            self.note(Verb.UPDATE, None, ast.unparse(node))
        match node:
            case ast.Assign(targets, written):
                value = self.operand(written)
                for target in targets:
                    self.assign(target, value)
            case ast.AnnAssign(target, _, written) if written:
                self.assign(target, self.operand(written))
            case ast.AugAssign(target, operator, written):
                before = self.value(target)
                if origins(added := self.value(written)) and type(operator) in (ast.Add, ast.BitOr):
                    self.ask(Verb.IN_PLACE, before)
                after = self.combined(before, operator, added)
                self.assign(target, after)
            case ast.Delete(targets):
                for target in targets:
                    self.assign(target, ())
            case ast.Expr(written):
                self.value(written)
            case ast.Return(written):
                self.frame.result = either(self.operand(written), self.frame.result)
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
                (self.breaks if type(node) is ast.Break else self.continues).append(self.path)
                self.path = None
            case ast.With() | ast.AsyncWith():
                self._with(node)
            case ast.Try() | ast.TryStar():
                self._try(node)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                self.bind(name, self.closure(node, node))
            case ast.Import() | ast.ImportFrom():
                for name in bound_anywhere(node):
                    self.bind(name, (self.origins.named(self.frame.definition.path, name),))

    def _raise(self, error: ast.expr | None) -> None:
        """Making the error is no step: the coverage check sees to it that it is compared."""
        if isinstance(error, ast.Call):
            for each in (*error.args, *(keyword.value for keyword in error.keywords)):
                self.value(each)
        self.note(
            Verb.RAISE,
            None,
            f"`{name_of(error.func)}`" if isinstance(error, ast.Call) else "an error",
        )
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
                if isinstance(pattern, ast.MatchAs | ast.MatchStar) and pattern.name:
                    is_whole = pattern is case.pattern
                    self.bind(pattern.name, subject if is_whole else self.members(subject))
                elif isinstance(pattern, ast.MatchClass):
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
        source = () if isinstance(node, ast.While) else self.value(node.iter)
        members = self.iterate(source) if source else ()

        def one_round() -> list[Path | None]:
            skipped = self.path
            loops, live = (*self.loops, node), (*self.live, *drawn_from(source))
            with self.having(
                breaks=[], continues=[], loops=loops, live=live, repeats=origins(source)
            ):
                if isinstance(node, ast.While):
                    self.path, skipped = self.fork(node.test)
                else:
                    self.assign(node.target, members)
                self.block(node.body)
                self.path = joined((skipped, *self.continues, self.path))
                return self.breaks

        if (start := self.path) and not self.is_rehearsal:
            with self.having(is_rehearsal=True, returns=[]):
                one_round()
            self.path = replace(start, variables=(self.path or start).variables)
        breaks = one_round()
        self.block(node.orelse)
        self.path = joined((self.path, *breaks))

    def _with(self, node: ast.With | ast.AsyncWith, first: int = 0) -> None:
        """If it calls a helper that is a generator, the block runs where that yields."""
        if first == len(node.items):
            start = self.path
            with self.having(handled=self.handled | self._caught(node)):
                self.block(node.body)
            self.path = joined((self.path, start if error_types(node) else None))
            return
        item, is_done = node.items[first], False
        here = {name: getattr(self, name) for name in ("frame", "stack", "returns", "inside")}

        def block(value: Value) -> None:
            nonlocal is_done
            is_done = True
            with self.having(**here, block_of_with=None):
                if item.optional_vars:
                    self.assign(item.optional_vars, value)
                self._with(node, first + 1)

        with self.having(block_of_with=block):
            value = self.value(item.context_expr)
        if not is_done:
            block(value)

    def _caught(self, node: ast.Try | ast.TryStar | ast.With | ast.AsyncWith) -> set[str]:
        with self.having(is_rehearsal=True):
            return error_names(leaves(either(*map(self.value, error_types(node)))))

    def _try(self, node: ast.Try | ast.TryStar) -> None:
        start, first = self.path, len(self.steps)
        with self.having(handled=self.handled | self._caught(node)):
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


def _is_an_update(node: ast.stmt) -> bool:
    match node:
        case ast.Assign([ast.Name(name)], value):
            return name in mentions(value)
    return isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name)


def _of_a_closure(node: FunctionNode | ast.Lambda) -> dict[str, Value]:
    """By position, as the other version may have other names for them."""
    given, found = node.args, dict[str, Value]()
    for number, each in enumerate((*given.posonlyargs, *given.args), 1):
        found[each.arg] = (Origin(f"argument {number}"),)
    found |= {each.arg: (Origin(each.arg),) for each in given.kwonlyargs}
    for stars, rest in (("*args", given.vararg), ("**kwargs", given.kwarg)):
        found |= {rest.arg: (Box((Origin(stars),)),)} if rest else {}
    return found
