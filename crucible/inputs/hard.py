"""The hard values and surroundings that every swap is given, one after another."""

import ast
import string
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, cycle, islice, permutations

from crucible.change.synonyms import ZONES, Synonyms
from crucible.inputs.cases import RECEIVER, Case, Slot
from crucible.inputs.hard_values import HARD, extreme_arguments
from crucible.inputs.variation.cases import CaseVariation
from crucible.inputs.variation.values import Spot
from crucible.values.nodes import (
    ATOMS,
    SCALARS,
    Kind,
    Node,
    bare,
    field,
    fields,
    node_of,
    numbered,
    pair,
    sort_of,
    value_of,
)

# A case may hold hundreds of values. Those that reach the change come first.
MAX_SPOTS = 4
MUTABLE = (Kind.LIST, Kind.DICT, Kind.SET, Kind.OBJECT, Kind.CALL)
# Shorter values turn up anyway, and longer ones make a replay slow.
LENGTHS, LONGEST_LIST_OF_RECORDS = (6, 2000), 130
FREE_FORM = {"Any", "object", "dict"}
Located = tuple[Case, Slot, Spot]


class HardCases:
    """`flowing` is always what the changed operations were given when the case ran."""

    def __init__(self, variation: CaseVariation) -> None:
        self.variation = variation

    def edges(self, case: Case, flowing: Collection[object]) -> Iterator[Case]:
        """The few edits that are worth making to every string and number."""
        first = [(case, slot, spot) for slot, spot in self.variation.spots_in(case)[:MAX_SPOTS]]
        deeper = (each for each in self.variation.holding(case, flowing) if each not in first)
        for base, slot, spot in (*first, *islice(deeper, MAX_SPOTS)):
            if self._is_free(spot):
                for value in self.variation.values.atoms.edges(value_of(spot.node)):
                    yield self.variation.put(base, slot, spot, node_of(value))

    def telling(
        self, case: Case, flowing: Collection[object], known: Sequence[Synonyms]
    ) -> Iterator[Case]:
        """With the values that are known to tell a swapped operation from its near-synonyms."""
        spots = self._sources(case, flowing)
        for each in known:
            yield from (
                replace(case, surroundings=(one,), varied=True) for one in each.surroundings
            )
            for located in spots:
                for value in each.values:
                    for varied in self._with(located, value, flowing):
                        yield replace(varied, surroundings=each.surroundings[:1])
                if each.subclasses:
                    yield self._put(located, Node(Kind.STANDIN, ["of_a_subclass"], located[2].node))
            yield from self._pairs(spots, each.pairs)
            yield from self._subclasses(case) if each.subclasses else ()
            yield from self._unlike_json(case) if each.serialises else ()
            yield from self._links(case) if each.paths else ()

    def awkward(self, case: Case, flowing: Collection[object]) -> Iterator[Case]:
        """With the values that are hard for any operation."""
        for located in self._sources(case, flowing):
            for value in (*HARD[str].extreme, *HARD[int].extreme, *HARD[float].extreme):
                yield from islice(self._with(located, value, flowing), 2)
        for slot, spot in self.variation.spots_in(case)[: 3 * MAX_SPOTS]:
            yield from (self.variation.put(case, slot, spot, each) for each in self._shapes(spot))

    def surrounded(self, case: Case) -> Iterator[Case]:
        """On another machine, among other files, and with the files edited between two calls."""
        for each in (*ZONES, "ascii_locale()"):
            yield replace(case, surroundings=(each,), varied=True)
        for slot, spot in self.variation.spots_in(case):
            if spot.node.kind == Kind.PLACE:
                yield replace(case.with_steps(*case.steps, case.steps[-1]), edited=True)
                for other in _other_files(spot.node):
                    varied = self.variation.put(case, slot, spot, other)
                    yield from (varied, replace(varied, surroundings=("ascii_locale()",)))

    def aliased(self, case: Case) -> Iterator[Case]:
        """With one object in two places, as in a transfer from an account to itself."""
        last = len(case.steps) - 1
        given = [(slot, node) for slot, node in case.slots() if slot[0] == last or slot == RECEIVER]
        for (_, node), (slot, other) in combinations(given, 2):
            if node.kind in MUTABLE and sort_of(node) == sort_of(other):
                yield case.with_slot(slot, node)

    def sized(self, case: Case) -> Iterator[Case]:
        """With a text or a list as long as one of the code's numbers, and just beyond that."""
        limits = self.variation.clues.sizes(*LENGTHS)[-MAX_SPOTS:]
        for slot, spot in self.variation.spots_in(case)[:MAX_SPOTS]:
            for length in (limit + more for limit in limits for more in (0, 1)):
                for node in _of_length(spot.node, length):
                    yield self.variation.put(case, slot, spot, node)

    def _sources(self, case: Case, flowing: Collection[object]) -> list[Located]:
        anywhere = ((case, slot, spot) for slot, spot in self.variation.spots_in(case))
        found: list[Located] = []
        for each in (*self.variation.holding(case, flowing), *anywhere):
            # One of each role, or a long list would use them all up.
            if self._is_free(each[2]) and all(each[2].role != other[2].role for other in found):
                found.append(each)
        return found[:MAX_SPOTS]

    def _is_free(self, spot: Spot) -> bool:
        is_atom = spot.node.kind in SCALARS
        return is_atom and not self.variation.hints.is_literal(spot.hint)

    def _put(self, located: Located, node: Node) -> Case:
        return replace(self.variation.put(*located, node), guessed=True)

    def _with(self, located: Located, value: object, flowing: Collection[object]) -> Iterator[Case]:
        spot, new = located[2], node_of(value)
        if spot.node.kind == new.kind == Kind.STR:
            texts = _around(spot.node.data, new.data, flowing)
            yield from (self._put(located, node_of(text)) for text in texts)
        elif new.kind == spot.node.kind or any(
            new.kind in o.kinds for o in self.variation.hints.options(spot.hint)
        ):
            yield self._put(located, new)

    def _pairs(self, spots: list[Located], pairs: Sequence[tuple[str, str]]) -> Iterator[Case]:
        texts = [each for each in spots if each[2].node.kind == Kind.STR]
        for (case, slot, spot), other in permutations(texts, 2):
            for one, another in pairs if other[0] is case else ():
                first = self.variation.put(case, slot, spot, node_of(one))
                yield self.variation.put(first, other[1], other[2], node_of(another))

    def _subclasses(self, case: Case) -> Iterator[Case]:
        for slot, spot in self.variation.spots_in(case)[:MAX_SPOTS]:
            if spot.node.kind in (Kind.LIST, Kind.TUPLE, Kind.DICT, Kind.SET, Kind.BYTES):
                yield self._put(
                    (case, slot, spot), Node(Kind.STANDIN, ["of_a_subclass"], spot.node)
                )

    def _unlike_json(self, case: Case) -> Iterator[Case]:
        """Where no hint forbids them: a tuple for a list, and a number for a key."""
        for slot, spot in self.variation.spots_in(case)[: 3 * MAX_SPOTS]:
            node, located = spot.node, (case, slot, spot)
            if {option.name for option in self.variation.hints.options(spot.hint)} - FREE_FORM:
                continue
            if node.kind == Kind.LIST and spot.path:
                yield self._put(located, Node(Kind.TUPLE, None, *node.children))
            elif node.kind == Kind.DICT and "[" not in ast.unparse(spot.hint or ast.Pass()):
                yield self._put(located, node.having(*node.children, pair(node_of(1), node_of(1))))

    def _links(self, case: Case) -> Iterator[Case]:
        for slot, spot in self.variation.spots_in(case)[:MAX_SPOTS]:
            if spot.node.kind == Kind.STR or spot.node.data == "pathlib:Path":
                for target in ("../real", "../missing"):
                    files = {"../real": None, "../real/.hidden": b"", ".": target}
                    parts = (field(name, node_of(content)) for name, content in files.items())
                    link = Node(Kind.PLACE, ["folder/link", spot.node.kind == Kind.STR], *parts)
                    yield self._put((case, slot, spot), link)

    def _shapes(self, spot: Spot) -> Iterator[Node]:
        """Hard dates and decimals, and other collections that its hint allows."""
        hints, node = self.variation.hints, spot.node
        for first in extreme_arguments(node.data) if node.kind == Kind.VALUE else ():
            yield node.having(*map(node_of, first), *node.children[len(first) :])
        for option in hints.options(spot.hint):
            if option.name == "Mapping" and node.kind == Kind.DICT:
                yield from (
                    Node(Kind.CALL, name, node)
                    for name in ("types:MappingProxyType", "collections:UserDict")
                )
            elif option.name in ("Sequence", "Iterable", "Collection") and node.kind == Kind.LIST:
                yield from (
                    Node(Kind.TUPLE, None, *node.children),
                    Node(Kind.TUPLE, None, *node.children[:1]),
                )
            elif option.name.lower() == "tuple" and not hints.is_fixed(option):
                item = hints.invent(option.arguments[0]) if option.arguments else node
                yield Node(Kind.TUPLE, None, *filter(None, [item]))


def _of_length(node: Node, length: int) -> Iterator[Node]:
    if node.kind == Kind.STR:
        filled = (node.data + string.ascii_lowercase * length)[:length]
        yield from map(node_of, (filled, f" {filled[1:]}"))
    elif (
        node.kind == Kind.LIST
        and node.children
        and all(each.kind in ATOMS for each in node.children)
    ):
        items = islice(cycle(node.children), length)
        yield Node(Kind.LIST, None, *map(numbered, items, range(length)))
    elif node.kind == Kind.LIST and node.children and length <= LONGEST_LIST_OF_RECORDS:
        yield Node(Kind.LIST, None, *islice(cycle(map(bare, node.children)), length))


def _around(text: str, token: str, flowing: Collection[object]) -> list[str]:
    """The token at its ends, inside it, and beside the parts of it that reach the change."""
    parts = [
        each for each in flowing if isinstance(each, str) and each and each != text and each in text
    ]
    beside = (
        text.replace(part, new, 1)
        for part in parts[:2]
        for new in (part + token, token + part, token)
    )
    inside = text.replace(" ", token, 1) if " " in text else text[:1] + token + text[1:]
    return [*dict.fromkeys((text + token, token + text, inside, token, *beside))]


def _other_files(place: Node) -> Iterator[Node]:
    files = fields(place)
    name = next((name for name, content in files.items() if content.kind == Kind.BYTES), None)
    if name is None:
        return

    def having(name: str, content: Node) -> Node:
        return place.having(*(field(key, each) for key, each in {**files, name: content}.items()))

    content = value_of(files[name])
    for other in (
        "\u00e9".encode() + content,
        b"\xef\xbb\xbf" + content,
        content.replace(b"\n", b"\r\n"),
        content.rstrip(),
    ):
        yield having(name, node_of(other))
    for each in [key for key in files if key != "."][:MAX_SPOTS]:
        for other_name in (f".{each}", each.upper(), f"inner/{each}", f"{each}~"):
            yield having(other_name, files[each])
        yield having(f"link-{each}", node_of(each))
        yield having(f"broken-{each}", node_of("missing"))
        yield having(f"folder-{each}", node_of(None))
