"""Whether a function may be decorated in another way."""

import ast
from collections.abc import Iterator, Sequence
from itertools import permutations

from crucible.change import classes
from crucible.change.code import Code, Definition
from crucible.checks.results import Result, ResultBuilder
from ouroboros.records.reasons import Reason

Version = tuple[Code, Definition]
BRANCHING = (ast.If, ast.IfExp, ast.BoolOp, ast.ExceptHandler, ast.For, ast.While, ast.Match)


def other_decorators(versions: Sequence[Version], answer: ResultBuilder) -> Result | None:
    acting = [[*_acting_decorators(*each)] for each in versions]
    stays_put = len(versions) == 2 and len({each.path for _, each in versions}) == 1
    if any(acting) and not (stays_put and acting[0] == acting[1]):
        what = f"`@{(acting[0] or acting[-1])[0]}` came, went or moved"
        return answer.not_run(Reason.ACTS_AT_IMPORT, what=what)
    for text in (each for pair in permutations(versions, 2) for each in _unmarked_branches(*pair)):
        condition = f"`@{text}` is not applied as it was, which may show only on a rare branch"
        return answer.not_run(Reason.OTHER_CALL, condition=condition, remedy="wrap it as before")
    return None


def spelt_out(code: Code, definition: Definition) -> list[str]:
    """Its decorators, however they were imported."""
    return [
        classes.full_name(code, definition.path, node)
        + ast.unparse(node).removeprefix(ast.unparse(classes.head(node)))
        for node in definition.node.decorator_list
    ]


def _acting_decorators(code: Code, definition: Definition) -> Iterator[str]:
    """Those that may do more than wrap the function, such as register it."""
    for node, text in zip(definition.node.decorator_list, spelt_out(code, definition), strict=True):
        if classes.may_register(code, definition.path, node):
            yield text


def _unmarked_branches(own: Version, other: Version) -> Iterator[str]:
    """The project's wrappers that the other version applies otherwise. A new one has marks."""
    (code, function), ours, theirs = own, spelt_out(*own), spelt_out(*other)
    is_in_order = [each for each in ours if each in theirs] == [t for t in theirs if t in ours]
    for node, text in zip(function.node.decorator_list, ours, strict=True):
        home = code.resolve(function.path, classes.head(node))
        is_in_both = home and home.qualname in other[0].functions(home.path)
        wrapper = classes.own_wrapper(code, function.path, node) if is_in_both else None
        if wrapper and not (text in theirs and is_in_order):
            yield from (text for each in ast.walk(wrapper) if isinstance(each, BRANCHING))
