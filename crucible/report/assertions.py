"""An assertion that holds for one observed value and not for another."""

import ast
from collections.abc import Mapping

from crucible.inputs.scripts import Unwritable, Writer
from crucible.values.display import short_name
from crucible.values.nodes import ATOMS, Node, bare, fields, text_of, walk
from crucible.values.parts import MAX_LITERAL, parts_of, unlabelled, without_labels

# An error has these in its tree only where they are not as usual.
USUALLY = {"args": "(str({}),)", "__cause__": "None", "filename": "None"}
PLAIN = (*ATOMS, "list", "tuple", "dict", "pair", "set")


class Assertions:
    def __init__(self, writer: Writer, seen: Mapping[str, Node], other: Mapping[str, Node]) -> None:
        """`seen` and `other` hold both observations, by the expression for each value."""
        self.writer = writer
        self.holders = [_holders(each) for each in (seen, other)]

    def telling(self, expression: str, ours: Node, theirs: Node) -> str:
        """What is true of `ours` alone. It is as close to the whole value as is readable."""
        ours, theirs = bare(ours), bare(theirs)
        if ours[0] == "ref":
            return f"{expression} is {self.holders[0].get(ours[1], expression)}"
        if theirs[0] == "ref":
            return f"{expression} is not {self.holders[1].get(theirs[1], expression)}"
        if _is_plain(ours) and not _has_aliases(theirs):
            return self._equality(expression, ours, theirs)
        if ours[0] != theirs[0] or (ours[0] in ("object", "error") and ours[1] != theirs[1]):
            return self._kind(expression, ours)
        if ours[0] in ("value", "call", "name", "reduced"):
            return f"repr({expression}) == repr({self.writer.expression(ours)})"
        mine, others = dict(parts_of(expression, ours)), dict(parts_of(expression, theirs))
        if ours[0] == "error":
            if (said := f"str({expression})") in mine.keys() & others and mine[said] != others[
                said
            ]:
                return self.telling(said, mine[said], others[said])
            for name in sorted((fields(ours).keys() ^ fields(theirs)) & USUALLY.keys()):
                comparison = "!=" if name in fields(ours) else "=="
                return f"{expression}.{name} {comparison} {USUALLY[name].format(expression)}"
        if ours[0] in ("object", "error") and (
            lone := sorted(fields(ours).keys() ^ fields(theirs))
        ):
            return f"{'' if lone[0] in fields(ours) else 'not '}hasattr({expression}, {lone[0]!r})"
        if len(mine) != len(others):
            return f"len({expression}) == {len(ours) - 2}"
        for (inner, part), counterpart in zip(mine.items(), others.values(), strict=True):
            if unlabelled(part) != unlabelled(counterpart):
                return self.telling(inner, part, counterpart)
        raise Unwritable

    def _equality(self, expression: str, ours: Node, theirs: Node) -> str:
        text = self.writer.expression(without_labels(ours))
        if ours[0] in ("none", "bool"):
            return f"{expression} is {text}"
        try:
            # `==` takes True for 1 and any order of a dict, and never holds for NaN.
            other = self.writer.expression(without_labels(theirs)) if _is_plain(theirs) else None
            value = ast.literal_eval(text)
            if (other and value != ast.literal_eval(other)) or theirs[0] in ("raise", "absent"):
                return f"{expression} == {text}"
        except ValueError:
            pass
        return f"repr({expression}) == repr({text})"

    def _kind(self, expression: str, node: Node) -> str:
        if node[0] in ("object", "error"):
            return f"type({expression}).__qualname__ == {short_name(node[1])!r}"
        if node[0] == "raise":
            return f"isinstance({expression}, Raises)"
        if node[0] in ("list", "tuple", "dict", "set", "frozenset", *ATOMS):
            return f"type({expression}) is {node[0]}"
        return f"repr({expression}) == repr({self.writer.expression(node)})"


def _holders(seen: Mapping[str, Node]) -> dict[int, str]:
    """An expression for each object that is referred to again."""
    found, pending = {}, list(seen.items())
    for expression, node in pending:
        if node[0] == "let":
            found[node[1]] = expression
        pending += parts_of(expression, bare(node))
    return found


def _has_aliases(node: Node) -> bool:
    return any(inner[0] == "ref" for _, inner in walk(node))


def _is_plain(node: Node) -> bool:
    plain = all(inner[0] in (*PLAIN, "let") for _, inner in walk(node))
    return plain and (node[0] in ATOMS or len(text_of(node)) < 3 * MAX_LITERAL)
