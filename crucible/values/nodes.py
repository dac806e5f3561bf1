"""Values as trees. Each node has a kind, some data of its own, and children.

On the wire and in stored inputs a node is the JSON list `[kind, data, *children]`, as the probe's
encoder writes it. A `Node` is that same list with names for its parts, so it is written out as it
is. Most observations are compared by digest and never looked into, so they stay in their `Wire`
form until `parsed`, `bare` or `walk` opens them.
"""

import json
import re
from collections.abc import Iterator
from enum import StrEnum
from typing import Any

Wire = list[Any]
"""A node, or the plain list that stands for one."""
Path = tuple[int, ...]
"""The way down to a node: which child to take at each level."""


class Kind(StrEnum):
    # Atoms, whose data is the value. `LONG` is a whole number too long for JSON, in hexadecimal.
    NONE = "none"
    BOOL = "bool"
    INT = "int"
    LONG = "long"
    FLOAT = "float"
    COMPLEX = "complex"
    STR = "str"
    BYTES = "bytes"
    # Collections. A dict's children are pairs.
    LIST = "list"
    TUPLE = "tuple"
    SET = "set"
    FROZENSET = "frozenset"
    DICT = "dict"
    PAIR = "pair"
    # An object that is met twice: once under a label, and then as a reference to that.
    LET = "let"
    REF = "ref"
    # Their data is `module:qualname`. A `VALUE` and a `CALL` are made by calling that with their
    # children, and only the second can change afterwards. An `OBJECT` is its fields.
    NAME = "name"
    VALUE = "value"
    CALL = "call"
    OBJECT = "object"
    ERROR = "error"
    FIELD = "field"
    RAISE = "raise"
    REDUCED = "reduced"
    # What is observed only in part.
    CALLABLE = "callable"
    FILE = "file"
    MACHINERY = "machinery"
    OPAQUE = "opaque"
    # Inputs that the probe's stand-ins make. A `PLACE` is a path with its files.
    CALLBACK = "callback"
    DATABASE = "database"
    LOCK = "lock"
    MOCK = "mock"
    OFFERING = "offering"
    PLACE = "place"
    REENTRANT = "reentrant"
    STANDIN = "standin"
    STREAM = "stream"
    STUB = "stub"
    SUBCLASSED = "subclassed"
    # Where a sheet puts its values. Its data is a number, and the kind of those.
    HOLE = "hole"
    # An aspect that one observation lacks.
    ABSENT = "absent"
    # A piece of a noisy text, which is compared word by word.
    WORD = "word"


class Node(list[Any]):
    """Never changed once it is made."""

    __slots__ = ("written",)

    def __init__(self, kind: str, data: Any = None, *children: "Node") -> None:
        self.extend((kind, data, *children))
        self.written: tuple[str, dict[str, str]] | None = None
        """Its source, once that is known to turn on nothing but the spelling of these names."""

    @property
    def kind(self) -> str:
        """A `Kind`, or one of the probe's that needs no handling of its own here."""
        return self[0]  # type: ignore[no-any-return]

    @property
    def data(self) -> Any:
        return self[1]

    @property
    def children(self) -> list["Node"]:
        return self[2:]

    @property
    def inner(self) -> "Node":
        """What a label, a field or a wrapper holds, or the value of a pair."""
        return self[-1]  # type: ignore[no-any-return]

    @property
    def key(self) -> "Node":
        """Of a pair."""
        return self[2]  # type: ignore[no-any-return]

    def having(self, *children: "Node") -> "Node":
        return Node(self.kind, self.data, *children)


WITH_ATTRIBUTES = (Kind.OBJECT, Kind.ERROR, Kind.OPAQUE, Kind.CALLABLE, Kind.FILE)
NUMBERS = (Kind.INT, Kind.FLOAT)
SCALARS = (Kind.STR, *NUMBERS)
TEXTS = (Kind.STR, Kind.BYTES)
"""The data of both is a string, so they are edited alike."""
ATOMS = frozenset({*SCALARS, Kind.NONE, Kind.BOOL, Kind.LONG, Kind.COMPLEX, Kind.BYTES})
SEQUENCES = frozenset({Kind.LIST, Kind.TUPLE, Kind.SET, Kind.FROZENSET, Kind.STREAM})
NONE = Node(Kind.NONE)
# Python refuses to write a much longer number in decimal.
MAX_INT_BITS = 4000


def parsed(wire: Wire) -> Node:
    if isinstance(wire, Node):
        return wire
    kind, data, *children = wire
    return Node(kind, data, *map(parsed, children))


def node_of(value: Any) -> Node:
    """For plain values."""
    match value:
        case None:
            return NONE
        case int() if value.bit_length() >= MAX_INT_BITS:
            return Node(Kind.LONG, hex(value))
        case float() | complex():
            return Node(type(value).__name__, repr(value))
        case bytes():
            return Node(Kind.BYTES, value.decode("latin-1"))
        case dict():
            return Node(Kind.DICT, None, *(pair(node_of(k), node_of(v)) for k, v in value.items()))
        case list() | tuple() | set():
            return Node(type(value).__name__, None, *map(node_of, value))
    return Node(type(value).__name__, value)


def value_of(atom: Node) -> Any:
    match atom.kind:
        case Kind.FLOAT:
            return float(atom.data)
        case Kind.COMPLEX:
            return complex(atom.data)
        case Kind.LONG:
            return int(atom.data, 16)
        case Kind.BYTES:
            return atom.data.encode("latin-1")
    return atom.data


def with_text(node: Node, text: str) -> Node:
    """A text of the same kind. What does not fit into a byte is written as UTF-8."""
    if node.kind == Kind.BYTES:
        text = re.sub("[^\0-\xff]", lambda c: c[0].encode(errors="replace").decode("latin-1"), text)
    return Node(node.kind, text)


def numbered(atom: Node, number: int) -> Node:
    """A text or a whole number that differs for each `number`. Any other value stays."""
    if atom.kind == Kind.STR:
        return node_of(f"{atom.data}{number}")
    return node_of(atom.data + number) if atom.kind == Kind.INT else atom


def pair(key: Node, value: Node) -> Node:
    return Node(Kind.PAIR, None, key, value)


def field(name: str, value: Node) -> Node:
    return Node(Kind.FIELD, name, value)


def fields(node: Node) -> dict[str, Node]:
    return {child.data: child.inner for child in node.children if child.kind == Kind.FIELD}


def bare(wire: Wire) -> Node:
    """Without the label that others refer to it by."""
    node = parsed(wire)
    return node.inner if node.kind == Kind.LET and node.children else node


def walk(wire: Wire, path: Path = ()) -> Iterator[tuple[Path, Node]]:
    node = parsed(wire)
    yield path, node
    for index, child in enumerate(node.children):
        yield from walk(child, (*path, index))


def holds(wire: Wire, kind: Kind) -> bool:
    return any(node.kind == kind for _, node in walk(wire))


def replaced(node: Node, path: Path, new: Node) -> Node:
    """A copy with `new` at `path`."""
    if not path:
        return new
    children = node.children
    children[path[0]] = replaced(children[path[0]], path[1:], new)
    return node.having(*children)


def relabelled(wire: Wire, prefix: str) -> Node:
    """So that parts of different recordings can be put together."""
    node = parsed(wire)
    data = f"{prefix}.{node.data}" if node.kind in (Kind.LET, Kind.REF) else node.data
    return Node(node.kind, data, *(relabelled(child, prefix) for child in node.children))


def sort_of(node: Node) -> str:
    """What must match for one value to stand in for another."""
    node = bare(node)
    return str(node.data if node.kind in (Kind.OBJECT, Kind.CALL, Kind.VALUE) else node.kind)


def text_of(node: object) -> str:
    """JSON tells True from 1, where Python's `==` does not."""
    return json.dumps(node)
