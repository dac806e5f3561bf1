"""Symbolic values: what both versions are known to hold, without running them."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

# The exact types that a value may have, as bits. A subclass of any of them is an OBJECT.
MISSING, NONE, BOOL, INT, FLOAT, STR, SCALAR, LIST, DICT, SET, OBJECT = (1 << n for n in range(11))
ANY = NONE | BOOL | INT | FLOAT | STR | SCALAR | LIST | DICT | SET | OBJECT
INERT = MISSING | NONE | BOOL | INT | FLOAT | STR | SCALAR
"""Nobody can tell when one of these is freed."""
TYPES: dict[int, type] = {STR: str, LIST: list, DICT: dict, SET: set}
_CONSTANTS: dict[type, int] = {type(None): NONE, bool: BOOL, int: INT, float: FLOAT, str: STR}


class Value(NamedTuple):
    """Two values that are equal here are the same object, or equal immutable ones.

    | form | key | stands for |
    | constant | the constant | itself |
    | symbol | a number | an argument, the result of an event, or what a join left unknown |
    | global, builtin, exception class | its name | what the name is bound to |
    | new | side, number, variable | an empty container that no event has received |
    | tuple, slice | | one that is made of `parts` |
    | method | its name | a method of `parts[0]`, whose type is a builtin |
    """

    form: str
    key: Hashable
    types: int
    parts: tuple["Value", ...] = ()


def constant(value: object) -> Value:
    # `1 == True` and `0.0 == -0.0`, so the key alone would confuse them.
    types = _CONSTANTS.get(type(value), SCALAR)
    return Value("constant", repr(value) if types & (FLOAT | SCALAR) else value, types)


UNBOUND = Value("constant", None, MISSING)
"""What a variable holds before it is assigned, and what an exhausted iterator gives."""
TRUE, FALSE, NOTHING = constant(True), constant(False), constant(None)


def boolean(answer: object) -> Value:
    return TRUE if answer else FALSE


def replaced(value: Value, old: Value, new: Value) -> Value:
    if value.parts:
        return value._replace(parts=tuple(replaced(part, old, new) for part in value.parts))
    return new if value == old else value


def leaves(values: Iterable[Value]) -> Iterator[Value]:
    for value in values:
        if value.parts:
            yield from leaves(value.parts)
        else:
            yield value


def held(values: Iterable[Value]) -> set[Value]:
    """The objects that these keep alive, and whose end someone could notice."""
    return {leaf for leaf in leaves(values) if leaf.form == "symbol" and leaf.types & ~INERT}
