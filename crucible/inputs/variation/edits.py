"""Random edits of a case: of a value, of its sequence of calls, or of how its result is used.

Each gives the edited case, or None if it found nothing to edit.
"""

import re
from dataclasses import replace

from crucible.change.hints import Hint
from crucible.inputs.cases import LATER, RECEIVER, Case, Slot, Step
from crucible.inputs.variation.atoms import LARGEST, MAX_LENGTH
from crucible.inputs.variation.cases import CaseVariation, Start
from crucible.values import nodes
from crucible.values.nodes import (
    ATOMS,
    NUMBERS,
    TEXTS,
    Kind,
    Node,
    bare,
    node_of,
    value_of,
    with_text,
)

# Each step costs a call, and makes a counterexample harder to read.
MAX_STEPS = 5


def one_value(variation: CaseVariation, start: Start) -> Case | None:
    case = start.case
    spots = variation.spots_in(case)
    if not spots:
        return None
    chosen = variation.rng.choice([slot for slot, _ in case.slots()])
    slot, spot = variation.rng.choice([each for each in spots if each[0] == chosen] or spots)
    others = (each.node for at, each in spots if at != slot or each is not spot)
    near = [node for node in others if node.kind in ATOMS]
    held = (nodes.fields(each.node).values() for _, each in spots if each.node.kind == Kind.OBJECT)
    near += (node for values in held for node in values if node.kind in ATOMS)
    if spot.node.kind == Kind.OBJECT and variation.rng.random() < 0.6:
        rebuilt = variation.values.by_constructor(spot.node)
        opened = Start(variation.put(case, slot, spot, rebuilt))
        return one_value(variation, opened) if rebuilt else None
    new, guessed = variation.values.vary(spot, near)
    return replace(variation.put(case, slot, spot, new), guessed=case.guessed or guessed)


def all_numbers(variation: CaseVariation, start: Start) -> Case:
    """Rounding differs only on unround numbers, and on several at once."""
    case = start.case
    for slot, spot in variation.spots_in(case)[:30]:
        if spot.node.kind == Kind.FLOAT:
            new = round(variation.rng.uniform(0, 20), variation.rng.choice((1, 1, 2)))
            case = variation.put(case, slot, spot, node_of(new))
        elif spot.node.kind == Kind.INT and variation.rng.random() < 0.5:
            case = variation.put(case, slot, spot, node_of(variation.rng.randint(0, 12)))
    return case


def answer_comparison(variation: CaseVariation, start: Start) -> Case | None:
    """Turn one side of a comparison into the other, wherever it seems to have come from."""
    case = start.case
    have, want = variation.rng.sample(list(variation.rng.choice(start.operands)), 2)
    spots = variation.spots_in(case)
    if isinstance(have, str) != isinstance(want, str):
        return None
    if (slot := _left_at_default(case, have)) and variation.rng.random() < 0.5:
        return case.with_slot(slot, node_of(want))
    if not isinstance(have, str) and abs(want) < LARGEST:
        want += variation.rng.choice((0, 0, 1, -1))
        numbers = [
            (slot, spot)
            for slot, spot in spots
            if spot.node.kind in NUMBERS and abs(value_of(spot.node)) < LARGEST
        ]
        exact = [each for each in numbers if value_of(each[1].node) == have]
        may_be_a_length = variation.rng.random() < (0.2 if numbers else 0.6)
        if may_be_a_length and (sized := _resized(variation, case, have, want)):
            return sized
        if numbers and (exact or variation.rng.random() < 0.6):
            slot, spot = variation.rng.choice(exact or numbers)
            old = value_of(spot.node)
            new = old + want - have
            if have and not exact and variation.rng.random() < 0.5:
                new = old * want / have
            if abs(new) < LARGEST:
                return variation.put(case, slot, spot, node_of(type(old)(new)))
            return None
    sought = re.compile(re.escape(str(have)), re.IGNORECASE)
    texts = [(slot, s) for slot, s in spots if s.node.kind in TEXTS and sought.search(s.node.data)]
    if not texts:
        return None
    slot, spot = variation.rng.choice(texts)
    found, text = variation.rng.choice(list(sought.finditer(spot.node.data))), spot.node.data
    new = with_text(spot.node, f"{text[: found.start()]}{want}{text[found.end() :]}")
    return variation.put(case, slot, spot, new)


def _resized(variation: CaseVariation, case: Case, have: float, want: float) -> Case | None:
    """The number may be a length, of which one of the texts makes up a part."""
    more = want - have
    if type(more) is not int or not 0 < abs(more) <= MAX_LENGTH:
        return None
    spots = variation.spots_in(case)
    texts = [(slot, s) for slot, s in spots if s.node.kind == Kind.STR and len(s.node.data) > -more]
    if not texts:
        return None
    slot, spot = variation.rng.choice(texts)
    length = len(spot.node.data) + more
    return variation.put(case, slot, spot, node_of(spot.node.data.ljust(length, "x")[:length]))


def _left_at_default(case: Case, value: object) -> Slot | None:
    """A parameter that has this value without being given it."""
    for name, parameter in case.subject.parameters.items():
        default = getattr(parameter.default, "value", None)
        if name not in case.steps[-1].arguments and repr(default) == repr(value):
            return len(case.steps) - 1, name
    return None


def option(variation: CaseVariation, start: Start) -> Case | None:
    """Give an optional argument, or leave one out."""
    case = start.case
    index = len(case.steps) - 1
    optional = [each for each in case.subject.parameters.values() if not each.required]
    if not optional:
        return None
    parameter = variation.rng.choice(optional)
    if parameter.name in case.steps[index].arguments and variation.rng.random() < 0.5:
        return case.with_slot((index, parameter.name), None)
    value = variation.argument(parameter)
    return case.with_slot((index, parameter.name), value) if value else None


def sequence(variation: CaseVariation, start: Start) -> Case | None:
    """Put another call in front, or take one away."""
    case = start.case
    *before, last = case.steps
    if before and (len(case.steps) >= MAX_STEPS or variation.rng.random() < 0.2):
        del before[variation.rng.randrange(len(before))]
        return case.with_steps(*before, last)
    step: Step | None = variation.rng.choice(case.steps)
    roll = variation.rng.random()
    if roll < 0.35:
        step = variation.rng.choice(variation.steps[last.subject.owner] or [last])
    elif roll < 0.7 and case.receiver:
        step = variation.invent_step(variation.rng.choice(variation.siblings(last.subject)))
        if step and (fuller := _with_tested_type(variation, step)):
            step, case = fuller, replace(case, guessed=True)
    if step is None or not variation.may_precede(step.subject, last.subject):
        return None
    before.insert(variation.rng.randint(0, len(before)), step)
    return case.with_steps(*before, last)


def _with_tested_type(variation: CaseVariation, step: Step) -> Step | None:
    """`*args` take anything, and the object may keep it for the code that asks its type."""
    starred = [p.name for p in step.subject.parameters.values() if p.stars == "*" and not p.hint]
    kinds = [name for tested in variation.clues.tested.values() for name in tested]
    item = variation.hints.make(Hint(variation.rng.choice(kinds))) if starred and kinds else None
    more = {starred[0]: Node(Kind.TUPLE, None, item)} if item else {}
    return Step(step.subject, {**step.arguments, **more}) if more else None


def drive(variation: CaseVariation, start: Start) -> Case:
    case = start.case
    after = node_of(variation.rng.choice((0, 1, 1, 2, 3)))
    stop = Node(Kind.CALL, "builtins:KeyboardInterrupt")
    error = variation.values.error()
    drive = variation.rng.choice(
        ((), (after,), (after, error), (after, error), (after, stop), (node_of(20), after))
    )
    return replace(case, drive=drive)


def reseeded(variation: CaseVariation, start: Start) -> Case:
    """At another time, and with other random numbers."""
    return replace(start.case, seed=variation.rng.randrange(100))


def surrounded(variation: CaseVariation, start: Start) -> Case:
    case = start.case
    return replace(case, surroundings=(variation.rng.choice(variation.surroundings),))


def environment(variation: CaseVariation, start: Start) -> Case:
    case = start.case
    name, given = variation.rng.choice([*variation.clues.variables]), dict(case.environ)
    given[name] = variation.values.atoms.text(given.get(name, "")).replace("\0", "")
    return replace(case, environ=tuple(given.items()))


def duck(variation: CaseVariation, start: Start) -> Case | None:
    case = start.case
    for slot, node in case.slots():
        if slot[1] in variation.clues.ducks and slot != LATER and node.kind != Kind.OFFERING:
            duck = Node(Kind.OFFERING, sorted(variation.clues.ducks[slot[1]]), node)
            return replace(case.with_slot(slot, duck), guessed=True)
    return None


def subclass(variation: CaseVariation, start: Start) -> Case | None:
    case = start.case
    if case.receiver is None or bare(case.receiver).kind not in (Kind.OBJECT, Kind.CALL, Kind.NAME):
        return None
    receiver = Node(Kind.SUBCLASSED, variation.overridable, case.receiver)
    return replace(case.with_slot(RECEIVER, receiver), guessed=True)


def follow_lead(variation: CaseVariation, start: Start) -> Case | None:
    case = start.case
    lead = variation.rng.choice(variation.leads)
    name, value = variation.rng.choice([*lead.steps[-1].arguments.items()] or [("", nodes.NONE)])
    similar = [each for each in case.subject.parameters if name and name in each]
    if similar and variation.rng.random() < 0.8:
        slot = (len(case.steps) - 1, variation.rng.choice(similar))
        if value.kind == Kind.BOOL:  # the caller's flag may be the opposite one
            value = node_of(variation.rng.random() < 0.5)
        return replace(case.with_slot(slot, value), guessed=True)
    atoms = [
        inner
        for _, inner in nodes.walk(value)
        if inner.kind in (Kind.STR, Kind.BYTES, Kind.INT, Kind.FLOAT)
    ]
    spots = [(slot, spot) for slot, spot in variation.spots_in(case) if spot.node.kind in ATOMS]
    if not atoms or not spots:
        return None
    (slot, spot), atom = variation.rng.choice(spots), variation.rng.choice(atoms)
    if spot.node.kind == atom.kind == Kind.STR and spot.node.data.count(" ") > 1:
        words = spot.node.data.split(" ")
        words.insert(variation.rng.randint(0, len(words)), atom.data)
        atom = node_of(" ".join(words))
    if atom.kind != spot.node.kind and not spot.is_member:
        return None
    return replace(
        variation.put(case, slot, spot, atom), guessed=case.guessed or atom.kind != spot.node.kind
    )
