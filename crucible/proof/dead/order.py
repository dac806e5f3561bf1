"""Whether what is known about the order of numbers can all be true at once."""

import itertools
from fractions import Fraction

from crucible.proof.state import State
from crucible.proof.values import FLOAT, INT, Form, Value, constant

ZERO = constant(0)
Bound = tuple[Fraction, int]
"""An upper bound on a difference. The second part is negative if it cannot be reached."""
EXACTLY: Bound = (Fraction(0), 0)


def is_possible(state: State) -> bool:
    """Each fact bounds a difference, so a contradiction is a cycle of negative length."""
    facts = [
        (test, a, b, answer)
        for (test, a, b), answer in state.facts.items()
        if test in ("<", "<=", "==") and a.types in (INT, FLOAT) and b.types in (INT, FLOAT)
    ]
    # Every comparison with NaN is false, so a false one says nothing unless NaN is ruled out.
    ordered = {term for _, a, b, answer in facts for term in (a, b) if answer}
    bounds: dict[tuple[Value, Value], Bound] = {}
    unequal = []
    for test, a, b, answer in facts:
        if not all(t in ordered or t.types == INT or t.form == Form.CONSTANT for t in (a, b)):
            continue
        if test == "==" and not answer:
            unequal.append((a, b))
        elif test == "==":
            _add(bounds, a, b, strictly=False)
            _add(bounds, b, a, strictly=False)
        else:
            _add(bounds, *((a, b) if answer else (b, a)), strictly=(test == "<") == answer)
    return _can_hold(bounds, unequal)


def _can_hold(bounds: dict[tuple[Value, Value], Bound], unequal: list[tuple[Value, Value]]) -> bool:
    terms = {term for pair in bounds for term in pair}
    for via, a, b in itertools.product(terms, repeat=3):
        if (first := bounds.get((a, via))) and (second := bounds.get((via, b))):
            both = first[0] + second[0], min(first[1], second[1])
            bounds[a, b] = min(bounds.get((a, b), both), both)
    if any(bounds.get((term, term), EXACTLY) < EXACTLY for term in terms):
        return False
    for pair in unequal:
        for a, b in (pair, pair[::-1]):
            if _at_most(bounds, a, b):
                _add(bounds, a, b, strictly=True)
                return _can_hold(bounds, [other for other in unequal if other != pair])
    return True


def _parts(value: Value) -> tuple[Value, Fraction]:
    """A constant is an offset from zero."""
    if value.form != Form.CONSTANT:
        return value, Fraction(0)
    return ZERO, Fraction(float(str(value.key)) if value.types == FLOAT else int(str(value.key)))


def _add(bounds: dict[tuple[Value, Value], Bound], a: Value, b: Value, strictly: bool) -> None:
    (x, below), (y, above) = _parts(a), _parts(b)
    whole = strictly and a.types == b.types == INT
    bound = (above - below - 1, 0) if whole else (above - below, -strictly)
    bounds[x, y] = min(bounds.get((x, y), bound), bound)


def _at_most(bounds: dict[tuple[Value, Value], Bound], a: Value, b: Value) -> bool:
    (x, below), (y, above) = _parts(a), _parts(b)
    known = EXACTLY if x == y else bounds.get((x, y))
    return known is not None and known <= (above - below, 0)
