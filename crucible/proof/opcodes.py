"""The vocabulary of the prover's machine."""

from enum import StrEnum, auto


class Opcode(StrEnum):
    """What an instruction does. Only `PERFORM` can run the project's code."""

    PERFORM = auto()
    """An `Op`, on the top of the stack."""
    PUSH = auto()
    LOAD = auto()
    """Copies a variable to the top. It raises if that is unbound."""
    STORE = auto()
    COPY = auto()
    LIFT = auto()
    """Moves a value to the top."""
    TRIM = auto()
    """Drops values."""
    BUILD = auto()
    """A tuple or a slice, from the top values."""
    NEW = auto()
    """An empty list, dict or set."""
    TRUTH = auto()
    """Turns the top into True or False, which is an event unless the answer is known."""
    NOT = auto()
    IS_MISSING = auto()
    """Whether an iterator was exhausted."""
    LABEL = auto()
    """Paths may meet here."""
    JUMP = auto()
    JUMP_IF = auto()
    THROW = auto()
    RETURN = auto()


class Op(StrEnum):
    """The kind of an operation. Unless its operands settle the result, it is an event."""

    # Calls
    CALL = auto()
    CALL_WITH_STARS = auto()
    SUPER = auto()
    MAKE_CLOSURE = auto()
    IMPORT = auto()
    AWAIT = auto()
    YIELD = auto()
    YIELD_FROM = auto()
    # Variables that other code can see
    READ_GLOBAL = auto()
    READ_OUTER = auto()
    WRITE_VARIABLE = auto()
    MAKE_CELL = auto()
    READ_CELL = auto()
    WRITE_CELL = auto()
    READ_UNBOUND = auto()
    # Objects
    GET_ATTRIBUTE = auto()
    SET_ATTRIBUTE = auto()
    DELETE_ATTRIBUTE = auto()
    GET_ITEM = auto()
    SET_ITEM = auto()
    DELETE_ITEM = auto()
    OPERATOR = auto()
    OPERATOR_IN_PLACE = auto()
    COMPARE = auto()
    IS = auto()
    CONTAINS = auto()
    TRUTH = auto()
    MATCH = auto()
    ITER = auto()
    NEXT = auto()
    UNPACK = auto()
    # Displays and strings
    TAKE_PART = auto()
    DISPLAY = auto()
    INTERPOLATE = auto()
    CONVERT = auto()
    FORMAT = auto()
    JOIN = auto()
    # Control
    START_ASYNC_COMPREHENSION = auto()
    ENTER = auto()
    EXIT = auto()
    EXIT_WITH_EXCEPTION = auto()
    RAISE = auto()
    CATCHES = auto()
    ASSERTIONS_ARE_ON = auto()
    FAIL_ASSERTION = auto()
    RETURN = auto()
    PROPAGATE = auto()
    # Only in the search for dead branches. Each `KNOW` says what the text shows of a value.
    MARK = auto()
    INTERRUPT = auto()
    KNOW_MEMBER = auto()
    KNOW_CLASS = auto()
    KNOW_PATTERN = auto()
    NAME_GROUPS = auto()
    IS_TIMEDELTA = auto()
