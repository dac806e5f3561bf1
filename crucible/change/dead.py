"""The private code that a change removes, and that nothing could reach.

Each removed private definition is taken for dead at first. Those with a user that is not dead are
then dropped until none is left, so functions that only call each other stay dead.
"""

import ast

from crucible.change.classes import wrappers
from crucible.change.code import Code
from crucible.change.matching import Matching
from crucible.change.toplevel import readers_at_import
from crucible.change.users import hidden_user
from ouroboros.syntax.outline import PLAIN_DECORATORS
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.source import is_private


def dead_code(matching: Matching) -> set[Symbol]:
    """With the members of each dead class."""
    code, gone = matching.old, [each for each in matching.gone if each not in matching.became]
    users = {each: _users(matching, each) for each in gone if _may_be_dead(code, each)}
    while True:
        dead = {each for each in gone if each in users or each.owner in users}
        if not (alive := [each for each in users if not users[each] <= dead]):
            return dead
        users = {each: theirs for each, theirs in users.items() if each not in alive}


def _may_be_dead(code: Code, symbol: Symbol) -> bool:
    if not code.is_private(*symbol) or hidden_user(code, *symbol):
        return False
    if symbol.owner.qualname:
        family = code.family(symbol.owner)
        if any(wrappers(code, family)) or not is_private(symbol.name):
            return False  # a library, or whoever is handed the object, may call it
        if sum(symbol.name in code.members(each) for each in family) > 1:
            return False
    if function := code.definitions(symbol.path).get(symbol.qualname):
        return PLAIN_DECORATORS.issuperset(function.decorators)
    if code.is_class(symbol):
        return True  # the declarations check asks whether something registers it
    value = code.outline(symbol.path).values.get(symbol.qualname)
    return value is not None and not any(isinstance(each, ast.Call) for each in ast.walk(value))


def _users(matching: Matching, symbol: Symbol) -> set[Symbol]:
    """But for the imports that go with it."""
    code, after = matching.old, matching.new
    readers = (Symbol(*each) for each in readers_at_import(code, *symbol))
    return {*code.may_use(symbol.path, symbol.name)} | {
        each
        for each in readers
        if not code.outline(each.path).is_import(each.qualname)
        or after.outline(each.path).is_import(each.qualname)
    }
