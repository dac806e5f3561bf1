"""What is known about operations on Python's own types. All else is an event."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from crucible.proof.program import Operation
from crucible.proof.state import State
from crucible.proof.values import (
    BOOL,
    DICT,
    FALSE,
    FLOAT,
    INT,
    LIST,
    NONE,
    OBJECT,
    SCALAR,
    STR,
    TRUE,
    TYPES,
    Value,
    boolean,
    constant,
    leaves,
)

RESULTS = {
    **dict.fromkeys(("isinstance", "issubclass", "callable", "hasattr", "any", "all"), BOOL),
    **dict.fromkeys(("len", "ord", "int"), INT),
    **dict.fromkeys(("list", "sorted"), LIST),
    "dict": DICT,
}
"""Exact, whatever the arguments. `str` and `repr` can give a subclass."""
COMPARISONS: dict[object, tuple[str, bool, bool]] = {
    # Each as a question, with whether to swap its operands and whether to negate its answer.
    "Eq": ("==", False, False),
    "NotEq": ("==", False, True),
    "Lt": ("<", False, False),
    "Gt": ("<", True, False),
    "LtE": ("<", True, True),
    "GtE": ("<", False, True),
}
ANSWERS: dict[str, Callable[[Any, Any], bool]] = {"==": operator.eq, "<": operator.lt}
CLOSED = {INT: ("Add", "Sub", "Mult", "FloorDiv", "Mod", "USub"), STR: ("Add",)}
"""The operators that give the type that they take."""
LENDERS = ("get an item", "call", "call with stars", "Await", "Yield", "YieldFrom")
"""These can hand an operand over for good, so that it is freed while the event lasts."""


class Split(Exception):
    """A silent test whose answer is not known. Each of the states knows one answer."""

    def __init__(self, *states: State) -> None:
        self.states = states


def is_one_of(state: State, value: Value, only: Value) -> bool:
    """For the types that have one value: None, and what an unbound variable holds."""
    if value.types & only.types and value.types != only.types:
        others = value._replace(types=value.types & ~only.types)
        raise Split(state.copy().replace(value, only), state.replace(value, others))
    return value.types == only.types


def asked(state: State, test: str, a: Value, b: Value) -> bool:
    if (answer := state.facts.get((test, a, b))) is None:
        other = state.copy()
        state.facts[test, a, b], other.facts[test, a, b] = True, False
        raise Split(state, other)
    return answer


def truth(state: State, value: Value) -> bool | None:
    """None if the test is an event."""
    if value.form == "constant" and not value.types & (FLOAT | SCALAR):
        return bool(value.key)
    if value.form == "tuple":
        return bool(value.parts)
    if value.types == BOOL:
        raise Split(state.copy().replace(value, TRUE), state.replace(value, FALSE))
    if value.types in (INT, STR):
        return not compared(state, "==", value, constant(0 if value.types == INT else ""))
    return state.facts.get(("truth", value, value))


def silently(state: State, operation: Operation, operands: Sequence[Value]) -> list[Value] | None:
    """The results, if the operation can neither run the user's code nor raise."""
    name, detail = operation.name, operation.detail
    first, last = (operands[0], operands[-1]) if operands else (TRUE, TRUE)
    if name == "is":
        answer = _identical(state, first, last)
        return None if answer is None else [boolean(answer)]
    if name == "compare" and first.types == last.types and first.types in (INT, STR):
        test, swap, negate = COMPARISONS[detail]
        return [boolean(compared(state, test, *operands[:: -1 if swap else 1]) != negate)]
    if name == "get an attribute" and first.types in TYPES:
        method = str(detail)
        if not method.startswith("_") and hasattr(TYPES[first.types], method):
            return [Value("method", method, OBJECT, (first,))]
    if name == "unpack" and first.form == "tuple" and detail == (False,) * len(first.parts):
        return [*reversed(first.parts)]
    if name == "catches":
        classes = last.parts if last.form == "tuple" else (last,)
        if all(each.form == "exception class" for each in classes):
            return [boolean(any(asked(state, "catches", first, each) for each in classes))]
    return None


def refined(operation: Operation, operands: Sequence[Value]) -> Operation:
    """The same operation, with what the types of its operands say about it."""
    first = operands[0] if operands else TRUE
    if operation.name == "call" and first.form == "builtin" and first.key in RESULTS:
        return operation._replace(results=(RESULTS[str(first.key)],))
    if operation.name == "call" and first.form == "method" and first.key == "append":
        plain = len(operands) == 2 and not operation.detail
        return operation._replace(results=(NONE,), raises=not plain)
    if operation.name.startswith("operator") and operation.detail in CLOSED.get(first.types, ()):
        alike = all(each.types == first.types for each in operands)
        return operation._replace(name="operator", results=(first.types,)) if alike else operation
    return operation


def keeps_operands(operation: Operation, operands: Sequence[Value]) -> bool:
    """Whether they are sure to live until the event is over."""
    ours = operands and operands[0].form in ("builtin", "exception class", "method")
    return operation.name not in LENDERS or (operation.name == "call" and bool(ours))


def _identical(state: State, a: Value, b: Value) -> bool | None:
    if a.form == "constant":
        a, b = b, a
    if b.form == "constant" and b.types == NONE:
        return is_one_of(state, a, b) if a.form != "global" else asked(state, "is", a, b)
    if b.form == "constant" and b.types == BOOL:
        if a.types == BOOL:
            return truth(state, a) is b.key
        return bool(a.types & BOOL) and asked(state, "is", a, b)
    if any(leaf.form in ("constant", "new") for leaf in leaves((a, b))) or a.parts or b.parts:
        return None
    return a == b or asked(state, "is", *sorted((a, b), key=repr))


def compared(state: State, test: str, a: Value, b: Value) -> bool:
    if a.form == b.form == "constant":
        return ANSWERS[test](a.key, b.key)
    if a == b:
        return test == "=="
    return asked(state, test, *(sorted((a, b), key=repr) if test == "==" else (a, b)))
