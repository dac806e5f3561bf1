"""What follows from exact types, and from patterns, tables and the classes of `datetime`."""

import builtins
import math
from collections.abc import Collection, Sequence

from crucible.proof.dead.patterns import MOST_ANSWERS, Group, Pattern, groups_of
from crucible.proof.opcodes import Op
from crucible.proof.operations import Split, asked, compared, is_one_of, truth
from crucible.proof.program import Operation
from crucible.proof.state import State, Symbols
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
    SET,
    STR,
    TRUE,
    Form,
    Value,
    boolean,
    constant,
)

EXACT = {"bool": BOOL, "int": INT, "float": FLOAT, "str": STR, "list": LIST, "dict": DICT}
CLASSES: dict[int, type] = {
    NONE: type(None),
    SET: set,
    **{types: getattr(builtins, name) for name, types in EXACT.items()},
}
STRING_METHODS = {
    **dict.fromkeys(("lower", "upper", "strip", "lstrip", "rstrip"), STR),
    **dict.fromkeys(("startswith", "endswith", "isdigit", "isalpha", "isspace"), BOOL),
}
QUESTIONS: dict[object, tuple[str, bool]] = {
    # For floats, each with whether to swap the operands. With NaN, `<=` does not negate `>`.
    "Lt": ("<", False),
    "Gt": ("<", True),
    "LtE": ("<=", False),
    "GtE": ("<=", True),
}
DATES, TIMES, SPANS = ("date", "datetime"), ("time", "datetime"), ("timedelta",)
FIELDS = {
    # Each with the classes of `datetime` that have it, and its least and greatest value.
    "year": (DATES, 1, 9999),
    "month": (DATES, 1, 12),
    "day": (DATES, 1, 31),
    "hour": (TIMES, 0, 23),
    "minute": (TIMES, 0, 59),
    "second": (TIMES, 0, 59),
    "microsecond": (TIMES, 0, 999_999),
    "days": (SPANS, -999_999_999, 999_999_999),
    "seconds": (SPANS, 0, 86_399),
    "microseconds": (SPANS, 0, 999_999),
}
MEMBER = OBJECT << 1
"""The type of a member of a plain `Enum`, which `==` compares by identity."""
ZERO = constant(0)


class Knowledge:
    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols

    def answer(self, state: State, operation: Operation, given: Sequence[Value]) -> Value | None:
        """The result, if the operation cannot raise and more is known than the prover knows."""
        kind, detail = operation.kind, operation.detail
        if kind in (Op.TRUTH, Op.COMPARE, Op.CONTAINS, Op.GET_ATTRIBUTE, Op.GET_ITEM):
            for value in given:
                _take_each_answer(state, value)
        match kind, given:
            case Op.TRUTH, [value]:
                known = True if value.form == Form.MATCH else truth(state, value)
                return None if known is None else boolean(known)
            case Op.COMPARE, [a, b]:
                return _comparison(state, str(detail), a, b)
            case Op.CONTAINS, [item, Value(Form.TUPLE | Form.TABLE) as whole]:
                keys = whole.parts[:: 1 if whole.form == Form.TUPLE else 2]
                if _are_plain(state, item, keys):
                    return boolean(any(_is_equal(state, item, key) for key in keys))
            case Op.CONTAINS, [item, Value(Form.SOME_KEYS) as whole]:
                keys = whole.parts if _are_plain(state, item, whole.parts) else ()
                return TRUE if any(_is_equal(state, item, key) for key in keys) else None
            case Op.KNOW_MEMBER, [_]:
                return self.symbols.new(MEMBER)
            case Op.KNOW_CLASS, [_]:
                assert isinstance(detail, tuple)
                return self._time(state, detail[0], detail[1], exact=True)
            case Op.IS_TIMEDELTA, [value]:
                assert isinstance(detail, frozenset)
                return self._is_timedelta(state, value, detail)
            case Op.GET_ATTRIBUTE, [Value(Form.TIME, (_, tuple(fields)), _, values)]:
                return values[fields.index(detail)] if detail in fields else None
            case Op.IS, [Value(Form.TYPE, _, _, [value]), Value(Form.BUILTIN, name)] if (
                name in EXACT
            ):
                return boolean(_has_type(state, value, EXACT[str(name)]))
            case Op.KNOW_PATTERN, [found]:
                assert isinstance(detail, tuple)
                return found if is_one_of(state, found, NOTHING) else self.match(state, detail)
            case Op.NAME_GROUPS, [Value(Form.MATCH) as match]:
                named = zip(_groups(match), match.parts, strict=True)
                rows = (part for g, value in named if g.name for part in (constant(g.name), value))
                return Value(Form.TABLE, None, OBJECT, tuple(rows))
            case Op.GET_ATTRIBUTE, [Value(Form.MATCH | Form.TABLE) as owner]:
                if detail in (("group", "groups") if owner.form == Form.MATCH else ("get",)):
                    return Value(Form.METHOD, detail, OBJECT, (owner,))
            case Op.GET_ITEM, [owner, key]:
                return _item(state, owner, key, None)
            case Op.CALL, [function, *arguments] if not detail:
                return _call(state, function, arguments)
        return None

    def result(self, state: State, operation: Operation, given: Sequence[Value]) -> Value | None:
        """What an event gives if it does not raise, where more is known than its type."""
        match operation.kind, given:
            case Op.CALL, [Value(Form.BUILTIN, "len"), _]:
                return self._from_zero(state, INT)
            case Op.CALL, [Value(Form.BUILTIN, "abs"), Value(types=types)] if types == INT:
                return self._from_zero(state, INT)
            case Op.CALL, [Value(Form.BUILTIN, "abs"), Value(types=types)] if types == FLOAT:
                size = self.symbols.new(FLOAT)
                state.facts["<", size, ZERO] = False
                return size
            case Op.CALL, [
                Value(Form.BUILTIN, "abs"),
                Value(Form.TIME, ("timedelta", tuple(fields))),
            ]:
                return self._time(state, "timedelta", fields, exact=False)
            case Op.CALL, [Value(Form.BUILTIN, "float"), *_]:
                return self.symbols.new(FLOAT)
            case Op.CALL, [Value(Form.METHOD, name, _, [text]), *_] if text.types == STR:
                types = STRING_METHODS.get(str(name), 0)
                return self.symbols.new(types) if types else None
            case Op.OPERATOR, [a, Value(Form.CONSTANT, int(size)) as b] if (
                operation.detail == "Mod"
            ):
                if a.types == b.types == INT and size > 0:
                    remainder = self._from_zero(state, INT)
                    state.facts["<", remainder, b] = True
                    return remainder
            case Op.GET_ITEM, [Value(Form.TABLE) as table, _]:
                return self._one_of(state, table.parts[1::2])
            case Op.CALL, [Value(Form.METHOD, "get", _, [Value(Form.TABLE) as table]), _, *default]:
                return self._one_of(state, (*table.parts[1::2], *(default or [NOTHING])))
        return None

    def _from_zero(self, state: State, types: int) -> Value:
        number = self.symbols.new(types)
        state.facts["<", number, ZERO] = False
        return number

    def _one_of(self, state: State, answers: Sequence[Value]) -> Value | None:
        distinct, types = tuple(dict.fromkeys(answers)), 0
        for answer in distinct:
            types |= answer.types
        if not types:
            return None
        symbol = self.symbols.new(types)
        if len(distinct) <= MOST_ANSWERS + 1 and all(a.form == Form.CONSTANT for a in distinct):
            state.facts["among", symbol, Value(Form.CONSTANT, distinct, OBJECT)] = True
        return symbol

    def _time(self, state: State, kind: str, wanted: Collection[str], exact: bool) -> Value:
        """In a subclass the fields may carry the sign, as in pendulum's `Duration`."""
        fields = {name: self.symbols.new(INT) for name in sorted(wanted) if kind in FIELDS[name][0]}
        for name, value in fields.items():
            _, least, most = FIELDS[name]
            state.facts["<", value, constant(least if exact else -most)] = False
            state.facts["<", constant(most), value] = False
        return Value(Form.TIME, (kind, tuple(fields)), OBJECT, tuple(fields.values()))

    def _is_timedelta(self, state: State, value: Value, fields: Collection[str]) -> Value | None:
        if value.form == Form.TIME:
            return boolean(isinstance(value.key, tuple) and value.key[0] == "timedelta")
        if value.form != Form.SYMBOL or not value.types & OBJECT:
            return None
        if not asked(state, "is a timedelta", value, value):
            return FALSE
        raise Split(state.replace(value, self._time(state, "timedelta", fields, exact=False)))

    def match(self, state: State, pattern: Pattern) -> Value:
        def content(group: Group) -> Value:
            answers = [*map(constant, sorted(group.answers or ()))]
            if group.optional:
                answers.append(NOTHING)
            known = self._one_of(state, answers) if group.answers else None
            return known or self.symbols.new(STR | NONE if group.optional else STR)

        return Value(Form.MATCH, pattern, OBJECT, tuple(map(content, groups_of(*pattern) or ())))


def _groups(match: Value) -> tuple[Group, ...]:
    assert isinstance(match.key, tuple)
    return groups_of(*match.key) or ()


def _take_each_answer(state: State, value: Value) -> None:
    """If a value is one of a few constants, go on with each of them."""
    for test, subject, answers in state.facts if value.form == Form.SYMBOL else ():
        if test == "among" and subject == value:
            assert isinstance(answers.key, tuple)
            left = (each for each in answers.key if each.types & value.types)
            raise Split(*(state.copy().replace(value, each) for each in left))


def _has_type(state: State, value: Value, types: int) -> bool:
    if value.form != Form.SYMBOL and value.types & types and value.types != types:
        return asked(state, "has type", value, constant(types))
    if value.types & types and value.types != types:
        other = state.copy().replace(value, value._replace(types=value.types & ~types))
        raise Split(state.replace(value, value._replace(types=types)), other)
    return value.types == types


def _are_plain(state: State, item: Value, others: Sequence[Value]) -> bool:
    """Whether each is None, an int, a str or a member, so that `==` runs no code."""
    if item.types == STR | NONE:
        is_one_of(state, item, NOTHING)
    return all(each.types in (NONE, INT, STR, MEMBER) for each in (item, *others))


def _is_equal(state: State, a: Value, b: Value) -> bool:
    return a.types == b.types and (a.types == NONE or compared(state, "==", a, b))


def _comparison(state: State, operator: str, a: Value, b: Value) -> Value | None:
    if operator in ("Eq", "NotEq") and _are_plain(state, a, [b]):
        return boolean(_is_equal(state, a, b) == (operator == "Eq"))
    if {a.types, b.types} not in ({FLOAT}, {FLOAT, INT}) or not (_is_finite(a) and _is_finite(b)):
        return None
    if operator in ("Eq", "NotEq"):
        return boolean(asked(state, "==", a, b) == (operator == "Eq"))
    test, swap = QUESTIONS[operator]
    return boolean(asked(state, test, *((b, a) if swap else (a, b))))


def _is_finite(value: Value) -> bool:
    return (value.form, value.types) != (Form.CONSTANT, FLOAT) or math.isfinite(
        float(str(value.key))
    )


def _item(state: State, owner: Value, key: Value, default: Value | None) -> Value | None:
    if owner.form == Form.TABLE and _are_plain(state, key, keys := owner.parts[::2]):
        rows = zip(keys, owner.parts[1::2], strict=True)
        return next((value for each, value in rows if _is_equal(state, key, each)), default)
    if owner.form in (Form.MATCH, Form.TUPLE) and key.form == Form.CONSTANT:
        names = [group.name for group in _groups(owner)] if owner.form == Form.MATCH else []
        if key.types == STR and key.key in names:
            return owner.parts[names.index(str(key.key))]
        if key.types == INT and isinstance(key.key, int) and 0 <= key.key < len(owner.parts):
            return owner.parts[key.key]
    return None


def _call(state: State, function: Value, arguments: Sequence[Value]) -> Value | None:
    match function, arguments:
        case Value(Form.BUILTIN, "type"), [value]:
            return Value(Form.TYPE, None, OBJECT, (value,))
        case Value(Form.BUILTIN, "len"), [Value(Form.TUPLE) as items]:
            return constant(len(items.parts))
        case Value(Form.BUILTIN, "len"), [Value(Form.CONSTANT, str(text), types)] if types == STR:
            return constant(len(text))
        case Value(Form.BUILTIN, "isinstance"), [value, kinds] if value.types in CLASSES:
            every = kinds.parts if kinds.form == Form.TUPLE else (kinds,)
            if all(each.form == Form.BUILTIN and each.key in EXACT for each in every):
                classes = tuple(getattr(builtins, str(each.key)) for each in every)
                return boolean(issubclass(CLASSES[value.types], classes))
        case Value(Form.METHOD, "groups", _, [match]), []:
            return Value(Form.TUPLE, None, OBJECT, match.parts[1:])
        case Value(Form.METHOD, "group", _, [match]), [] | [_]:
            return _item(state, match, arguments[0] if arguments else ZERO, None)
        case Value(Form.METHOD, "get", _, [Value(Form.TABLE) as table]), [key] | [key, _]:
            _take_each_answer(state, key)
            return _item(state, table, key, arguments[1] if arguments[1:] else NOTHING)
        case Value(
            Form.METHOD, "lower" | "upper" as name, _, [Value(Form.CONSTANT, str(text))]
        ), []:
            return constant(getattr(text, name)()) if text.isascii() else None
    return None
