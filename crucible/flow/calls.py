"""Walking a call: into a closure or a helper, or as a step that leaves the function."""

import ast
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from crucible.change.code import Definition
from crucible.change.tracing import PLAIN_METHODS
from crucible.flow import library
from crucible.flow.arguments import ANY_OTHERS, Arguments
from crucible.flow.expressions import Expressions
from crucible.flow.origins import SUPER, Origins
from crucible.flow.steps import Verb, joined
from crucible.flow.values import Box, Closure, Frame, Origin, Plain, Source, Value, either, origins
from ouroboros.syntax.names import Scope, last_name, parameters
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.source import FunctionNode

PLAIN_DECORATORS = {"staticmethod", "classmethod"}


class Differences(NamedTuple):
    """What a walk must look through, so that both versions give the same steps."""

    entered: Collection[str]
    """The functions that it walks into."""
    new_names: Collection[str]
    """The definitions that the other version lacks, and the constants that have another value."""
    changed: Collection[Definition]


class Calls(Expressions):
    def __init__(self, known: Origins, function: Definition, differences: Differences) -> None:
        super().__init__(known, function)
        self.differences = differences
        self.stack: tuple[ast.AST, ...] = ()
        self.block_of_with: Callable[[Value], None] | None = None
        """For the helper that a `with` is about to call, to run where it yields."""

    @abstractmethod
    def block(self, statements: Sequence[ast.stmt]) -> None: ...

    def call(self, node: ast.Call) -> Value:
        function = node.func
        if last_name(function) == "partial" and node.args:
            return self._partial(node)
        if last_name(function) == "__getitem__" and len(node.args) == 1:
            return self.item(self.value(getattr(function, "value", None)), node.args[0])
        if isinstance(function, ast.Attribute):
            holder = self.value(function.value)
            return self._method(holder, function.attr, self._arguments(node))
        callee, arguments = self.value(function), self._arguments(node)
        match origins(callee), arguments.given:
            case [Origin("super")], _:
                return (Origin(SUPER, kind=self.origins.receiver(self.frame.definition).kind),)
            case [Origin("hasattr")], [holder, [Plain(_, ast.Constant(str(name)))]]:
                self.ask(Verb.ABILITY, holder, name)
                return ()
            case [Origin("getattr")], [holder, named, *default]:
                names = self._texts(named)
                for name in names if default else ():
                    self.ask(Verb.ABILITY, holder, name)
                found = either(*(self.read(holder, name) for name in names or ["*"]))
                return self.either_or(found, either(*default))
        return self.apply(callee, arguments)

    def _partial(self, node: ast.Call) -> Value:
        """A closure, whose arguments are worked out here and kept in a frame of its own."""
        frame = Frame(self.frame.definition, set(), self.frame)

        def kept(argument: ast.expr) -> ast.expr:
            if isinstance(argument, ast.Starred):
                return argument
            value, name = self.operand(argument), f"<{len(frame.locals)}>"
            frame.locals.add(name)
            with self.having(frame=frame):
                self.bind(name, value)
            return ast.Name(name, ast.Load())

        given = [*map(kept, node.args[1:]), ast.Starred(ast.Tuple([]))]
        named = [ast.keyword(each.arg, kept(each.value)) for each in node.keywords]
        nothing = ast.arguments([], [], None, [], [], None, [])
        return self.closure(ast.Lambda(nothing, ast.Call(node.args[0], given, named)), node, frame)

    def apply(self, callee: Value, arguments: Arguments) -> Value:
        start, results, ends = self.path, [], []
        for thing in callee:
            self.path = start
            if isinstance(thing, Closure):
                thing.was_called = True
                given = arguments.received_by(thing.node)
                results.append(self.enter(thing.node, thing.frame.definition, given, thing.frame))
            elif isinstance(thing, Origin):
                results.append(self._leave(thing, arguments))
            ends.append(self.path)
        self.path = joined(ends) if ends else start
        return either(*results)

    def enter(
        self,
        node: FunctionNode | ast.Lambda,
        definition: Definition,
        arguments: Mapping[str, Value],
        outer: Frame | None = None,
    ) -> Value:
        """A recursion is followed once."""
        if node in self.stack:
            return ()
        scope = Scope(node)
        frame = Frame(definition, {*scope.locals}, outer)
        frame.flags = _flags(node, scope, arguments)
        if scope.yields:
            is_walked = not self.stack
            frame.on_yield = self.block_of_with or (self._yield if is_walked else None)
        inner = {"frame": frame, "stack": (*self.stack, node), "statement": node}
        with self.having(**inner, returns=[], block_of_with=None):
            for name in (each.arg for each in parameters(node)):
                self.bind(name, arguments.get(name, ()))
            if isinstance(node, ast.Lambda):
                frame.result = self.operand(node.body)
            else:
                self.block(node.body)
            self.path = joined((*self.returns, self.path))
        return (frame.yielded,) if scope.yields else frame.result

    def resolved(self, name: Origin) -> Value:
        """What only one version has stands for its value, as does a name for other names."""
        symbol, is_new = name.symbol, name.name in self.differences.new_names
        if name.holder and (getter := self.origins.getter(name)):
            if name.name in self.differences.entered:
                return self._inlined(name.name, [getter], Arguments([(name.holder,)]))
            self.note(Verb.PROPERTY, name, name.name)
        if not (symbol and symbol.path):
            return (name,)
        code = self.origins.code
        function = code.definitions(symbol.path).get(symbol.qualname)
        if function and is_new and name.name in self.differences.entered:
            return self.closure(function.node, function.node, Frame(function, set()))
        written = code.outline(symbol.path).values.get(symbol.qualname)
        if written is None or written in self.stack or not (is_new or _is_alias(written)):
            return (name,)
        there = Definition(symbol.path, "", self.frame.definition.function)
        with self.having(frame=Frame(there, set()), stack=(*self.stack, written)):
            return self.operand(written)

    def _texts(self, value: Value) -> list[str]:
        """The literal that it is, or those of the table that it comes from."""
        tables = self.origins.code.outline(self.frame.definition.path).values
        match value:
            case [Plain(_, ast.Constant(str(text)))]:
                return [text]
            case [Plain(_, ast.Subscript(ast.Name(name)))] if name in tables:
                entries = getattr(tables[name], "values", ())
                held = [each.value if type(each) is ast.Constant else None for each in entries]
                return [*dict.fromkeys(map(str, held))] if None not in held else []
        return []

    def _yield(self, value: Value) -> None:
        self.note(Verb.YIELD, None, "", {"value": value})

    def _arguments(self, node: ast.Call) -> Arguments:
        given, named = [], dict[str, Value]()
        parts: list[ast.expr | ast.keyword] = [*node.args, *node.keywords]
        with self.having(block_of_with=None):
            for each in parts:
                if isinstance(each, ast.keyword) and each.arg:
                    named[each.arg] = self.operand(each.value)
                elif isinstance(each, ast.keyword | ast.Starred):
                    self.ask(Verb.ITERATION, value := self.value(each.value))
                    named[ANY_OTHERS] = either(named.get(ANY_OTHERS, ()), self.members(value))
                else:
                    given.append(self.operand(each))
        return Arguments(given, named)

    def _back(self, callee: Value, given: list[Value]) -> Value:
        return self.apply(callee, Arguments(given))

    def _method(self, holder: Value, name: str, arguments: Arguments) -> Value:
        methods = (self.origins.attribute(each, name) for each in origins(holder))
        own = [
            m for m in methods if name not in PLAIN_METHODS or m.symbol or self.origins.callees(m)
        ]
        made = [each for each in holder if isinstance(each, Box) and each.kind]
        others = [each for each in holder if each not in (*made, *(m.holder for m in own))]
        result = self.apply(either(*map(self._callable, own)), arguments)
        result = either(result, *(self._own_method(each, name, arguments) for each in made))
        is_a_module = any(each.symbol for each in own)
        if (own or made) and (is_a_module or all(isinstance(each, Plain) for each in others)):
            return result
        found = library.method(self, self._back, (*others,), name, *arguments)
        return either(result, library.with_sources(found, name, [holder]))

    def _callable(self, attribute: Origin) -> Value:
        return self.resolved(attribute) if attribute.symbol else (attribute,)

    def _leave(self, function: Origin, arguments: Arguments) -> Value:
        name, holder = function.name, function.holder
        if function.source is Source.LIBRARY and function.symbol:
            if "." in function.text or function.text == "open":
                self.note(Verb.LIBRARY_CALL, None, function.text, arguments.by_parameter(None))
            starred = [arguments.named[ANY_OTHERS]] if ANY_OTHERS in arguments.named else []
            given = [*arguments.given, *starred]
            made = library.function(self, self._back, function.text, given, arguments.named)
            return library.with_sources(made, function.text, given)
        if self.origins.callees(function) or self.origins.constructed(function):
            return self._of_the_project(function, arguments)
        if function.text == "collections.namedtuple(...)":
            return (Box(either(*arguments.given, *arguments.named.values())),)
        if function.symbol:  # a variable of a module, such as a pattern's method
            self.note(Verb.CALL, function, name, arguments.by_parameter(None))
            return (Origin(f"{name}(...)"),)
        if holder and not function.is_member and not holder.kind:  # a method of an unknown class
            self.note(Verb.METHOD, holder, name)
            self.note(Verb.LIBRARY_CALL, holder, name, arguments.by_parameter(None))
            return (Origin(f"{name}(...)", Source.LIBRARY),)
        self.note(Verb.CALLBACK, function, function.text, arguments.by_parameter(None))
        return (self.origins.answer(function),)

    def _of_the_project(self, function: Origin, arguments: Arguments) -> Value:
        callees, kind = self.origins.callees(function), self.origins.constructed(function)
        name, callee = function.text if kind else function.name, next(iter(callees), None)
        if kind and self.origins.code.is_error(kind):
            return ()
        if kind and name in self.differences.new_names:
            return self._made(kind, arguments)
        receiver = self.origins.receiver_in(function, callee) if callee else None
        if receiver is not None:
            arguments = Arguments([receiver, *arguments.given], arguments.named)
        if not kind and name in self.differences.entered and all(map(self._is_plain, callees)):
            return self._inlined(name, callees, arguments)
        self.note(Verb.CALL, function, name, arguments.by_parameter(callee), callees)
        return (self.origins.result(name, callees, kind),)

    def _made(self, kind: Symbol, arguments: Arguments) -> Value:
        """An object of a class that only one version has dissolves, as its methods do."""
        names = self.origins.code.outline(kind.path).fields(kind.qualname)
        given = dict(zip(names, arguments.given, strict=False)) | {**arguments.named}
        fields = [given.get(name, ()) for name in names]
        made = Box(either(*fields), fields, kind=kind, attributes=given)
        self._own_method(made, "__init__", arguments)
        return (made,)

    def _own_method(self, made: Box, name: str, arguments: Arguments) -> Value:
        function = self.origins.attribute(Origin("self", kind=made.kind), name)
        given = Arguments([(made,), *arguments.given], arguments.named)
        callees = self.origins.callees(function)
        return self._inlined(name, callees, given) if callees else ()

    def _is_plain(self, callee: Definition) -> bool:
        """Whether its body is all that a call runs, or its decorators are judged elsewhere."""
        return callee in self.differences.changed or {*callee.decorators} <= PLAIN_DECORATORS

    def _inlined(self, name: str, callees: Iterable[Definition], arguments: Arguments) -> Value:
        start, results, ends = self.path, [], []
        for callee in callees:
            self.path, is_marked = start, callee in self.differences.changed
            with self.having(inside=self.inside or ("" if is_marked else name)):
                results.append(self.enter(callee.node, callee, arguments.received_by(callee.node)))
            ends.append(self.path)
        self.path = joined(ends)
        return either(*results)


def _flags(node: ast.AST, scope: Scope, arguments: Mapping[str, Value]) -> dict[str, object]:
    found = {}
    for name, value in arguments.items():
        match value:
            case [Plain(_, ast.Constant(literal))] if scope.bound[name] == 1:
                found[name] = literal
    is_shared = found and any(isinstance(each, ast.Nonlocal) for each in ast.walk(node))
    return {} if is_shared else dict(found)


def _is_alias(written: ast.expr) -> bool:
    return all(isinstance(each, ast.Name) for each in getattr(written, "elts", None) or [written])
