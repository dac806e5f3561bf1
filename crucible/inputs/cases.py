"""A case: the calls that both versions are given."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from crucible.inputs.subjects import Subject
from crucible.values.nodes import NONE, Kind, Node

T = TypeVar("T")
Slot = tuple[int, str]
"""Where a value sits in a case: a step and a parameter."""
RECEIVER: Slot = (-1, "receiver")
LATER: Slot = (-1, "later")
SUPPOSED_VALUE: Slot = (-1, "supposed")
NO_ARGUMENTS = Node(Kind.LIST, None, Node(Kind.TUPLE))


class Supposition(NamedTuple):
    """Where a source of the changed code would give the value written `real`, it gives `value`."""

    source: str
    real: str
    value: Node

    @property
    def role(self) -> str:
        """An attribute is likely to hold what a parameter of its name was given."""
        return self.source.removeprefix("self").lstrip("._")


LISTENING = Supposition("", "", NONE)
"""It changes nothing, and the replay reports what its sources gave."""


@dataclass(frozen=True)
class Step:
    subject: Subject
    arguments: Mapping[str, Node]
    by_name: bool | None = None
    """Whether its arguments go by name, or by position. None names only the options."""


@dataclass(frozen=True)
class Case:
    steps: tuple[Step, ...]
    receiver: Node | None = None
    """The one object on which the methods among the steps are called."""
    later: Node | None = None
    """A list of argument tuples, for the functions that the steps hand out."""
    drive: tuple[Node, ...] = ()
    """What `standins.drive` is given besides a lazy result."""
    seed: int = 0
    """For the clock and randomness."""
    environ: tuple[tuple[str, str], ...] = ()
    surroundings: tuple[str, ...] = ()
    """Source for context managers of `probe.observe.surroundings`."""
    edited: bool = False
    """Whether the files are edited before the last step."""
    renewed: bool = field(default=False, kw_only=True)
    """Whether the last step is made on a second object, which is built as the first was."""
    then: tuple[str, ...] = ()
    """Further calls, written out, on what the steps made."""
    written: str = ""
    """Source that someone offered, whose last line is the call. It takes the place of the steps."""
    watched: tuple[str, ...] = ()
    """The variables of that source whose state is compared afterwards."""
    fresh: bool = False
    """Whether that source runs in an interpreter that has imported nothing of the target."""
    supposed: Supposition | None = None
    unbuilt: bool = False
    """Whether the receiver was recorded inside its constructor, and so fits only that one call."""
    varied: bool = False
    guessed: bool = False
    """Whether a type or shape is a guess. If the incumbent fails on it, no caller passes it."""
    misfit: bool = False
    """Whether a value is of a wrong type. Only whether the incumbent refuses it is of note."""
    strategy: str = ""
    """The name of the one that made it."""

    @property
    def subject(self) -> Subject:
        """The one under study. Steps before it only set the scene."""
        return self.steps[-1].subject

    def slots(self) -> Iterator[tuple[Slot, Node]]:
        if self.receiver:
            yield RECEIVER, self.receiver
        for index, step in enumerate(self.steps):
            yield from (((index, name), node) for name, node in step.arguments.items())
        if self.later:
            yield LATER, self.later
        if self.supposed:
            yield SUPPOSED_VALUE, self.supposed.value

    def with_slot(self, slot: Slot, node: Node | None) -> "Case":
        if slot == RECEIVER:
            return replace(self, receiver=node, varied=True)
        if slot == LATER:
            return replace(self, later=node, varied=True)
        if slot == SUPPOSED_VALUE and self.supposed and node:
            return replace(self, supposed=self.supposed._replace(value=node), varied=True)
        index, name = slot
        merged = {**self.steps[index].arguments, name: node}
        step = replace(self.steps[index], arguments={k: v for k, v in merged.items() if v})
        return self.with_steps(*self.steps[:index], step, *self.steps[index + 1 :])

    def with_steps(self, *steps: Step) -> "Case":
        return replace(self, steps=steps, varied=True)


def in_turn(sources: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first of each, then the second of each, and so on."""
    return (each for turn in zip_longest(*sources) for each in turn if each is not None)
