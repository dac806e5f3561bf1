"""Plain values as Python source."""

from crucible.values.nodes import Node, value_of


def literal(atom: Node) -> str:
    if atom[0] in ("float", "complex") and "n" in atom[1]:
        return f"{atom[0]}({atom[1]!r})"
    return str(atom[1]) if atom[0] == "long" else repr(value_of(atom))


def container(kind: str, parts: list[str]) -> str | None:
    inside = ", ".join(parts)
    match kind:
        case "list":
            return f"[{inside}]"
        case "tuple":
            return f"({inside},)" if len(parts) == 1 else f"({inside})"
        case "dict":
            return f"{{{inside}}}"
        case "pair":
            return ": ".join(parts)
        case "set":
            return f"{{{inside}}}" if parts else "set()"
        case "frozenset":
            return f"frozenset([{inside}])"
    return None
