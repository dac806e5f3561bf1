"""A `%` template as the f-string that tier 2 takes it for."""

import ast
import re
from itertools import combinations

FIELD = re.compile(r"(%.?)", re.DOTALL)
ACTING = (ast.Call, ast.Await, ast.Yield, ast.YieldFrom)


def as_f_string(template: str, items: list[ast.expr]) -> ast.JoinedStr | None:
    """An f-string has formatted one field before it evaluates the next, so those may only read."""
    waiting, parts = [*items], list[ast.expr]()
    for piece in filter(None, FIELD.split(template)):
        if piece in ("%s", "%r", "%a") and waiting:
            parts.append(ast.FormattedValue(waiting.pop(0), ord(piece[1]), None))
        elif piece.startswith("%"):
            return None
        else:
            parts.append(ast.Constant(piece))
    acts = any(isinstance(each, ACTING) for item in items[1:] for each in ast.walk(item))
    # Looking into a `defaultdict` may add to it.
    acts |= any(
        isinstance(each, ast.Subscript) and ast.unparse(each.value).startswith(ast.unparse(earlier))
        for earlier, later in combinations(items, 2)
        for each in ast.walk(later)
    )
    has_star = any(isinstance(each, ast.Starred) for each in items)
    return None if waiting or acts or has_star or len(parts) < 2 else ast.JoinedStr(parts)
