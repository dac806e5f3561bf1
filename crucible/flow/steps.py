"""The steps of a flow, and the paths on which they stand."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

from crucible.change.code import Definition
from crucible.flow.values import Frame, Origin, Value, either, leaves

TO = " over "


class Verb(Enum):
    """The value completes "it ...", with the subject and the detail in their places."""

    TRUTH = "tests {0} for truth"
    NONE = "compares {0} with None"
    IDENTITY = "asks whether {0} is `{1}` itself"
    EQUALITY = "compares {0} for equality"
    STAND_IN = "compares {0} with a literal that stands for something missing"
    FALLBACK = "uses {0} only where something else is missing"
    CLASS = "tests {0} for the class `{1}`"
    ABILITY = "asks whether {0} has `{1}`"
    ATTRIBUTES = "takes all the attributes of {0}"
    POSITION = "takes item {1} of {0}"
    HASH = "hashes {0}"
    KEY = "looks {0} up"
    """In a collection that may or may not hash it."""
    ORDER = "orders {0}"
    LENGTH = "takes the length of {0}"
    ITERATION = "iterates over {0}"
    UNPACKING = "unpacks {0} into {1} parts"
    SUBSCRIPT = "subscripts {0}"
    MEMBERSHIP = "looks for a member of {0}"
    ARITHMETIC = "computes with {0}"
    IN_PLACE = "adds to {0} in place"
    UPDATE = "runs `{1}`"
    """A statement that sets a variable from its own value."""
    SCALING = "{1}"
    """A product that is divided, or a quotient that is multiplied."""
    TEXT = "makes a text of {0}"
    METHOD = "calls `{1}` on {0}"
    HANDING = "hands {0} to `{1}`"
    READ = "reads {0}"
    STORE = "changes {0}"
    REPLACING = "puts another object in {0}"
    """This comes with a `STORE` that does not change the old one."""
    CALL = "calls `{1}`"
    """One of the project's functions or classes."""
    PROPERTY = "reads the property `{1}`"
    REPETITION = "collects {0} again for each item of `{1}`"
    CALLBACK = "calls {0}"
    LIBRARY_CALL = "calls the library's `{1}`"
    RAISE = "raises {1}"
    YIELD = "yields"
    PREFERENCE = "prefers {1}"
    QUESTION = "asks `{1}`"
    """One part of a condition, with its variables resolved."""


class Answer(NamedTuple):
    question: str
    truth: bool
    is_of_a_flag: bool = False
    """Whether it only repeats what an earlier branch decided, in a way that is not followed."""


@dataclass(frozen=True)
class Path:
    """What holds at one point of a function, by whichever way it is reached."""

    variables: Mapping[tuple[Frame, str], Value] = field(default_factory=dict)
    earlier: int = 0
    """A bit for each step that may have come before."""
    answers: frozenset[Answer] = frozenset()
    """Those that every way here has had."""


def joined(paths: Iterable[Path | None]) -> Path | None:
    """None stands for a point that cannot be reached."""
    if len(live := [each for each in paths if each]) < 2:
        return live[0] if live else None
    names = dict.fromkeys(name for each in live for name in each.variables)
    return Path(
        {name: either(*(each.variables.get(name, ()) for each in live)) for name in names},
        reduce(or_, (each.earlier for each in live)),
        frozenset.intersection(*(each.answers for each in live)),
    )


@dataclass(frozen=True, eq=False)
class Step:
    verb: Verb
    subject: Origin | None
    """None for a plain value."""
    detail: str
    number: int
    path: Path
    statement: ast.AST
    handled: frozenset[str]
    """The errors that are caught around it."""
    loops: tuple[ast.AST, ...]
    live: tuple[Origin, ...]
    """What those loops go through, as opposed to a copy of it."""
    inside: str
    """The unchanged function that it stands in, if it does."""
    operands: Mapping[str, Value] = field(default_factory=dict)
    """Of a call, by parameter, or what is stored."""
    callees: tuple[Definition, ...] = ()
    """All that a call may lead to."""
    question: ast.expr | None = None
    """With its variables resolved."""
    written: ast.expr | None = None
    """The same, as it stands in the function."""

    @property
    def values(self) -> list[Origin]:
        """Its subject, and the operands of a call."""
        given = (each for value in self.operands.values() for each in leaves(value))
        return [each for each in (self.subject, *given) if each]

    @property
    def gist(self) -> tuple[Verb, Origin | None, str]:
        """What it does, but for the operands of a call. Which object has a method is one."""
        return self.verb, None if self.verb is Verb.CALL else self.subject, self.detail

    @cached_property
    def signature(self) -> object:
        """Equal for the same step in both versions."""
        given = (each for value in self.operands.values() for each in leaves(value))
        return self.gist, frozenset(given)

    def may_follow(self, other: "Step") -> bool:
        """Within one round of the loops that both stand in."""
        return bool(self.path.earlier >> other.number & 1)

    def __str__(self) -> str:
        return self.verb.value.format(self.subject or "a value", self.detail)


def preference(first: str, second: str) -> str:
    """The detail of a `PREFERENCE`."""
    return f"`{first}`{TO}`{second}`"


def opposite(detail: str) -> str:
    return TO.join(detail.partition(TO)[::-2])


def by_detail(steps: Iterable[Step], *verbs: Verb) -> dict[str, list[Step]]:
    found = defaultdict(list)
    for step in (each for each in steps if each.verb in verbs):
        found[step.detail].append(step)
    return found
