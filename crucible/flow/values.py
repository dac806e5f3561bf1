"""The values of a flow, which are known only by where they come from."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from crucible.change.code import Definition
from crucible.change.hints import Hint
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.source import FunctionNode

# The search makes values of these types, and all values of one of them answer the same protocols.
CONCRETE = {
    *("str", "bytes", "int", "float", "complex", "bool", "none", "literal", "text", "anystr"),
    *("list", "dict", "set", "frozenset", "tuple", "slice", "pattern", "match", "path"),
    *("decimal", "fraction", "date", "time", "datetime", "timedelta"),
}


class Source(Enum):
    CALLER = auto()
    """A parameter, a member of one, or the answer of a callback."""
    PROJECT = auto()
    """An attribute, a variable, or what one of the project's functions returns."""
    LIBRARY = auto()
    LITERAL = auto()
    """Only as the operand of a call that is not walked into."""


@dataclass(frozen=True)
class Origin:
    text: str
    """Such as `order.lines[*].price` or `parse(...)`. It is the same in both versions."""
    source: Source = field(default=Source.PROJECT, compare=False)
    hints: tuple[Hint, ...] = field(default=(), compare=False)
    symbol: Symbol | None = field(default=None, compare=False)
    """The module, class, function or variable that it is, if it is named."""
    kind: Symbol | None = field(default=None, compare=False)
    """Its class, if that is the project's."""
    holder: "Origin | None" = field(default=None, compare=False)
    """What it is an attribute or a member of."""

    @property
    def name(self) -> str:
        return self.text.rpartition(".")[2]

    @property
    def is_result(self) -> bool:
        return self.text.endswith("(...)")

    @property
    def is_member(self) -> bool:
        return self.text.endswith("[*]")

    @property
    def is_concrete(self) -> bool:
        return bool(self.hints) and all(each.name.lower() in CONCRETE for each in self.hints)

    def __str__(self) -> str:
        return f"`{self.text}`"


@dataclass(eq=False)
class Box:
    """A collection or an iterator that the function made."""

    members: "Value" = ()
    """Of a dict, both the keys and the values."""
    fields: "list[Value] | None" = None
    """Of a tuple, by position."""
    is_hashed: bool = False

    def add(self, value: "Value") -> None:
        self.members, self.fields = either(self.members, value), None


@dataclass(eq=False)
class Frame:
    """One call of a function or a closure."""

    definition: Definition
    locals: set[str]
    outer: "Frame | None" = None
    result: "Value" = ()
    yielded: Box = field(default_factory=Box)


@dataclass(eq=False)
class Closure:
    node: FunctionNode | ast.Lambda
    frame: Frame
    was_called: bool = False


Thing = Origin | Box | Closure
Value = tuple[Thing, ...]
"""All that an expression may be. It is empty for a plain value, such as a computed text."""


def either(*values: Iterable[Thing]) -> Value:
    return (*dict.fromkeys(thing for value in values for thing in value),)


def tuple_of(*fields: Value) -> Value:
    return (Box(either(*fields), [*fields]),)


def origins(value: Value) -> list[Origin]:
    return [thing for thing in value if isinstance(thing, Origin)]


def leaves(value: Value) -> Iterator[Origin]:
    """Also those inside the collections that the function made."""
    things = [*value]
    for thing in things:
        if isinstance(thing, Box):
            things += (each for each in thing.members if each not in things)
        elif isinstance(thing, Origin):
            yield thing
