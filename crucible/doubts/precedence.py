"""Two questions that change places, which shows only on a value for which both would decide."""

import ast
from collections.abc import Iterator, Sequence
from itertools import chain, permutations, product
from typing import NamedTuple

from crucible.change.code import Code
from crucible.change.handlers import name_of
from crucible.doubts.demands import pythons_class
from crucible.doubts.doubt import Doubt, Rewrite
from crucible.flow import Step, Verb
from crucible.flow.steps import Answer, by_detail, opposite, preference
from ouroboros.syntax.program import Symbol

ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


class Decision(NamedTuple):
    """A question, with the answer at which the other one is no longer asked."""

    question: ast.expr | None
    truth: bool


def other_precedence(rewrite: Rewrite) -> Iterator[Doubt]:
    before, after = (by_detail(each, Verb.QUESTION) for each in rewrite.flows)
    for first, second in permutations((each for each in before if each in after), 2):
        one, other = _ends_at(first, before[second]), _ends_at(second, after[first])
        if one is None or other is None:
            continue
        steps = [(each[first][0], each[second][0]) for each in (before, after)]
        decisions = Decision(steps[0][0].question, one), Decision(steps[0][1].question, other)
        if not any(map(_lead_to_the_same, steps)) and _may_both_hold(rewrite.change.old, decisions):
            condition = f"`{second}` is now asked before `{first}`. That differs if a value "
            yield Doubt(f"{condition}meets both conditions", "keep their order")


def other_preferences(rewrite: Rewrite) -> Iterator[Doubt]:
    """The same for the operands of `or`, which a chain of `if`s may stand for."""
    if not (written := by_detail(chain(*rewrite.flows), Verb.PREFERENCE)):
        return
    before, after = map(_preferences, rewrite.flows)
    for each in sorted(after - before):
        if opposite(each) in before - after and written.keys() & {each, opposite(each)}:
            condition = f"The code now prefers {each}. That differs if both are there"
            yield Doubt(condition, "keep their order")


def _preferences(flow: Sequence[Step]) -> set[str]:
    asked = by_detail(flow, Verb.QUESTION)
    chained = (
        preference(first, second)
        for first, second in permutations(asked, 2)
        if _ends_at(first, asked[second])
        and not _lead_to_the_same((asked[first][0], asked[second][0]))
    )
    return {*by_detail(flow, Verb.PREFERENCE), *chained}


def _ends_at(question: str, later: Sequence[Step]) -> bool | None:
    """The answer to it after which the later one is never asked, if there is one."""
    for truth in (True, False):
        if all(Answer(question, not truth) in step.path.answers for step in later):
            return truth
    return None


def _lead_to_the_same(steps: tuple[Step, Step]) -> bool:
    """As parts of one condition do."""
    one, other = (step.statement for step in steps)
    if isinstance(one, ast.If) and isinstance(other, ast.If):
        is_nested = (one.body == [other] or other.body == [one]) and not (
            one.orelse or other.orelse
        )
        return is_nested or [*map(ast.unparse, one.body)] == [*map(ast.unparse, other.body)]
    return one is other


def _may_both_hold(code: Code, decisions: tuple[Decision, Decision]) -> bool:
    """On a value that the search need not have tried. It has tried those that a question names."""
    one, other = map(_subject, decisions)
    if any(_is_of_numbers(each.question) for each in decisions):
        return False
    if any(_is_answered_by(*pair) for pair in permutations(decisions)):
        return False
    if one != other:
        return True
    if any(map(_names_its_values, decisions)):
        return False
    ours, theirs = map(_classes, decisions)
    if ours and theirs:
        return any(_are_related(code, a, b) for a, b in product(ours, theirs))
    return True


def _is_answered_by(search: Decision, equality: Decision) -> bool:
    """As `"," in text` is false where `text == "*"`."""
    match search.question, equality:
        case (
            ast.Compare(ast.Constant(str(part)), [ast.In()], [text]),
            (ast.Compare(same, [ast.Eq()], [ast.Constant(str(whole))]), True),
        ) if ast.unparse(text) == ast.unparse(same):
            return (part in whole) != search.truth
    return False


def _subject(decision: Decision) -> str:
    match decision.question:
        case ast.Call(ast.Attribute(value)) | ast.Call(_, [value, *_]) | ast.Compare(value):
            return ast.unparse(value)
    return ast.unparse(decision.question) if decision.question else ""


def _is_of_numbers(question: ast.expr | None) -> bool:
    return isinstance(question, ast.Compare) and isinstance(question.ops[0], ORDERINGS)


def _names_its_values(decision: Decision) -> bool:
    match decision.question:
        case ast.Compare(_, [ast.Eq() | ast.Is()]):
            return decision.truth
        case ast.Compare(_, [ast.In()], [ast.Tuple() | ast.List() | ast.Set() | ast.Constant()]):
            return decision.truth
        case ast.Name() | ast.Attribute():
            return not decision.truth
    return False


def _classes(decision: Decision) -> list[str]:
    match decision:
        case ast.Call(ast.Name("isinstance"), [_, classes]), True:
            return [*map(name_of, getattr(classes, "elts", [classes]))]
    return []


def _are_related(code: Code, one: str, other: str) -> bool:
    """Whether one derives from the other, as far as Python's and the project's classes show."""
    lineages = [_lineage(code, name) for name in (one, other)]
    known = [[*filter(None, map(pythons_class, names))] for names in lineages]
    named = [pythons_class(other), pythons_class(one)]
    derives = (issubclass(a, b) for own, b in zip(known, named, strict=True) if b for a in own)
    return other in lineages[0] or one in lineages[1] or any(derives)


def _lineage(code: Code, name: str) -> list[str]:
    found = code.class_named(name)
    return [each.name for each in code.mro(Symbol(found[0], name))] if found else [name]
