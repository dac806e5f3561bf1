"""Observed values, for a person to read."""

from crucible.values.literals import container, literal
from crucible.values.nodes import ATOMS, Node, fields
from ouroboros.redact import redact


def shown(node: Node | None, limit: int = 400) -> str:
    """Cut short, and cleared of secrets."""
    return "nothing" if node is None else redact(_show(node), limit)


def short_name(name: str) -> str:
    return name.partition(":")[2] or name.rstrip(":")


def _show(node: Node) -> str:
    kind, data = node[:2]
    if kind in ATOMS:
        return literal(node)
    parts = [_show(child) for child in node[2:30]] + ["..."] * (len(node) > 30)
    match kind:
        case "let":
            return parts[0] if parts else "..."
        case "ref":
            return "<the same object again>"
        case "field":
            return f"{data}={parts[0]}" if data else parts[0]
        case "name":
            return short_name(data)
        case "raise":
            return f"raises {parts[0]}"
        case "object" if data.endswith(":Raises"):
            return _show(fields(node)["error"])
        case "object" | "call" | "value" | "error":
            return f"{short_name(data)}({', '.join(parts)})"
        case "opaque":
            return f"<{data}>"
        case "machinery":
            return f"{data}({', '.join(parts)})"
    return container(kind, parts) or f"<{' '.join((kind, *parts))}>"
