"""Plain values as Python source."""

from crucible.values.nodes import Kind, Node, value_of


def literal(atom: Node) -> str:
    if atom.kind in (Kind.FLOAT, Kind.COMPLEX) and "n" in atom.data:
        return f"{atom.kind}({atom.data!r})"
    return str(atom.data) if atom.kind == Kind.LONG else repr(value_of(atom))


def container(kind: str, parts: list[str]) -> str | None:
    inside = ", ".join(parts)
    match kind:
        case Kind.LIST:
            return f"[{inside}]"
        case Kind.TUPLE:
            return f"({inside},)" if len(parts) == 1 else f"({inside})"
        case Kind.DICT:
            return f"{{{inside}}}"
        case Kind.PAIR:
            return ": ".join(parts)
        case Kind.SET:
            return f"{{{inside}}}" if parts else "set()"
        case Kind.FROZENSET:
            return f"frozenset([{inside}])"
    return None
