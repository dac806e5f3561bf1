"""What is known about operations on Python's own types. All else is an event.

An operation is *silent* if it can neither run the project's code nor raise, as `is` or comparing
two exact ints. The versions need not agree on silent operations. If the answer to one is unknown,
`Split` continues with a state for each answer, which remembers it as a fact.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from crucible.proof.opcodes import Op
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
    NOTHING,
    OBJECT,
    SCALAR,
    STR,
    TRUE,
    TYPES,
    Form,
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
TEXT_RESULTS = {
    **dict.fromkeys(("join", "lower", "upper", "strip", "lstrip", "rstrip"), STR),
    **dict.fromkeys(("startswith", "endswith", "isdigit"), BOOL),
    **dict.fromkeys(("split", "splitlines"), LIST),
}
"""Likewise for the methods of an exact `str`."""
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
LENDERS = (Op.GET_ITEM, Op.CALL, Op.CALL_WITH_STARS, Op.AWAIT, Op.YIELD, Op.YIELD_FROM)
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
    if value.form == Form.CONSTANT and not value.types & (FLOAT | SCALAR):
        return bool(value.key)
    if value.form == Form.TUPLE:
        return bool(value.parts)
    if value.types == BOOL:
        raise Split(state.copy().replace(value, TRUE), state.replace(value, FALSE))
    if value.types in (INT, STR):
        return not compared(state, "==", value, constant(0 if value.types == INT else ""))
    return state.facts.get(("truth", value, value))


def silently(state: State, operation: Operation, operands: Sequence[Value]) -> list[Value] | None:
    """The results, if the operation can neither run the user's code nor raise."""
    kind, detail = operation.kind, operation.detail
    first, last = (operands[0], operands[-1]) if operands else (TRUE, TRUE)
    if kind == Op.IS:
        answer = _identical(state, first, last)
        return None if answer is None else [boolean(answer)]
    if kind == Op.COMPARE and first.types == last.types and first.types in (INT, STR):
        test, swap, negate = COMPARISONS[detail]
        return [boolean(compared(state, test, *operands[:: -1 if swap else 1]) != negate)]
    if kind == Op.GET_ATTRIBUTE and first.types in TYPES:
        method = str(detail)
        if not method.startswith("_") and hasattr(TYPES[first.types], method):
            return [Value(Form.METHOD, method, OBJECT, (first,))]
    if kind == Op.UNPACK and first.form == Form.TUPLE and detail == (False,) * len(first.parts):
        return [*reversed(first.parts)]
    if kind == Op.CATCHES:
        classes = last.parts if last.form == Form.TUPLE else (last,)
        if all(each.form == Form.EXCEPTION_CLASS for each in classes):
            return [boolean(any(asked(state, "catches", first, each) for each in classes))]
    return None


def refined(operation: Operation, operands: Sequence[Value]) -> Operation:
    """The same operation, with what the types of its operands say about it."""
    first = operands[0] if operands else TRUE
    if operation.kind == Op.CALL and first.form == Form.BUILTIN and first.key in RESULTS:
        return operation._replace(results=(RESULTS[str(first.key)],))
    if operation.kind == Op.CALL and first.form == Form.METHOD and first.key == "append":
        plain = len(operands) == 2 and not operation.detail
        return operation._replace(results=(NONE,), raises=not plain)
    is_of_a_text = first.form == Form.METHOD and first.parts[0].types == STR
    if operation.kind == Op.CALL and is_of_a_text and first.key in TEXT_RESULTS:
        return operation._replace(results=(TEXT_RESULTS[str(first.key)],))
    is_operator = operation.kind in (Op.OPERATOR, Op.OPERATOR_IN_PLACE)
    if is_operator and operation.detail in CLOSED.get(first.types, ()):
        alike = all(each.types == first.types for each in operands)
        return operation._replace(kind=Op.OPERATOR, results=(first.types,)) if alike else operation
    return operation


def keeps_operands(operation: Operation, operands: Sequence[Value]) -> bool:
    """Whether they are sure to live until the event is over."""
    ours = operands and operands[0].form in (Form.BUILTIN, Form.EXCEPTION_CLASS, Form.METHOD)
    return operation.kind not in LENDERS or (operation.kind == Op.CALL and bool(ours))


def shows_identity(operation: Operation, operands: Sequence[Value]) -> bool:
    """Whether it could tell apart two objects that are one value here, as two equal tuples are."""
    is_id = operation.kind == Op.CALL and operands[0] == Value(Form.BUILTIN, "id", OBJECT)
    singletons = (TRUE, FALSE, NOTHING, constant(...))
    made = (each for each in operands if each.form == Form.CONSTANT or each.parts)
    return (is_id or operation.kind == Op.IS) and any(each not in singletons for each in made)


def _identical(state: State, a: Value, b: Value) -> bool | None:
    if a.form == Form.CONSTANT:
        a, b = b, a
    if b.form == Form.CONSTANT and b.types == NONE:
        return is_one_of(state, a, b) if a.form != Form.GLOBAL else asked(state, "is", a, b)
    if b.form == Form.CONSTANT and b.types == BOOL:
        if a.types == BOOL:
            return truth(state, a) is b.key
        return bool(a.types & BOOL) and asked(state, "is", a, b)
    made = (Form.CONSTANT, Form.NEW, Form.TIME)
    if any(leaf.form in made for leaf in leaves((a, b))) or a.parts or b.parts:
        return None
    return a == b or asked(state, "is", *sorted((a, b), key=repr))


def compared(state: State, test: str, a: Value, b: Value) -> bool:
    if a.form == b.form == Form.CONSTANT:
        return ANSWERS[test](a.key, b.key)
    if a == b:
        return test == "=="
    return asked(state, test, *(sorted((a, b), key=repr) if test == "==" else (a, b)))
