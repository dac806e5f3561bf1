"""Symbolic values: what both versions are known to hold, without running them."""

from collections.abc import Hashable, Iterable, Iterator
from enum import StrEnum, auto
from typing import NamedTuple

# The exact types that a value may have, as bits. A subclass of any of them is an OBJECT.
MISSING, NONE, BOOL, INT, FLOAT, STR, SCALAR, LIST, DICT, SET, OBJECT = (1 << n for n in range(11))
ANY = NONE | BOOL | INT | FLOAT | STR | SCALAR | LIST | DICT | SET | OBJECT
INERT = MISSING | NONE | BOOL | INT | FLOAT | STR | SCALAR
"""Nobody can tell when one of these is freed."""
TYPES: dict[int, type] = {STR: str, LIST: list, DICT: dict, SET: set}
_CONSTANTS: dict[type, int] = {type(None): NONE, bool: BOOL, int: INT, float: FLOAT, str: STR}


class Form(StrEnum):
    """What a value stands for, and so what its key holds."""

    CONSTANT = auto()
    """The key is the constant."""
    SYMBOL = auto()
    """An argument, the result of an event, or what a join left unknown. The key is a number."""
    GLOBAL = auto()
    """What the name in the key is bound to, as for the next two."""
    BUILTIN = auto()
    EXCEPTION_CLASS = auto()
    NEW = auto()
    """An empty container that no event has received. The key is its side, number and variable."""
    TUPLE = auto()
    SLICE = auto()
    METHOD = auto()
    """The key names it. It is bound to the one part, whose type is a builtin."""
    # Only in the search for dead branches.
    MEMBER = auto()
    """Of an enum."""
    TABLE = auto()
    """A dict whose parts are each key, followed by its value."""
    SOME_KEYS = auto()
    """A dict that has at least these parts as keys."""
    MATCH = auto()
    """The key is the pattern, and the parts are the groups."""
    TIME = auto()
    """The key has its class of `datetime`, and the names of the fields that are its parts."""
    TYPE = auto()
    """Of the one part."""


class Value(NamedTuple):
    """Two values that are equal here are the same object, or equal immutable ones."""

    form: Form
    key: Hashable
    types: int
    parts: tuple["Value", ...] = ()


def constant(value: object) -> Value:
    # `1 == True` and `0.0 == -0.0`, so the key alone would confuse them.
    types = _CONSTANTS.get(type(value), SCALAR)
    return Value(Form.CONSTANT, repr(value) if types & (FLOAT | SCALAR) else value, types)


UNBOUND = Value(Form.CONSTANT, None, MISSING)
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
    return {leaf for leaf in leaves(values) if leaf.form == Form.SYMBOL and leaf.types & ~INERT}
