"""Mixing two inputs, so that one call takes a branch of each.

Two conditions that excluded each other may not do so after a rewrite. Every branch can then be
covered, and every mutant killed, without the one call that shows it.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product

from crucible.inputs.cases import Case, Slot
from crucible.inputs.variation.cases import CaseVariation, Start
from crucible.inputs.variation.values import Spot
from crucible.values.nodes import Kind, text_of

# Of the items of a list, so many give and take values. The cost grows with the square.
PLACES_A_ROLE = 4
CASES_A_PAIR = 30
Places = dict[str, list[tuple[Slot, Spot]]]


def crossed(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """The case after its partner's earlier calls, and with one of that one's values at a time."""
    if start.partner:
        yield from islice(_crossed(variation, start.case, start.partner), CASES_A_PAIR)


def _crossed(variation: CaseVariation, case: Case, other: Case) -> Iterator[Case]:
    case = replace(case, guessed=case.guessed or other.guessed)
    *earlier, last = case.steps
    if other.steps[:-1]:
        yield case.with_steps(*earlier, *other.steps[:-1], last)
    for name, node in other.steps[-1].arguments.items():
        if name not in last.arguments:
            yield case.with_slot((len(earlier), name), node)
    case = _constructed(variation, case)
    theirs = _places(variation, _constructed(variation, other))
    for role, ours in _places(variation, case).items():
        for (slot, spot), (_, given) in product(ours, theirs[role]):
            if text_of(given.node) != text_of(spot.node):
                yield variation.put(case, slot, spot, given.node)


def _places(variation: CaseVariation, case: Case) -> Places:
    """Those in the receiver and in the last call's arguments, by role."""
    found: Places = defaultdict(list)
    for slot, spot in variation.spots_in(case):
        if slot[0] in (-1, len(case.steps) - 1) and len(found[spot.role]) < PLACES_A_ROLE:
            found[spot.role].append((slot, spot))
    return found


def _constructed(variation: CaseVariation, case: Case) -> Case:
    """With its objects made by their constructors, whose arguments can be exchanged."""
    for places in _places(variation, case).values():
        for slot, spot in places:
            if spot.node.kind == Kind.OBJECT:
                case = variation.put(case, slot, spot, variation.values.by_constructor(spot.node))
    return case
