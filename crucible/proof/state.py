"""Where both versions are, what they hold, and what is known about it.

A state has an address and a stack for each version. Its facts are the answers that this path has
taken to silent tests. Both stacks draw on the same symbols, so a slot of one version is known to
equal a slot of the other just when they hold the same value.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from crucible.proof.values import Form, Value, leaves, replaced

Question = tuple[str, Value, Value]
"""A silent test, such as `is`, and its operands."""
FLEETING = ("truth", "catches")
"""An event can change the answers to these."""


class Symbols:
    def __init__(self) -> None:
        self._numbers = itertools.count()

    def new(self, types: int) -> Value:
        return Value(Form.SYMBOL, next(self._numbers), types)


@dataclass
class State:
    addresses: list[int]
    stacks: list[list[Value]]
    facts: dict[Question, bool]
    may_meet: bool = False
    """Another path may lead to its next event too."""
    released: list[tuple[int, object]] = field(default_factory=list)
    """Since the last event: each side that overwrote a variable, and the symbol that was in it."""
    retests: int = 0
    """Since the last event: how many more truth tests the old version repeated than the new."""

    def copy(self) -> "State":
        stacks = [[*stack] for stack in self.stacks]
        facts, released = {**self.facts}, [*self.released]
        return State([*self.addresses], stacks, facts, self.may_meet, released, self.retests)

    def replace(self, old: Value, new: Value) -> "State":
        """On both sides: what is learnt about a value is true wherever it is held."""
        for stack in self.stacks:
            stack[:] = [replaced(v, old, new) if v.parts or v == old else v for v in stack]
        self.facts = {
            (test, replaced(a, old, new), replaced(b, old, new)): answer
            for (test, a, b), answer in self.facts.items()
        }
        return self

    def forget(self) -> None:
        """What holds only until the next event."""
        self.released.clear()
        self.retests = 0
        if self.facts:
            self.facts = {q: answer for q, answer in self.facts.items() if q[0] not in FLEETING}

    def share(self, old: Value, new: Value, symbols: Symbols) -> None:
        """Take an empty container of each version to be the same one. Any pairing is sound."""
        symbol = symbols.new(old.types)
        self.replace(old, symbol).replace(new, symbol)

    def share_all(self, symbols: Symbols) -> None:
        """Pair what can be paired: first by the variables that they were made for."""
        olds, news = ([*dict.fromkeys(unshared(stack))] for stack in self.stacks)
        for by_variable in (True, False):
            for old, new in itertools.product([*olds], [*news]):
                alike = old.types == new.types and old in olds and new in news
                if alike and (not by_variable or _variable(old) == _variable(new)):
                    self.share(old, new, symbols)
                    olds.remove(old)
                    news.remove(new)


def unshared(values: list[Value]) -> Iterator[Value]:
    return (leaf for leaf in leaves(values) if leaf.form == Form.NEW)


def _variable(container: Value) -> object:
    assert isinstance(container.key, tuple)
    return container.key[-1]


def generalised(stored: State, other: State, symbols: Symbols) -> State:
    """The narrowest state that covers both. It equals `stored` if that covers the other.

    Each distinct pair of a stored value and the other's becomes one symbol, so slots that are
    equal in both states stay equal. That finds loop invariants and renamed variables.
    """
    pairs: dict[tuple[Value, Value], Value] = {}
    meaning: dict[Value, Value] = {}

    def merged(a: Value, b: Value) -> Value:
        if a.form != Form.SYMBOL and a[:3] == b[:3] and len(a.parts) == len(b.parts):
            return a._replace(parts=tuple(map(merged, a.parts, b.parts))) if a.parts else a
        if (found := pairs.get((a, b))) is None:
            if a.form == Form.SYMBOL and a not in meaning and not b.types & ~a.types:
                found, meaning[a] = a, b
            else:
                found = symbols.new(a.types | b.types)
            pairs[a, b] = found
        return found

    def translated(value: Value) -> Value | None:
        return meaning.get(value) if value.form == Form.SYMBOL else None if value.parts else value

    both = zip(stored.stacks, other.stacks, strict=True)
    stacks = [[merged(a, b) for a, b in zip(*pair, strict=True)] for pair in both]
    facts = {
        (test, a, b): answer
        for (test, a, b), answer in stored.facts.items()
        if (x := translated(a)) and (y := translated(b)) and other.facts.get((test, x, y)) is answer
    }
    return State([*stored.addresses], stacks, facts)
