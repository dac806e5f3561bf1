"""Observed values, for a person to read."""

import operator
from itertools import takewhile

from crucible.values.literals import container, literal
from crucible.values.nodes import ATOMS, Kind, Node, Wire, fields, parsed
from ouroboros.redact import redact

# So many equal characters are shown before the first that differs.
CONTEXT = 40
MAX_PARTS = 28


def shown(node: Wire | None, limit: int = 400) -> str:
    """Cut short, and cleared of secrets."""
    return "nothing" if node is None else redact(_show(parsed(node)), limit)


def shown_apart(ours: Wire | None, theirs: Wire | None, limit: int = 400) -> tuple[str, str]:
    """Two values that differ. Long ones begin just before the first place at which they do."""
    before, after = (
        redact(_show(parsed(n), None), None) if n else "nothing" for n in (ours, theirs)
    )
    skipped = sum(takewhile(bool, map(operator.eq, before, after))) - CONTEXT
    if max(len(before), len(after)) <= limit or skipped <= 0 or before == after:
        return redact(before, limit), redact(after, limit)
    head = f"...({skipped:,} equal characters)..."
    return head + redact(before[skipped:], 3 * CONTEXT), head + redact(after[skipped:], 3 * CONTEXT)


def short_name(name: str) -> str:
    return name.partition(":")[2] or name.rstrip(":")


def _show(node: Node, most: int | None = MAX_PARTS) -> str:
    kind, data, children = node.kind, node.data, node.children
    if kind in ATOMS:
        return literal(node)
    parts = [_show(child, most) for child in children[:most]]
    if len(parts) < len(children):
        parts.append("...")
    match kind:
        case Kind.LET:
            return parts[0] if parts else "..."
        case Kind.REF:
            return "<the same object again>"
        case Kind.FIELD:
            return f"{data}={parts[0]}" if data else parts[0]
        case Kind.NAME:
            return short_name(data)
        case Kind.RAISE:
            return f"raises {parts[0]}"
        case Kind.OBJECT if data.endswith(":Raises"):
            return _show(fields(node)["error"])
        case Kind.OBJECT | Kind.CALL | Kind.VALUE | Kind.ERROR:
            return f"{short_name(data)}({', '.join(parts)})"
        case Kind.OPAQUE:
            return f"<{' '.join((data, *parts))}>"
        case Kind.MACHINERY:
            return f"{data}({', '.join(parts)})"
    return container(kind, parts) or f"<{' '.join((kind, *parts))}>"
