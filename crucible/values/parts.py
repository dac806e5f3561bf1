"""The parts of a value, each with an expression that reaches it."""

from collections.abc import Iterator

from crucible.values.nodes import WITH_ATTRIBUTES, Kind, Node, Wire, bare, fields, text_of, value_of

# A longer value is easier to read by the part that differs.
MAX_LITERAL = 200


def narrowed(expression: str, old: Wire, new: Wire) -> tuple[str, Node, Node]:
    """Inside two large values, the first part that differs."""
    ours, theirs = bare(old), bare(new)
    mine, others = dict(parts_of(expression, ours)), dict(parts_of(expression, theirs))
    is_alike = ours.having() == theirs.having() and [*mine] == [*others]
    if is_alike and len(text_of(ours)) > MAX_LITERAL:
        for inner, part in mine.items():
            if unlabelled(part) != unlabelled(others[inner]):
                return narrowed(inner, part, others[inner])
    return expression, ours, theirs


def parts_of(expression: str, node: Node) -> Iterator[tuple[str, Node]]:
    kind, children = node.kind, node.children
    if kind in (Kind.LIST, Kind.TUPLE):
        yield from ((f"{expression}[{index}]", child) for index, child in enumerate(children))
    elif kind == Kind.DICT:
        for index, entry in enumerate(children):
            key, value = entry.key, entry.inner
            yield f"list({expression})[{index}]", key
            by_key = (
                f"{expression}[{value_of(key)!r}]" if key.kind in (Kind.STR, Kind.INT) else None
            )
            yield by_key or f"list({expression}.values())[{index}]", value
    elif kind == Kind.RAISE:
        yield f"{expression}.error", node.inner
    elif kind in WITH_ATTRIBUTES:
        if kind == Kind.ERROR and children:
            yield f"str({expression})", children[0]
        for name, value in fields(node).items():
            yield f"{expression}.{name}" if name else expression, value


def without_labels(wire: Wire) -> Node:
    node = bare(wire)
    return node.having(*map(without_labels, node.children))


def unlabelled(node: Wire) -> str:
    return text_of(without_labels(node))
