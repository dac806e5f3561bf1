"""A sheet: one case with holes for its texts and numbers, and many ways to fill them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from crucible.inputs.cases import Case
from crucible.inputs.variation.cases import CaseVariation, Located, Start
from crucible.values.nodes import NUMBERS, TEXTS, Kind, Node, node_of, value_of, with_text

Variant = Sequence[tuple[int, Any]]
"""The holes that get other values."""
MOST_HOLES = 10
# A value that was seen to reach the change is edited so many times as often as another.
REACHING = 6
EDITS = (1, 1, 1, 2, 2, 2, 3, 4, 6)


@dataclass(frozen=True)
class Sheet:
    variation: CaseVariation
    case: Case
    holes: Sequence[Located]
    weights: Sequence[int]
    flowing: Sequence[object]

    @property
    def values(self) -> list[Any]:
        """Bytes are texts here, with a character for each."""
        nodes = (each.spot.node for each in self.holes)
        return [each.data if each.kind in TEXTS else value_of(each) for each in nodes]

    def with_holes(self) -> Case:
        nodes = (Node(Kind.HOLE, (n, each.spot.node.kind)) for n, each in enumerate(self.holes))
        return self._with([*enumerate(nodes)])

    def filled(self, variant: Variant) -> Case:
        def node(hole: int, value: Any) -> Node:
            own = self.holes[hole].spot.node
            return Node(own.kind, value) if own.kind in TEXTS else node_of(value)

        return self._with([(hole, node(hole, value)) for hole, value in variant])

    def variants(self, count: int) -> list[Variant]:
        """The first leaves it as it is."""
        rng, values = self.variation.rng, self.values
        texts = [each for each in values if isinstance(each, str)]
        numbers = [each for each in values if type(each) in (int, float)]
        parts = [each for each in self.flowing if isinstance(each, str) and each]
        found: dict[Variant, None] = {(): None}
        for edits in rng.choices(EDITS, k=count):
            edited = dict[int, Any]()
            for hole in rng.choices(range(len(values)), self.weights, k=edits):
                value = edited.get(hole, values[hole])
                edited[hole] = self._other(hole, value, texts, numbers, parts)
            found[(*edited.items(),)] = None
        return [*found]

    def _other(
        self, hole: int, value: Any, texts: list[str], numbers: list[float], parts: list[str]
    ) -> Any:
        atoms, node = self.variation.values.atoms, self.holes[hole].spot.node
        if node.kind in TEXTS:
            return with_text(node, atoms.within(value, parts, texts)).data
        if node.kind == Kind.BOOL:
            return not value
        return (atoms.integer if node.kind == Kind.INT else atoms.real)(value, numbers)

    def _with(self, nodes: Sequence[tuple[int, Node]]) -> Case:
        case = self.case
        for hole, node in nodes:
            _, slot, spot = self.holes[hole]
            case = self.variation.put(case, slot, spot, node)
        return case


def sheet_of(variation: CaseVariation, start: Start) -> Sheet | None:
    """None if it has nothing to vary. An object that holds a value of note may be opened."""
    rng, reaching = variation.rng, [*variation.holding(start.case, start.flowing)]
    case = rng.choice([start.case, *(each.case for each in reaching[:MOST_HOLES])])
    of_note = {(each.slot, each.spot.path) for each in reaching if each.case is case}
    holes = [
        Located(case, slot, spot)
        for slot, spot in variation.spots_in(case)
        if spot.node.kind in (*TEXTS, *NUMBERS, Kind.BOOL)
        if not variation.hints.is_literal(spot.hint)
    ]
    weighted = [(h, REACHING if (h.slot, h.spot.path) in of_note else 1) for h in holes]
    weighted.sort(key=lambda each: -each[1] * rng.random())
    if not (chosen := weighted[:MOST_HOLES]):
        return None
    return Sheet(variation, case, [h for h, _ in chosen], [w for _, w in chosen], start.flowing)
