"""Putting hard values and surroundings into a case, one after another.

A case may hold hundreds of values, so those that were seen to reach the change go first.
"""

import ast
import re
import string
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations, cycle, islice, permutations, product

from crucible.change.synonyms import ZONES, Synonyms
from crucible.inputs.cases import RECEIVER, Case, in_turn
from crucible.inputs.hard_values import HARD, extreme_arguments
from crucible.inputs.variation.atoms import LARGEST, SEPARATORS
from crucible.inputs.variation.cases import CaseVariation, Located, Start
from crucible.inputs.variation.hints import admitted
from crucible.inputs.variation.values import Spot
from crucible.values.nodes import (
    ATOMS,
    NUMBERS,
    SCALARS,
    TEXTS,
    Kind,
    Node,
    bare,
    field,
    fields,
    node_of,
    numbered,
    pair,
    replaced,
    sort_of,
    value_of,
    walk,
    with_text,
)

MAX_SPOTS = 4
MUTABLE = (Kind.LIST, Kind.DICT, Kind.SET, Kind.OBJECT, Kind.CALL)
# Shorter values turn up anyway, and longer ones make a replay slow.
LENGTHS, LONGEST_LIST_OF_RECORDS = (6, 2000), 130
LARGEST_EXPONENT = 64
FREE_FORM = {"Any", "object", "dict"}


def edges(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """The few edits that are worth making to every string and number."""
    case, flowing = start.case, start.flowing
    first = [Located(case, slot, spot) for slot, spot in variation.spots_in(case)[:MAX_SPOTS]]
    deeper = (each for each in variation.holding(case, flowing) if each not in first)
    for base, slot, spot in (*first, *islice(deeper, MAX_SPOTS)):
        if _is_free(variation, spot):
            is_text = spot.node.kind in TEXTS
            for value in variation.values.atoms.edges(
                spot.node.data if is_text else value_of(spot.node)
            ):
                new = with_text(spot.node, str(value)) if is_text else node_of(value)
                yield variation.put(base, slot, spot, new)


def telling(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """With the values that are known to tell a swapped operation from its near-synonyms."""
    known = dict.fromkeys(each for swap in start.swaps for each in swap.synonyms)
    return in_turn(_telling(variation, start, each) for each in known)


def _telling(variation: CaseVariation, start: Start, known: Synonyms) -> Iterator[Case]:
    case, flowing = start.case, start.flowing
    spots = _sources(variation, case, flowing)
    yield from (replace(case, surroundings=(one,), varied=True) for one in known.surroundings)
    for located in spots:
        for value in known.values:
            for varied in _with(variation, located, value, flowing):
                yield replace(varied, surroundings=known.surroundings[:1])
        if known.subclasses:
            yield _put(variation, located, _of_a_subclass(located.spot.node))
    yield from _pairs(variation, spots, known.pairs)
    if known.subclasses:
        yield from _subclasses(variation, case)
    if known.serialises:
        yield from _unlike_json(variation, case)
    if known.paths:
        yield from _links(variation, case)


def thresholds(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """Around each number of a swapped comparison, also taken as an exponent."""
    sides = (side.node for swap in start.swaps for side in swap.sides)
    nodes = (node for side in sides if isinstance(side, ast.Compare) for node in ast.walk(side))
    given = (node.value for node in nodes if isinstance(node, ast.Constant))
    limits = sorted({each for each in given if type(each) is int}, reverse=True)
    spots = _sources(variation, start.case, start.flowing)
    for limit, located in product(limits, spots):
        if (
            kind := {Kind.INT: int, Kind.FLOAT: float}.get(Kind(located.spot.node.kind))
        ) is not None:
            yield from (_put(variation, located, node_of(kind(n))) for n in _near(limit))


def duplicated(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """With an item, a line or a field twice, and then with another end, as for a repeated key."""
    case = start.case
    given = (Located(case, slot, spot) for slot, spot in variation.spots_in(case))
    for located in islice(chain(variation.holding(case, start.flowing), given), 10 * MAX_SPOTS):
        for node in islice(_with_a_near_copy(located.spot.node, start.flowing), 2 * MAX_SPOTS):
            yield variation.put(*located, node)


def _with_a_near_copy(node: Node, flowing: Collection[object]) -> Iterator[Node]:
    if node.kind in TEXTS:
        separators = [each for each in SEPARATORS if each in node.data.strip(each)]
        splits = ((each, node.data.split(each)) for each in separators[:2])
        yield from in_turn(
            [
                Node(node.kind, by.join((*parts[: at + 1], _other_end(part), *parts[at + 1 :])))
                for at, part in enumerate(parts)
                if part
            ]
            for by, parts in splits
        )
    items = node.children if node.kind == Kind.LIST else []
    copies = ((at, *part) for at, item in enumerate(items) for part in walk(bare(item)))
    scalars = [(at, path, part) for at, path, part in copies if part.kind in SCALARS]
    for at, path, part in sorted(scalars, key=lambda each: each[2].data not in flowing):
        other = node_of(_other_end(part.data) if part.kind == Kind.STR else value_of(part) + 1)
        yield node.having(
            *items[: at + 1], replaced(bare(items[at]), path, other), *items[at + 1 :]
        )


def _other_end(text: str) -> str:
    return re.sub(r"\w(?=\W*\Z)", r"\g<0>1", text)


def keywords(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """With a text of a swapped comparison in the place of each text that it was compared with."""
    pairs = [*dict.fromkeys(map(tuple, start.operands))]
    for slot, spot in variation.spots_in(start.case)[:MAX_SPOTS]:
        for have, want in pairs if spot.node.kind in TEXTS else ():
            if want in variation.keywords and isinstance(have, str) and have in spot.node.data:
                text = want.join(spot.node.data.rsplit(have, 1)) if have else want
                yield variation.put(start.case, slot, spot, with_text(spot.node, text))


def _near(limit: int) -> Iterator[float]:
    yield from (limit - 1, limit, limit + 1)
    if 1 < limit <= LARGEST_EXPONENT:
        yield from (2**limit - 1, 2**limit)
        for power in (10**limit, 10 ** (limit + 1), 10.0**-limit):
            yield from (power, power * 0.9999)


def awkward(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """With the values that are hard for any operation."""
    case, flowing = start.case, start.flowing
    for located in _sources(variation, case, flowing):
        for value in (*HARD[str].extreme, *HARD[int].extreme, *HARD[float].extreme):
            yield from islice(_with(variation, located, value, flowing), 2)
    for slot, spot in variation.spots_in(case)[: 3 * MAX_SPOTS]:
        yield from (variation.put(case, slot, spot, each) for each in _shapes(variation, spot))


def surrounded(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """On another machine, among other files, and with the files edited between two calls."""
    case = start.case
    for each in (*ZONES, "ascii_locale()"):
        yield replace(case, surroundings=(each,), varied=True)
    for slot, spot in variation.spots_in(case):
        if spot.node.kind == Kind.PLACE:
            yield replace(case.with_steps(*case.steps, case.steps[-1]), edited=True)
            for other in _other_places(spot.node):
                yield variation.put(case, slot, spot, other)
            for other in _other_files(spot.node):
                varied = variation.put(case, slot, spot, other)
                yield from (varied, replace(varied, surroundings=("ascii_locale()",)))


def aliased(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """With one object in two places, as in a transfer from an account to itself."""
    case = start.case
    last = len(case.steps) - 1
    given = [(slot, node) for slot, node in case.slots() if slot[0] == last or slot == RECEIVER]
    for (_, node), (slot, other) in combinations(given, 2):
        if node.kind in MUTABLE and sort_of(node) == sort_of(other):
            yield case.with_slot(slot, node)


def misfits(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """With an argument of a neighbouring type, which a check that was rewritten may now let in."""
    case = start.case
    for slot, node in case.slots():
        is_an_argument = slot[0] == len(case.steps) - 1 and node.kind in ATOMS
        for other in _of_other_types(value_of(node)) if is_an_argument else ():
            yield replace(case.with_slot(slot, node_of(other)), misfit=True)


def _of_other_types(value: object) -> list[object]:
    match value:
        case int():
            return [value + 0.5, str(value), None] if abs(value) < LARGEST else []
        case float():
            return [str(value), None]
        case str():
            return [value.encode(errors="replace"), [value], 1, None]
    return [value.decode("latin-1"), None] if isinstance(value, bytes) else []


def sized(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """With a text or a list as long as one of the code's numbers, and just beyond that."""
    case = start.case
    limits = variation.clues.sizes(*LENGTHS)[-MAX_SPOTS:]
    for slot, spot in variation.spots_in(case)[:MAX_SPOTS]:
        for length in (limit + more for limit in limits for more in (0, 1)):
            for node in _of_length(spot.node, length):
                yield variation.put(case, slot, spot, node)


def _sources(variation: CaseVariation, case: Case, flowing: Collection[object]) -> list[Located]:
    anywhere = (Located(case, slot, spot) for slot, spot in variation.spots_in(case))
    found: list[Located] = []
    for each in (*variation.holding(case, flowing), *anywhere):
        # One of each role, or a long list would use them all up.
        if _is_free(variation, each.spot) and all(
            each.spot.role != other.spot.role for other in found
        ):
            found.append(each)
    return found[:MAX_SPOTS]


def _is_free(variation: CaseVariation, spot: Spot) -> bool:
    is_atom = spot.node.kind in (*TEXTS, *NUMBERS)
    return is_atom and not variation.hints.is_literal(spot.hint)


def _put(variation: CaseVariation, located: Located, node: Node) -> Case:
    return replace(variation.put(*located, node), guessed=True)


def _with(
    variation: CaseVariation, located: Located, value: object, flowing: Collection[object]
) -> Iterator[Case]:
    spot, new = located.spot, node_of(value)
    if spot.node.kind in TEXTS and new.kind == Kind.STR:
        texts = _around(spot.node.data, new.data, flowing)
        yield from (_put(variation, located, with_text(spot.node, text)) for text in texts)
    elif new.kind == spot.node.kind or any(
        new.kind in admitted(o) for o in variation.hints.options(spot.hint)
    ):
        yield _put(variation, located, new)


def _pairs(
    variation: CaseVariation, spots: list[Located], pairs: Sequence[tuple[str, str]]
) -> Iterator[Case]:
    texts = [each for each in spots if each.spot.node.kind == Kind.STR]
    for (case, slot, spot), other in permutations(texts, 2):
        for one, another in pairs if other.case is case else ():
            first = variation.put(case, slot, spot, node_of(one))
            yield variation.put(first, other.slot, other.spot, node_of(another))


def _subclasses(variation: CaseVariation, case: Case) -> Iterator[Case]:
    for slot, spot in variation.spots_in(case)[:MAX_SPOTS]:
        if spot.node.kind in (Kind.LIST, Kind.TUPLE, Kind.DICT, Kind.SET, Kind.BYTES):
            yield _put(variation, Located(case, slot, spot), _of_a_subclass(spot.node))


def _unlike_json(variation: CaseVariation, case: Case) -> Iterator[Case]:
    """Where no hint forbids them: a tuple for a list, and a number for a key."""
    for slot, spot in variation.spots_in(case)[: 3 * MAX_SPOTS]:
        node, located = spot.node, Located(case, slot, spot)
        if {option.name for option in variation.hints.options(spot.hint)} - FREE_FORM:
            continue
        if node.kind == Kind.LIST and spot.path:
            yield _put(variation, located, Node(Kind.TUPLE, None, *node.children))
        elif node.kind == Kind.DICT and "[" not in ast.unparse(spot.hint or ast.Pass()):
            yield _put(
                variation, located, node.having(*node.children, pair(node_of(1), node_of(1)))
            )


def _links(variation: CaseVariation, case: Case) -> Iterator[Case]:
    for slot, spot in variation.spots_in(case)[:MAX_SPOTS]:
        if spot.node.kind == Kind.STR or spot.node.data == "pathlib:Path":
            for target in ("../real", "../missing"):
                files = {"../real": None, "../real/.hidden": b"", ".": target}
                parts = (field(name, node_of(content)) for name, content in files.items())
                link = Node(Kind.PLACE, ["folder/link", spot.node.kind == Kind.STR], *parts)
                yield _put(variation, Located(case, slot, spot), link)


def _shapes(variation: CaseVariation, spot: Spot) -> Iterator[Node]:
    """Hard dates and decimals, and other collections that its hint allows."""
    hints, node = variation.hints, spot.node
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


def _of_a_subclass(node: Node) -> Node:
    return Node(Kind.STANDIN, ["of_a_subclass"], node)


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
    as_long = text[: -len(token)] + token
    return [*dict.fromkeys((text + token, token + text, inside, token, *beside, as_long))]


def _other_places(place: Node) -> Iterator[Node]:
    """Outside the working folder, and where not even its parent is there yet."""
    name, as_text = place.data
    yield Node(Kind.PLACE, [f"folder/{name}", as_text], *place.children)
    yield Node(Kind.PLACE, [f"missing/too/{name}", as_text])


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


def respelt(variation: CaseVariation, start: Start) -> Iterator[Case]:
    """By name and by position, which a decorator's wrapper can tell apart."""
    *earlier, last = start.case.steps
    return (start.case.with_steps(*earlier, replace(last, by_name=each)) for each in (True, False))
