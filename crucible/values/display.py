"""Observed values, for a person to read."""

import operator
from itertools import takewhile

from crucible.values.literals import container, literal
from crucible.values.nodes import ATOMS, Node, fields
from ouroboros.redact import redact

# So many equal characters are shown before the first that differs.
CONTEXT = 40


def shown(node: Node | None, limit: int = 400) -> str:
    """Cut short, and cleared of secrets."""
    return "nothing" if node is None else redact(_show(node), limit)


def shown_apart(ours: Node | None, theirs: Node | None, limit: int = 400) -> tuple[str, str]:
    """Two values that differ. Long ones begin just before the first place at which they do."""
    before, after = (redact(_show(n, None), None) if n else "nothing" for n in (ours, theirs))
    skipped = sum(takewhile(bool, map(operator.eq, before, after))) - CONTEXT
    if max(len(before), len(after)) <= limit or skipped <= 0 or before == after:
        return redact(before, limit), redact(after, limit)
    head = f"...({skipped:,} equal characters)..."
    return head + redact(before[skipped:], 3 * CONTEXT), head + redact(after[skipped:], 3 * CONTEXT)


def short_name(name: str) -> str:
    return name.partition(":")[2] or name.rstrip(":")


def _show(node: Node, most: int | None = 30) -> str:
    kind, data = node[:2]
    if kind in ATOMS:
        return literal(node)
    parts = [_show(child, most) for child in node[2:most]] + ["..."] * bool(most and node[most:])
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
