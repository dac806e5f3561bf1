"""Two things that change places, which shows only on a call in which both matter."""

import ast
from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import NamedTuple

from crucible.doubts.bodies import Body
from crucible.doubts.doubt import Doubt, Rewrite
from ouroboros.syntax.names import spelling
from ouroboros.syntax.source import JUMPS


class Question(NamedTuple):
    value: str
    position: tuple[int, int]
    branch: str
    """What runs if the answer is yes."""


def other_precedence(rewrite: Rewrite) -> Iterator[Doubt]:
    """Of two questions about what a value is or where it is listed, which may both hold."""
    before, after = map(_questions, rewrite.own)
    for first, second in combinations((each for each in before if each in after), 2):
        is_same_value = before[first].value == before[second].value
        is_of_classes = first.startswith("isinstance") and second.startswith("isinstance")
        is_reversed = after[second].position < after[first].position
        has_other_end = before[first].branch != before[second].branch
        if is_same_value and is_reversed and has_other_end and not is_of_classes:
            condition = f"`{second}` is now asked before `{first}`. That differs if both hold"
            yield Doubt(condition, "keep their order")


def _questions(body: Body) -> dict[str, Question]:
    """Those that decide between branches, by their text and in their order."""
    found: dict[str, Question] = {}
    for node in sorted((n for n in body.nodes if isinstance(n, ast.If)), key=_position):
        is_either = isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.Or)
        is_final = bool(node.orelse) or isinstance(node.body[-1], JUMPS)
        for test in getattr(node.test, "values", ()) if is_either else [node.test]:
            if is_final and (value := _asked_about(test)):
                question = Question(value, _position(test), ast.unparse(ast.Module(node.body, [])))
                found.setdefault(ast.unparse(test), question)
    return found


def _asked_about(test: ast.expr) -> str:
    match test:
        case ast.Call(ast.Name("issubclass"), [ast.Call(ast.Name("type"), [value]), _]):
            return spelling(value)
        case ast.Call(ast.Name("isinstance" | "issubclass" | "hasattr" | "callable"), [value, *_]):
            return spelling(value)
        case ast.Compare(value, [ast.In()], [ast.Name() | ast.Attribute()]):
            return spelling(value)
    return ""


def other_order(rewrite: Rewrite) -> Iterator[Doubt]:
    """Of what one function is given for its effect. That shows only if both things do something."""
    old, new = rewrite.own
    blocks = (getattr(node, name, None) for node in old.nodes for name in ("body", "orelse"))
    for one, other in (
        pair for block in blocks if isinstance(block, list) for pair in pairwise(block)
    ):
        match one, other:
            case ast.Expr(ast.Call() as first), ast.Expr(ast.Call() as second):
                callee = spelling(first.func)
                if callee and callee == spelling(second.func):
                    yield from _reversed(callee, _given(first), _given(second), new)


def _reversed(callee: str, first: list[str], second: list[str], new: Body) -> Iterator[Doubt]:
    calls = (n for n in new.nodes if isinstance(n, ast.Call) and spelling(n.func) == callee)
    now = [name for call in sorted(calls, key=_position) for name in _given(call)]
    earlier, later = (
        next((name for name in own if name not in other and now.count(name) == 1), None)
        for own, other in ((first, second), (second, first))
    )
    if earlier and later and now.index(later) < now.index(earlier):
        condition = f"`{callee}` is now given `{later}` before `{earlier}`. That differs if "
        yield Doubt(f"{condition}both have an effect", "keep their order")


def _given(call: ast.Call) -> list[str]:
    """The dotted names in its arguments, in the order in which they are written."""
    nodes = [node for each in (*call.args, *call.keywords) for node in ast.walk(each)]
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    names = [n for n in nodes if isinstance(n, ast.Name | ast.Attribute) and n not in inner]
    return [name for node in sorted(names, key=_position) if (name := spelling(node))]


def _position(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.lineno, node.col_offset
