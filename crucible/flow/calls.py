"""Walking a call: into a closure or a helper, or as a step that leaves the function."""

import ast
from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from crucible.change.code import Definition
from crucible.change.tracing import PLAIN_METHODS
from crucible.flow import library
from crucible.flow.expressions import Expressions
from crucible.flow.origins import Origins
from crucible.flow.steps import Verb, joined
from crucible.flow.values import Closure, Frame, Origin, Source, Value, either, origins, tuple_of
from crucible.inputs.subjects import Subject
from ouroboros.syntax.names import Scope, last_name, parameters
from ouroboros.syntax.source import FunctionNode

DEEPEST = 6
PLAIN_DECORATORS = {"staticmethod", "classmethod"}
ANY_OTHERS = "*"
"""Stands for the parameter of what is passed with a star."""


class Arguments(NamedTuple):
    given: Sequence[Value] = ()
    named: Mapping[str, Value] = {}

    def without_literals(self) -> "Arguments":
        """A literal is a plain value everywhere but in the operands of a step."""
        named = {name: _computed(value) for name, value in self.named.items()}
        return Arguments([*map(_computed, self.given)], named)


class Calls(Expressions):
    def __init__(
        self,
        known: Origins,
        function: Definition,
        entered: Collection[str],
        new_names: Collection[str],
        changed: Collection[Definition],
    ) -> None:
        """It walks into the functions that are `entered`, and into all closures.

        `new_names` are the constants and classes that the other version does not have like this.
        """
        super().__init__(known, function)
        self.entered, self.new_names, self.changed = entered, new_names, changed
        self.closures = []
        self.stack: tuple[ast.AST, ...] = ()

    @abstractmethod
    def block(self, statements: Iterable[ast.stmt]) -> None: ...

    def call(self, node: ast.Call) -> Value:
        function = node.func
        if last_name(function) == "partial" and node.args:
            rest = ast.Starred(ast.Name("rest"))
            body = ast.Call(node.args[0], [*node.args[1:], rest], node.keywords)
            return self.closure(
                ast.Lambda(ast.arguments([], [], ast.arg("rest"), [], [], None, []), body)
            )
        if isinstance(function, ast.Attribute):
            holder = self.value(function.value)
            return self._method(holder, function.attr, self._arguments(node))
        callee, arguments = self.value(function), self._arguments(node)
        match origins(callee), node.args:
            case [Origin("super")], _:
                return (Origin("super()", kind=self.origins.receiver(self.frame.definition).kind),)
            case [Origin("hasattr" | "getattr" as tool)], [_, ast.Constant(str(name)), *default]:
                holder, _, *fallback = arguments.without_literals().given
                if default or tool == "hasattr":
                    self.ask(Verb.ABILITY, holder, name)
                found = self.read(holder, name) if tool == "getattr" else ()
                return either(found, *fallback)
        return self.apply(callee, arguments)

    def apply(self, callee: Value, arguments: Arguments) -> Value:
        start, results, ends = self.path, [], []
        for thing in callee:
            self.path = start
            if isinstance(thing, Closure):
                thing.was_called = True
                frame = self._frame(thing.frame.definition, thing.node, thing.frame)
                operands = _bound(thing.node, arguments.without_literals())
                results.append(self.enter(thing.node, frame, operands))
            elif isinstance(thing, Origin):
                results.append(self._leave(thing, arguments))
            ends.append(self.path)
        self.path = joined(ends) if ends else start
        return either(*results)

    def enter(
        self, node: FunctionNode | ast.Lambda, frame: Frame, arguments: Mapping[str, Value]
    ) -> Value:
        if node in self.stack or len(self.stack) > DEEPEST:
            return ()
        with self.having(frame=frame, stack=(*self.stack, node), returns=[], statement=node):
            for name in (each.arg for each in parameters(node)):
                self.bind(name, arguments.get(name, ()))
            if isinstance(node, ast.Lambda):
                frame.result = self.value(node.body)
            else:
                self.block(node.body)
            self.path = joined((*self.returns, self.path))
        return (frame.yielded,) if Scope(node).yields else frame.result

    def _frame(
        self, definition: Definition, node: FunctionNode | ast.Lambda, outer: Frame | None = None
    ) -> Frame:
        return Frame(definition, {*Scope(node).locals}, outer)

    def _arguments(self, node: ast.Call) -> Arguments:
        given, named = [], dict[str, Value]()
        parts: list[ast.expr | ast.keyword] = [*node.args, *node.keywords]
        for each in parts:
            if isinstance(each, ast.keyword) and each.arg:
                named[each.arg] = self._operand(each.value)
            elif isinstance(each, ast.keyword | ast.Starred):
                members = self.iterate(self.value(each.value))
                named[ANY_OTHERS] = either(named.get(ANY_OTHERS, ()), members)
            else:
                given.append(self._operand(each))
        return Arguments(given, named)

    def _operand(self, node: ast.expr) -> Value:
        if isinstance(node, ast.Constant):
            return (Origin(repr(node.value), Source.LITERAL),)
        return self.value(node)

    def _back(self, callee: Value, given: list[Value]) -> Value:
        return self.apply(callee, Arguments(given))

    def _method(self, holder: Value, name: str, arguments: Arguments) -> Value:
        methods = [self.origins.attribute(each, name) for each in origins(holder)]
        is_plain = name in PLAIN_METHODS
        own = [m for m in methods if not is_plain or m.symbol or self.origins.callees(m)]
        if len(own) == len(holder) > 0:
            return self.apply((*own,), arguments)
        others = (*(each for each in holder if each not in [m.holder for m in own]),)
        found = library.method(self, self._back, others, name, arguments.without_literals().given)
        return either(found, self.apply((*own,), arguments))

    def _leave(self, function: Origin, arguments: Arguments) -> Value:
        callees, kind = self.origins.callees(function), self.origins.constructed(function)
        holder = function.holder
        if function.source is Source.LIBRARY and function.symbol:
            if "." in function.text or function.text == "open":
                self.note(Verb.LIBRARY_CALL, None, function.text, _bound(None, arguments))
            return library.function(self, self._back, function.text, *arguments.without_literals())
        if callees or kind:
            return self._of_the_project(function, callees, arguments)
        if function.symbol:  # a variable of a module, such as a pattern's method
            self.note(Verb.CALL, function, function.name, _bound(None, arguments))
            return (Origin(f"{function.name}(...)"),)
        if holder and not function.is_member and not holder.kind:  # a method of an unknown class
            self.note(Verb.METHOD, holder, function.name)
            return (Origin(f"{function.name}(...)", Source.LIBRARY),)
        self.note(Verb.CALLBACK, function, function.text, _bound(None, arguments))
        given = next((each.arguments for each in function.hints if each.name == "Callable"), ())
        hint = given[-1] if given else None
        source = Source.CALLER if function.source is not Source.LIBRARY else function.source
        return (self.origins.hinted(f"{function.text}(...)", source, "", hint),)

    def _of_the_project(
        self, function: Origin, callees: tuple[Definition, ...], arguments: Arguments
    ) -> Value:
        kind = self.origins.constructed(function)
        name = function.text if kind else function.name
        callee = callees[0] if callees else None
        if callee and callee.function.classes and "staticmethod" not in callee.decorators:
            is_on_class = function.holder and self.origins.constructed(function.holder)
            if not is_on_class or "classmethod" in callee.decorators:
                receiver = (function.holder,) if function.holder else ()
                if receiver and not is_on_class and "classmethod" in callee.decorators:
                    receiver = (self.origins.class_of(receiver[0]),)
                arguments = Arguments([receiver, *arguments.given], arguments.named)
        is_plain = callee and (callee in self.changed or {*callee.decorators} <= PLAIN_DECORATORS)
        if callee and is_plain and len(callees) == 1 and not kind and name in self.entered:
            operands = _bound(callee.node, arguments.without_literals())
            with self.having(inside=self.inside or ("" if callee in self.changed else name)):
                return self.enter(callee.node, self._frame(callee, callee.node), operands)
        if kind and name in self.new_names:
            return tuple_of(*arguments.without_literals().given[bool(callee) :])
        if self.frame.definition not in callees or not callee:  # recursion is in marked code
            operands = _bound(callee.node, arguments) if callee else _bound(None, arguments)
            self.note(Verb.CALL, function, name, _without_defaults(callee, operands), callees)
        return (self.origins.result(name, callees, kind),)


def _computed(value: Value) -> Value:
    return (*(each for each in value if getattr(each, "source", None) is not Source.LITERAL),)


def _without_defaults(callee: Definition | None, operands: Mapping[str, Value]) -> dict[str, Value]:
    """To pass a literal that is the default is to pass nothing."""
    given = Subject(callee).parameters.values() if callee else ()
    literals = {p.name: p.default for p in given if isinstance(p.default, ast.Constant)}
    usual = {name: (Origin(repr(node.value)),) for name, node in literals.items()}
    return {name: value for name, value in operands.items() if value != usual.get(name)}


def _bound(callee: FunctionNode | ast.Lambda | None, arguments: Arguments) -> dict[str, Value]:
    """By parameter, or by position where that is not known."""
    names = [each.arg for each in (*callee.args.posonlyargs, *callee.args.args)] if callee else []
    bound = dict(arguments.named)
    for at, value in enumerate(arguments.given):
        name = names[at] if at < len(names) else ANY_OTHERS if callee else f"argument {at + 1}"
        bound[name] = either(bound.get(name, ()), value)
    return bound
