"""Values as the probe encodes them: `[kind, data, *children]`. See probe/values/encoding.py."""

import json
from collections.abc import Iterator
from typing import Any

Node = list[Any]
Path = tuple[int, ...]
ATOMS = ("none", "bool", "int", "long", "float", "complex", "str", "bytes")
SEQUENCES = ("list", "tuple", "set", "frozenset", "stream")
NONE: Node = ["none", None]


def node_of(value: Any) -> Node:
    """For plain values."""
    match value:
        case None:
            return NONE
        case float() | complex():
            return [type(value).__name__, repr(value)]
        case bytes():
            return ["bytes", value.decode("latin-1")]
        case dict():
            return ["dict", None, *(pair(node_of(k), node_of(v)) for k, v in value.items())]
        case list() | tuple() | set():
            return [type(value).__name__, None, *map(node_of, value)]
    return [type(value).__name__, value]


def value_of(atom: Node) -> Any:
    kind, data = atom[:2]
    match kind:
        case "float":
            return float(data)
        case "complex":
            return complex(data)
        case "long":
            return int(data, 16)
        case "bytes":
            return data.encode("latin-1")
    return data


def numbered(atom: Node, number: int) -> Node:
    """A text or a whole number that differs for each `number`. Any other value stays."""
    if atom[0] == "str":
        return node_of(f"{atom[1]}{number}")
    return node_of(atom[1] + number) if atom[0] == "int" else atom


def pair(key: Node, value: Node) -> Node:
    return ["pair", None, key, value]


def field(name: str, value: Node) -> Node:
    return ["field", name, value]


def fields(node: Node) -> dict[str, Node]:
    return {child[1]: child[2] for child in node[2:] if child[0] == "field"}


def bare(node: Node) -> Node:
    """Without the label that others refer to it by."""
    return node[2] if node[0] == "let" and len(node) > 2 else node


def walk(node: Node, path: Path = ()) -> Iterator[tuple[Path, Node]]:
    yield path, node
    for index in range(2, len(node)):
        yield from walk(node[index], (*path, index))


def replaced(node: Node, path: Path, new: Node | None) -> Node:
    """A copy with `new` at `path`, or with nothing there."""
    if not path:
        assert new is not None
        return new
    index, rest = path[0], path[1:]
    inner = [] if new is None and not rest else [replaced(node[index], rest, new)]
    return [*node[:index], *inner, *node[index + 1 :]]


def relabelled(node: Node, prefix: str) -> Node:
    """So that parts of different recordings can be put together."""
    data = f"{prefix}.{node[1]}" if node[0] in ("let", "ref") else node[1]
    return [node[0], data, *(relabelled(child, prefix) for child in node[2:])]


def sort_of(node: Node) -> str:
    """What must match for one value to stand in for another."""
    node = bare(node)
    return f"{node[1]}" if node[0] in ("object", "call", "value") else str(node[0])


def text_of(node: object) -> str:
    """JSON tells True from 1, where Python's `==` does not."""
    return json.dumps(node)
