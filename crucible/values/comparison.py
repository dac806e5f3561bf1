"""Telling whether two observations differ, where some parts are noise."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from itertools import takewhile

from crucible.values.nodes import Kind, Node, Wire, bare, text_of

Seen = Mapping[str, Wire]
"""An observation: a tree for each aspect, such as `result`, an argument, or `stdout`."""
ABSENT = Node(Kind.ABSENT)
HEX_DIGIT, LEAST_ADDRESS_DIGITS = re.compile("[0-9a-f]"), 3
WORDS = re.compile(r"\w+|\W")


class Likeness(Enum):
    SAME = auto()
    NOISY = auto()
    """They differ only where the incumbent differs from itself. That is no agreement."""
    UNKNOWN = auto()
    """Noise hides the answer."""
    DIFFERENT = auto()


def differing_aspect(
    old: Seen, new: Seen, again: Sequence[Seen] = (), reseeded: Sequence[Seen] = ()
) -> str | Likeness:
    """The first aspect that really differs. `again` holds further runs of the incumbent.

    Those in `reseeded` had another hash seed. They excuse another order, and addresses.
    """
    verdict = Likeness.SAME
    for aspect in {**old, **new}:
        ours, theirs, *others = (seen.get(aspect, ABSENT) for seen in (old, new, *again, *reseeded))
        likeness = compare(ours, theirs, others[: len(again)])
        if (
            likeness is Likeness.DIFFERENT
            and reseeded
            and _only_addresses(ours, theirs, others[-1])
        ):
            likeness = Likeness.NOISY
        elif likeness is Likeness.DIFFERENT and reseeded:
            likeness = compare(ours, theirs, others)
            likeness = Likeness.UNKNOWN if likeness is Likeness.NOISY else likeness
        if likeness is Likeness.DIFFERENT:
            return aspect
        verdict = _worse(verdict, likeness)
    return verdict


def compare(ours: Wire, theirs: Wire, others: Sequence[Wire] = ()) -> Likeness:
    """`others` are further runs of `ours`. Where they differ from it, it is noise."""
    # Labels are numbered in order, so one differs only where a reference to it does too.
    old, new, again = bare(ours), bare(theirs), [*map(bare, others)]
    text = text_of(old)
    if text == text_of(new):
        return Likeness.SAME
    noisy = any(text_of(node) != text for node in again)
    if any(node.kind != old.kind for node in again):
        return Likeness.UNKNOWN
    if old.kind != new.kind:
        return Likeness.DIFFERENT
    if old.kind == Kind.CALLABLE and len(old.children) != len(new.children):
        return Likeness.UNKNOWN  # a partial, a method or a closure: only a call would tell
    is_a_noisy_text = noisy and old.kind == Kind.STR
    if is_a_noisy_text:
        old, new, *again = (_words(node) for node in (old, new, *again))
    elif noisy and not old.children:
        return Likeness.NOISY
    if noisy and any(_is_shuffled(old, node) for node in again):
        same_members = _members(old) == _members(new)
        settled = all(_members(old) == _members(node) for node in again)
        return (
            Likeness.SAME if same_members else Likeness.DIFFERENT if settled else Likeness.UNKNOWN
        )
    if any(_shape(node) != _shape(old) for node in again):
        is_like_them = is_a_noisy_text and _has_their_ends(new, [old, *again])
        return Likeness.NOISY if is_like_them else Likeness.UNKNOWN
    if _shape(old) != _shape(new):
        return Likeness.DIFFERENT
    verdict = Likeness.SAME
    for parts in zip(*(node.children for node in (old, new, *again)), strict=True):
        verdict = _worse(verdict, compare(parts[0], parts[1], parts[2:]))
    return verdict


def _has_their_ends(text: Node, runs: Sequence[Node]) -> bool:
    """For a random token that may hold any sign. All are as long, begin and end alike, and
    have the same words that are too long to be chance."""
    own, *others = every = [[word.data for word in each.children] for each in (text, *runs)]
    start, end = _shared_start(others), _shared_start([each[::-1] for each in others])
    are_as_long = len({sum(map(len, each)) for each in every}) == 1
    fixed = {word for word in set.intersection(*map(set, others)) if len(word) > 1}
    return (
        are_as_long
        and fixed <= {*own}
        and own[: len(start)] == start
        and own[::-1][: len(end)] == end
    )


def _shared_start(texts: Sequence[Sequence[str]]) -> list[str]:
    columns = zip(*texts, strict=False)
    return [each[0] for each in takewhile(lambda words: len({*words}) == 1, columns)]


def _only_addresses(ours: Wire, theirs: Wire, elsewhere: Wire) -> bool:
    """Whether they differ only in an address that the code has wrapped, cut or padded.

    That is a text whose hexadecimal digits differ, mostly where another process has others too.
    """
    old, new, other = nodes = [*map(bare, (ours, theirs, elsewhere))]
    if text_of(old) == text_of(new):
        return True
    if all(node.kind == Kind.STR for node in nodes):
        if len({HEX_DIGIT.sub("0", node.data) for node in nodes}) > 1:
            return False
        varies = [a != c for a, b, c in zip(old.data, new.data, other.data, strict=True) if a != b]
        return len(varies) >= LEAST_ADDRESS_DIGITS and 2 * sum(varies) > len(varies)
    is_alike = _shape(old) == _shape(new) == _shape(other)
    return is_alike and all(map(_only_addresses, old.children, new.children, other.children))


def _worse(one: Likeness, other: Likeness) -> Likeness:
    return max(one, other, key=lambda likeness: likeness.value)


def _words(node: Node) -> Node:
    return Node(Kind.LIST, None, *(Node(Kind.WORD, word) for word in WORDS.findall(node.data)))


def _shape(node: Node) -> tuple[str, int]:
    return text_of(node.having()), len(node.children)


def _members(node: Node) -> list[str]:
    return sorted(map(text_of, node.children))


def _is_shuffled(one: Node, other: Node) -> bool:
    has_order = len(one.children) > 1
    return has_order and text_of(one) != text_of(other) and _members(one) == _members(other)
