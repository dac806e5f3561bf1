"""The values of a flow, which are known only by where they come from."""

import ast
from collections.abc import Callable, Iterable, Iterator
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
# Loops over a tree would otherwise make ever longer texts.
LONGEST = 120


class Source(Enum):
    CALLER = auto()
    """A parameter, a member of one, or the answer of a callback."""
    PROJECT = auto()
    """An attribute, a variable, or what one of the project's functions returns."""
    LIBRARY = auto()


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
    is_hashable: bool = field(default=False, compare=False)
    """As a mapping's key is."""
    key: str = field(default="*", compare=False)
    """Of a member, if it is written out."""

    @property
    def name(self) -> str:
        return self.text.rpartition(".")[2]

    @property
    def exact(self) -> str:
        """Its text, with the key by which it was looked up."""
        return f"{self.text.removesuffix('[*]')}[{self.key}]" if self.is_member else self.text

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
        if self.is_member:
            return f"an item of `{self.text.removesuffix('[*]')}`"
        return f"`{self.text}`"


@dataclass(frozen=True)
class Plain:
    """A text, a number or a truth value that the function computes."""

    text: str
    node: ast.expr | None = field(default=None, compare=False)
    """What computes it, with its variables resolved, if that is known and short."""

    @classmethod
    def of(cls, node: ast.expr) -> "Plain":
        text = ast.unparse(node)
        return cls(text, node) if len(text) < LONGEST else UNKNOWN

    @property
    def is_literal(self) -> bool:
        return isinstance(getattr(self.node, "operand", self.node), ast.Constant)


UNKNOWN = Plain("")


@dataclass(eq=False)
class Box:
    """A collection, an iterator or an object that the function made."""

    members: "Value" = ()
    """Of a dict, the values."""
    fields: "list[Value] | None" = None
    """Of a tuple, by position."""
    keys: "Value | None" = None
    """Of a dict."""
    is_set: bool = False
    live: "list[Origin]" = field(default_factory=list)
    """What it draws from as it goes, if it is an iterator or a view."""
    kind: Symbol | None = None
    """Its class, if that is one which only this version has."""
    attributes: "dict[str, Value]" = field(default_factory=dict)

    @property
    def is_hashed(self) -> bool:
        return self.is_set or self.keys is not None

    def add(self, value: "Value", key: "Value" = ()) -> None:
        self.members, self.fields = either(self.members, value), None
        self.keys = None if self.keys is None else either(self.keys, key)


@dataclass(eq=False)
class Frame:
    """One call of a function or a closure."""

    definition: Definition
    locals: set[str]
    outer: "Frame | None" = None
    result: "Value" = ()
    yielded: Box = field(default_factory=Box)
    on_yield: "Callable[[Value], None] | None" = None
    flags: dict[str, object] = field(default_factory=dict)
    """The parameters that were given a literal, and are never assigned."""


@dataclass(eq=False)
class Closure:
    node: FunctionNode | ast.Lambda
    frame: Frame
    written: ast.AST
    was_called: bool = False


Thing = Origin | Plain | Box | Closure
Value = tuple[Thing, ...]
"""All that an expression may be. It may be empty for a plain value."""


def either(*values: Iterable[Thing]) -> Value:
    return (*dict.fromkeys(thing for value in values for thing in value),)


def tuple_of(*fields: Value) -> Value:
    return (Box(either(*fields), [*fields]),)


def origins(value: Value) -> list[Origin]:
    return [thing for thing in value if isinstance(thing, Origin)]


def is_literal(value: Value) -> bool:
    return bool(value) and all(isinstance(each, Plain) and each.is_literal for each in value)


def drawn_from(value: Value) -> list[Origin]:
    """The collections and iterators that a loop over it goes through as they are then."""
    return [*origins(value), *(each for box in value if isinstance(box, Box) for each in box.live)]


def leaves(value: Value) -> Iterator[Origin]:
    """Also those inside the collections that the function made."""
    things = [*value]
    for thing in things:
        if isinstance(thing, Box):
            inside = either(thing.keys or (), thing.members, *thing.attributes.values())
            things += (each for each in inside if each not in things)
        elif isinstance(thing, Origin):
            yield thing
