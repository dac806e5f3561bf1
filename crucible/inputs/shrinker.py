"""Making a counterexample as small as it can be while it still shows the difference."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

from crucible.inputs import written
from crucible.inputs.cases import LATER, Case
from crucible.inputs.scripts import Unwritable, script_of
from crucible.inputs.variation.values import Values
from crucible.values import nodes
from crucible.values.nodes import NUMBERS, Kind, Node, node_of, value_of

# Shrinking only makes an example easier to read, so it gets a few seconds at most.
MAX_ROUNDS = 40
MAX_TRIED = 150
BATCH = 25


def shrink(case: Case, values: Values, failing: Callable[[Sequence[Case]], list[Case]]) -> Case:
    """`failing` returns those of some cases that still show the difference, in their order."""
    for _ in range(MAX_ROUNDS):
        size = size_of(case)
        sized = ((size_of(each), each) for each in _simpler(case, values))
        smaller = sorted((pair for pair in sized if pair[0] < size), key=lambda pair: pair[0])
        ordered = [each for _, each in smaller[:MAX_TRIED]]
        batches = (ordered[at : at + BATCH] for at in range(0, len(ordered), BATCH))
        better = next((each for batch in batches for each in failing(batch)), None)
        if better is None:
            break
        case = better
    return case


def size_of(case: Case) -> tuple[float, str]:
    try:
        script = script_of(case)
    except Unwritable:
        return float("inf"), ""
    return script.size + bool(case.seed), str(script)


def _simpler(case: Case, values: Values) -> Iterator[Case]:
    if case.written:
        yield from written.simpler(case)
    *before, last = case.steps
    yield from (case.with_steps(*fewer, last) for fewer in (*_without_parts(before), before[1:]))
    yield replace(case, drive=(), varied=True)
    yield replace(case, environ=(), varied=True)
    yield replace(case, seed=0, varied=True)
    yield replace(case, surroundings=(), varied=True)
    yield replace(case, edited=False, varied=True)
    for call in case.then:
        yield replace(case, then=(call,) if len(case.then) > 1 else (), varied=True)
    for slot, node in case.slots():
        parameter = case.steps[slot[0]].subject.parameters[slot[1]] if slot[0] >= 0 else None
        if slot == LATER or (parameter and not parameter.required):
            yield case.with_slot(slot, None)
        for spot in values.spots(node, parameter.hint if parameter else None, slot[1])[:60]:
            for new in _smaller(spot.node, values):
                yield case.with_slot(slot, nodes.replaced(node, spot.path, new))


def _smaller(node: Node, values: Values) -> Iterator[Node]:
    kind = node.kind
    if kind in NUMBERS and abs(number := value_of(node)) < float("inf"):
        # Exact, since a whole number may be too large for a float.
        parts = (Fraction(number) * tenths / 10 for tenths in (10, 5, 1, 9))
        tries = (0, 1, *map(int, parts))
        yield from (node_of(type(number)(each)) for each in (*tries, round(number, 1), abs(number)))
    elif kind in (Kind.STR, Kind.BYTES):
        words = node.data.split(" ")
        yield from (Node(kind, " ".join(fewer)) for fewer in _without_parts(words))
        yield from (Node(kind, "".join(fewer)) for fewer in _without_parts(list(node.data)))
    elif kind == Kind.OBJECT and (made := values.by_constructor(node)):
        yield made
    elif kind in (Kind.LIST, Kind.SET, Kind.FROZENSET, Kind.STREAM, Kind.CALLBACK, Kind.PLACE):
        yield from (node.having(*fewer) for fewer in _without_parts(node.children))
    elif kind == Kind.DICT:
        loose = (each for each in node.children if each.key.data not in values.clues.needed_keys)
        yield from (_without(node, each) for each in loose)
    elif kind == Kind.CALL:
        optional = {
            name for name, required in values.constructors.get(node.data, ()) if not required
        }
        named = (
            each for each in node.children if each.kind == Kind.FIELD and each.data in optional
        )
        yield from (_without(node, each) for each in named)


def _without(node: Node, child: Node) -> Node:
    return node.having(*(each for each in node.children if each is not child))


def _without_parts(items: list[Any]) -> Iterator[list[Any]]:
    """With a half taken out, then a quarter, and so on."""
    span = len(items)
    while span and len(items) / span <= 16:
        yield from (items[:at] + items[at + span :] for at in range(0, len(items), span))
        span //= 2
