"""Setting the two versions of each changed function side by side, and marking what differs."""

import ast
from collections.abc import Collection, Iterable
from itertools import chain, count, product

from crucible.change.changed import Changed, Pair, Side, is_edited
from crucible.change.code import Code, Definition
from crucible.change.handlers import handled_there
from crucible.change.marks import Wanted, mark
from crucible.change.matching import OF_THE_CLASS, OF_THE_FILE, Matching
from crucible.change.sources import Sources, feeding
from crucible.change.substitutions import substitutions
from crucible.change.swaps import (
    SourceOperation,
    Swap,
    lone_rankings,
    lone_tidying,
    lone_truth_tests,
    odd_parts,
    operations,
    swaps_between,
)
from crucible.change.thresholds import moved_thresholds
from crucible.change.toplevel import Name
from ouroboros.syntax.names import Scope, call_shape
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.statements import Statement, fed_by, needs, of_helper, statements, surplus


def marked_functions(
    matching: Matching, pairs: list[Pair], uses: dict[Name, set[Name]], equal: Collection[Name]
) -> list[Changed]:
    marking, changed = _Marking(matching, pairs), []
    for number, pair in enumerate(pairs):
        used = {name for each in pair if each for name in uses.get(each.key, ())}
        swaps, (old, new) = marking.of(number, used, equal)
        symbols = [Symbol(*each.key) for each in pair if each]
        is_used = any(each in uses for each in symbols)
        only_moved = len(symbols) == 2 and not is_used and matching.are_alike(*symbols)
        constants = _constants(matching, (name for name in sorted(used) if name not in equal))
        lone = marking.sources.lone_in(pair)
        changed.append(Changed(old, new, constants, swaps, used, only_moved, lone))
    return changed


class _Marking:
    """A function is known by its number among the pairs, and a version by its side, 0 or 1."""

    def __init__(self, matching: Matching, pairs: list[Pair]) -> None:
        self.matching, self.pairs, self.listed = matching, pairs, _listed(pairs)
        self.lone = [(surplus(old, new), surplus(new, old)) for old, new in self.listed]
        self.codes = matching.old, matching.new
        self.sources = Sources(self.codes, pairs)
        self.numbers = count()
        self.marked: dict[Definition, Side] = {}  # two methods may have become one
        edited = (old for old, new in pairs if old and new and is_edited(old, new))
        self.helpers = {word for each in edited if each.private for word in _words(each.node.name)}
        places = [*product(range(len(pairs)), (0, 1))]
        self.handled = {
            (n, side): handled_there(self.listed[n][side], [*chain(*self._theirs(n, side))])
            for n, side in places
        }
        self.operations = {place: self._operations(*place) for place in places}

    def of(
        self, number: int, used: set[Name], equal: Collection[Name]
    ) -> tuple[list[Swap], list[Side | None]]:
        """`used` are the changed names that it uses. Those that are `equal` kept their value."""
        pair, done = self.pairs[number], self.operations
        words = self.helpers | {word for _, name in used for word in _words(name)}
        words |= _other_meanings(pair, self.matching) | _other_parameters(pair)
        # An operation may have moved to or from a function that only one version has.
        near = [n for n, p in enumerate(self.pairs) if n == number or not (all(p) and all(pair))]
        before, after = ([each for at in near for each in done[at, side]] for side in (0, 1))
        swaps = swaps_between((done[number, 0], done[number, 1]), (before, after))
        replaced = substitutions(self.codes, pair[0], pair[1]) if pair[0] and pair[1] else []
        substituted = dict(zip(replaced, self.numbers, strict=False))
        shared = self.sources.shared_by(pair)
        values = [_values(code, used.difference(equal)) for code in self.codes]

        def side_of(side: int, definition: Definition) -> Side:
            own, other = self.listed[number][side], self.listed[number][1 - side]
            wanted = Wanted(
                needs=needs(own, *self._theirs(number, side), words | _aliases(definition, used)),
                fed=fed_by(own, self.helpers),
                handled=self.handled[number, side],
                swapped={each.sides[side].span for each in swaps if each.old and each.new},
                deciding=[*odd_parts(own, other)],
                substituted=substituted,
                edges=moved_thresholds(own, other, values[side], values[1 - side]),
                tidying=lone_tidying(swaps, side, (after, before)[side]),
                rankings=lone_rankings(swaps, side, (after, before)[side]),
                truths=lone_truth_tests(swaps, side),
                sources=self.sources.places_in(definition),
            )
            marks = mark(definition, wanted, self.numbers, is_new=side == 1)
            fed = [s for s in feeding(own, wanted.needs, wanted.sources) if s in shared]
            return self.marked.setdefault(definition, Side(definition, wanted.needs, marks, fed))

        return swaps, [side_of(side, each) if each else None for side, each in enumerate(pair)]

    def _theirs(self, number: int, side: int) -> tuple[list[Statement], list[Statement]]:
        """The other version's statements: those of this function, and those of the rest."""
        others = (each[1 - side] for at, each in enumerate(self.lone) if at != number)
        return self.listed[number][1 - side], [*chain(*others)]

    def _operations(self, number: int, side: int) -> list[SourceOperation]:
        if not (function := self.pairs[number][side]):
            return []
        code, own = self.codes[side], self.listed[number][side]
        origins = code.outline(function.path).origins
        return [*operations(own, origins, self.handled[number, side], code.packages)]


def _values(code: Code, names: Iterable[Name]) -> dict[str, ast.expr]:
    """Of those that are variables, by their last name."""
    found = ((name, code.outline(path).values.get(name)) for path, name in sorted(names))
    return {name.rpartition(".")[2]: value for name, value in found if value}


def _constants(matching: Matching, names: Iterable[Name]) -> dict[tuple[str, str], ast.expr]:
    """The new values of those that are constants, by their modules and names."""
    code = matching.new
    return {
        (code.layout.module_name(path), name): code.outline(path).values[name]
        for path, name in names
        if name in code.outline(path).values and not _is_field(code, Symbol(path, name))
        if not _is_written_as_before(matching, Symbol(path, name))
    }


def _is_written_as_before(matching: Matching, constant: Symbol) -> bool:
    """It only moved, or is made by a function that changed. No slip can be in its own words."""
    return matching.are_alike(*(matching.counterparts(constant) or (constant, constant)))


def _is_field(code: Code, symbol: Symbol) -> bool:
    """The default of a field is built into the constructor, so setting it later does nothing."""
    kind = code.classes(symbol.path).get(symbol.owner.qualname)
    is_decorated = kind and kind.decorator_list
    return bool(is_decorated) and symbol.name in code.outline(symbol.path).fields(
        symbol.owner.qualname
    )


def _listed(pairs: list[Pair]) -> list[list[list[Statement]]]:
    """The statements of each side of each pair."""
    listed = [[statements(each.node if each else None) for each in pair] for pair in pairs]
    for pair, own in zip(pairs, listed, strict=True):
        for side, helper in enumerate(pair):
            if helper and not all(pair):
                callers = [s for each in listed if each is not own for s in each[side]]
                words = {*_words(helper.node.name)}
                others = (each[side] for each in pairs if each is not pair)
                calling = (each for each in others if each and each.mentions & words)
                variables = {name for each in calling for name in Scope(each.node).locals}
                own[side] = of_helper(helper.node, callers, variables)
    return listed


def _other_parameters(pair: Pair) -> set[str]:
    """Those that have another place or default now."""
    old, new = pair
    if not (old and new) or call_shape(old.node) == call_shape(new.node):
        return set()
    return {
        each.arg
        for side in (old, new)
        for each in ast.walk(side.node.args)
        if isinstance(each, ast.arg)
    }


def _words(qualname: str) -> tuple[str, str]:
    name = qualname.rpartition(".")[2]
    return name, f".{name}"


def _aliases(definition: Definition, used: set[Name]) -> set[str]:
    """A name from another file may go by an alias, so any that the function mentions may be it."""
    hidden = any(
        not definition.mentions & {*_words(name)} for path, name in used if path != definition.path
    )
    return set(definition.mentions) if hidden else set()


def _other_meanings(pair: Pair, matching: Matching) -> set[str]:
    """The global names in it that lead to something else now."""
    old, new = pair
    if not old or not new:
        return set()
    was, now = Symbol(*old.key), Symbol(*new.key)
    shared = Scope(old.node).free & Scope(new.node).free
    names = {name: ast.Name(name, ast.Load()) for name in shared}
    found = {n for n, node in names.items() if not matching.mean_the_same(was, node, now, node)}
    return found if was == now else found | OF_THE_FILE | OF_THE_CLASS
