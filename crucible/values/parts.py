"""The parts of a value, each with an expression that reaches it."""

from collections.abc import Iterator

from crucible.values.nodes import Node, bare, fields, text_of, value_of

# A longer value is easier to read by the part that differs.
MAX_LITERAL = 200


def narrowed(expression: str, ours: Node, theirs: Node) -> tuple[str, Node, Node]:
    """Inside two large values, the first part that differs."""
    ours, theirs = bare(ours), bare(theirs)
    mine, others = dict(parts_of(expression, ours)), dict(parts_of(expression, theirs))
    if ours[:2] == theirs[:2] and [*mine] == [*others] and len(text_of(ours)) > MAX_LITERAL:
        for inner, part in mine.items():
            if unlabelled(part) != unlabelled(others[inner]):
                return narrowed(inner, part, others[inner])
    return expression, ours, theirs


def parts_of(expression: str, node: Node) -> Iterator[tuple[str, Node]]:
    kind, children = node[0], node[2:]
    if kind in ("list", "tuple"):
        yield from ((f"{expression}[{index}]", child) for index, child in enumerate(children))
    elif kind == "dict":
        for index, (_, _, key, value) in enumerate(children):
            yield f"list({expression})[{index}]", key
            by_key = f"{expression}[{value_of(key)!r}]" if key[0] in ("str", "int") else None
            yield by_key or f"list({expression}.values())[{index}]", value
    elif kind == "raise":
        yield f"{expression}.error", children[0]
    elif kind in ("object", "error"):
        if kind == "error" and children:
            yield f"str({expression})", children[0]
        for name, value in fields(node).items():
            yield f"{expression}.{name}" if name else expression, value


def without_labels(node: Node) -> Node:
    node = bare(node)
    return [*node[:2], *map(without_labels, node[2:])]


def unlabelled(node: Node) -> str:
    return text_of(without_labels(node))
