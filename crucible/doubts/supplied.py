"""Functions and values that the caller supplies, of which the code knows nothing.

The tests' callbacks behave, and their objects are true. A caller's may raise, answer with any
value or be empty, so treating them in another way is a doubt even if every known call agrees.
"""

import ast
import builtins
import collections.abc
import numbers
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from itertools import pairwise

from crucible.change.handlers import name_of
from crucible.doubts.bodies import Body
from crucible.doubts.doubt import Doubt, Rewrite
from crucible.doubts.experiments import answering, emptied, raising
from ouroboros.syntax.names import parameters, spelling
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.trees import error_types

ANYTHING = {"Any", "object", "Optional", "None", "typing", "t"}
CLASS_MODULES = (builtins, collections, collections.abc, numbers)


class Test(Enum):
    TRUTH = "tested for truth"
    NONE = "compared with None"
    EQUALITY = "compared with a value"


def other_handlers(rewrite: Rewrite) -> Iterator[Doubt]:
    for callee, calls in _shared_callbacks(rewrite).items():
        old, new = (
            {error for call in own for error in _handled(body, call)} for body, own in calls
        )
        for error in sorted(old ^ new):
            handled = "now" if error in new else "no longer"
            condition = f"`{error}` is {handled} handled around `{callee}(...)`. That differs if "
            remedy = "handle the same errors around that call"
            yield Doubt(f"{condition}`{callee}` raises it", remedy, raising(callee, error))


def other_answers(rewrite: Rewrite) -> Iterator[Doubt]:
    for callee, calls in _shared_callbacks(rewrite).items():
        old, new = ({test for call in own for test in _tests(body, call)} for body, own in calls)
        if len(old) == len(new) == 1 and old != new:
            condition = _retested(f"The result of `{callee}`", old, new)
            condition += " That differs if it is neither True nor False"
            yield Doubt(condition, "test it as before", answering(callee))


def empty_arguments(rewrite: Rewrite) -> Iterator[Doubt]:
    """Where a hint names the types, the search tries their empty values."""
    bodies = rewrite.own
    for parameter in parameters(rewrite.old.function.node):
        hint = ast.walk(parameter.annotation or ast.Constant(None))
        if all(node.id in ANYTHING for node in hint if isinstance(node, ast.Name)):
            name = parameter.arg
            old, new = (_tests_of_variable(body, name) - {Test.EQUALITY} for body in bodies)
            if len(old) == len(new) == 1 and old != new:
                condition = (
                    f"{_retested(f'`{name}`', old, new)} That differs if it is empty or zero"
                )
                yield Doubt(condition, "test it as before", emptied(rewrite.old.function, name))


def other_classes(rewrite: Rewrite) -> Iterator[Doubt]:
    before, after = map(_classes_asked_for, rewrite.own)
    for value in (each for each in before if each in after):
        gone, added = before[value] - after[value], after[value] - before[value]
        if gone and added and all(_is_class(rewrite, name) for name in gone | added):
            condition = (
                f"`{value}` is now tested for `{min(added)}` in the place of `{min(gone)}`. "
            )
            yield Doubt(f"{condition}That differs if it is only one of them", "test it as before")


def _classes_asked_for(body: Body) -> dict[str, set[str]]:
    found = defaultdict[str, set[str]](set)
    for node in body.nodes:
        match node:
            case ast.Call(ast.Name("isinstance"), [value, classes]):
                found[ast.unparse(value)].update(map(name_of, getattr(classes, "elts", [classes])))
    return found


def _is_class(rewrite: Rewrite, name: str) -> bool:
    """One of Python's or one that both versions have, and so no new name for the same classes."""
    codes = rewrite.change.old, rewrite.change.new
    is_pythons = any(isinstance(getattr(each, name, None), type) for each in CLASS_MODULES)
    return is_pythons or all(code.class_named(name) for code in codes)


def _shared_callbacks(rewrite: Rewrite) -> dict[str, list[tuple[Body, list[ast.Call]]]]:
    """Those that both versions call, with each version's calls."""
    old, new = rewrite.own
    before, after = _callbacks(old), _callbacks(new)
    return {name: [(old, before[name]), (new, after[name])] for name in before if name in after}


def _callbacks(body: Body) -> dict[str, list[ast.Call]]:
    """The calls of variables, and of attributes of `self` that are no methods."""
    defined = {node.name for node in body.nodes if isinstance(node, FunctionNode | ast.ClassDef)}
    variables = {*body.locals, *body.parameters} - defined - {body.receiver}
    found = defaultdict(list)
    for call in (node for node in body.nodes if isinstance(node, ast.Call)):
        name = spelling(call.func)
        is_member = name.rpartition(".")[0] == body.receiver and call.func not in body.callees
        if name in variables or is_member:
            found[name].append(call)
    return found


def _handled(body: Body, call: ast.Call) -> Iterator[str]:
    for inner, outer in pairwise((call, *body.around(call))):
        if isinstance(outer, ast.Try | ast.With) and inner in outer.body:
            yield from map(name_of, error_types(outer))


def _tests(body: Body, value: ast.expr) -> set[Test]:
    """How it is tested where it stands, or in the variable that it is assigned to."""
    match parent := body.parents.get(value):
        case ast.Assign([ast.Name(name)]) if not isinstance(value, ast.Name):
            return _tests_of_variable(body, name)
        case ast.Compare(_, [ast.Is() | ast.IsNot() | ast.Eq() | ast.NotEq()], [other]):
            is_none = isinstance(other, ast.Constant) and other.value is None
            return {Test.NONE if is_none else Test.EQUALITY}
        case ast.BoolOp(_, [*_, last]) if last is value:
            return _tests(body, parent)
        case ast.BoolOp() | ast.UnaryOp(ast.Not()) | ast.Call(ast.Name("bool")):
            return {Test.TRUTH}
    tested = getattr(parent, "test", None), *getattr(parent, "ifs", ())
    return {Test.TRUTH} if value in tested else set()


def _tests_of_variable(body: Body, name: str) -> set[Test]:
    reads = (node for node in body.nodes if isinstance(node, ast.Name) and node.id == name)
    return {test for node in reads for test in _tests(body, node)}


def _retested(what: str, old: set[Test], new: set[Test]) -> str:
    (before,), (after,) = old, new
    return f"{what} was {before.value}, and is now {after.value}."
