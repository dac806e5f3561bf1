"""Setting the two versions of each changed function side by side, and marking what differs."""

import ast
import itertools
from collections.abc import Collection

from crucible.change.changed import Changed, Pair, Side, is_edited
from crucible.change.code import Code, Definition
from crucible.change.handlers import handled_there
from crucible.change.marks import Wanted, mark
from crucible.change.matching import OF_THE_CLASS, OF_THE_FILE, Matching
from crucible.change.sources import Sources, feeding
from crucible.change.substitutions import substitutions
from crucible.change.swaps import (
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
from ouroboros.syntax.statements import Statement, needs, of_helper, statements


def marked_functions(
    matching: Matching, pairs: list[Pair], uses: dict[Name, set[Name]], equal: Collection[Name]
) -> list[Changed]:
    codes, listed = (matching.old, matching.new), _listed(pairs)
    marked: dict[Definition, Side] = {}  # two methods may have become one
    helpers = [
        old.node.name for old, new in pairs if old and new and old.private and is_edited(old, new)
    ]

    def theirs(number: int, side: int) -> tuple[list[Statement], list[Statement]]:
        others = (each[1 - side] for at, each in enumerate(listed) if at != number)
        return listed[number][1 - side], [statement for each in others for statement in each]

    handled = {
        (number, side): handled_there(own[side], [*itertools.chain(*theirs(number, side))])
        for number, own in enumerate(listed)
        for side in (0, 1)
    }
    done = {
        (number, side): [
            *operations(
                listed[number][side],
                codes[side].outline(each.path).origins,
                handled[number, side],
                codes[side].packages,
            )
        ]
        if each
        else []
        for number, pair in enumerate(pairs)
        for side, each in enumerate(pair)
    }
    sources = Sources(codes, pairs)
    numbers, changed = itertools.count(), []
    for number, pair in enumerate(pairs):
        used = {name for each in pair if each for name in uses.get(each.key, ())}
        words = {word for name in (*(name for _, name in used), *helpers) for word in _words(name)}
        words |= _other_meanings(pair, matching) | _other_parameters(pair)
        # An operation may have moved to or from a function that only one version has.
        near = [
            at for at, each in enumerate(pairs) if at == number or not (all(each) and all(pair))
        ]
        before, after = ([each for at in near for each in done[at, side]] for side in (0, 1))
        swaps = swaps_between((done[number, 0], done[number, 1]), (before, after))
        replaced = substitutions(codes, pair[0], pair[1]) if pair[0] and pair[1] else []
        substituted = dict(zip(replaced, numbers, strict=False))
        shared = sources.shared_by(pair)
        sides: list[Side | None] = [None, None]
        for side, definition in enumerate(pair):
            if definition:
                own, other = listed[number][side], listed[number][1 - side]
                wanted = Wanted(
                    needs=needs(own, *theirs(number, side), words | _aliases(definition, used)),
                    handled=handled[number, side],
                    swapped={each.sides[side].span for each in swaps if each.old and each.new},
                    deciding=[*odd_parts(own, other)],
                    substituted=substituted,
                    edges=moved_thresholds(own, other),
                    tidying=lone_tidying(swaps, side, (after, before)[side]),
                    truths=lone_truth_tests(swaps, side),
                    sources=sources.places_in(definition),
                )
                marks = mark(definition, wanted, numbers, is_new=side == 1)
                fed = [s for s in feeding(own, wanted.needs, wanted.sources) if s in shared]
                sides[side] = marked.setdefault(
                    definition, Side(definition, wanted.needs, marks, fed)
                )
        constants = {
            (codes[1].layout.module_name(path), name): codes[1].outline(path).values[name]
            for path, name in sorted(used)
            if name in codes[1].outline(path).values and not _is_field(codes[1], Symbol(path, name))
            if (path, name) not in equal and not _has_only_moved(matching, Symbol(path, name))
        }
        symbols = [Symbol(*each.key) for each in pair if each]
        is_used = any(each in uses for each in symbols)
        only_moved = len(symbols) == 2 and not is_used and matching.are_alike(*symbols)
        changed.append(Changed(sides[0], sides[1], constants, swaps, used, only_moved))
    return changed


def _has_only_moved(matching: Matching, constant: Symbol) -> bool:
    match = matching.counterparts(constant)
    return match is not None and matching.are_alike(*match)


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
                own[side] = of_helper(helper.node, callers)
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
