"""A function as a program for a stack machine, and the assembler that writes one.

Variables, temporaries and the exceptions being handled all live on the one stack, so what a
version keeps alive can be read from it. The depth at each instruction is known beforehand.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from crucible.proof.limits import Budget
from crucible.proof.opcodes import Op, Opcode
from crucible.proof.values import ANY, Value


@dataclass(eq=False)
class Label:
    depth: int | None = None
    address: int = -1


class Operation(NamedTuple):
    """Something that can run the user's code or raise. Performing it is an event."""

    kind: Op
    detail: Hashable
    operands: int
    results: tuple[int, ...]
    """The types of each."""
    raises: bool = True

    def __str__(self) -> str:
        return self.kind if self.detail is None else f"{self.kind} {self.detail}"


class LoopLabels(NamedTuple):
    again: Label
    after: Label
    cleanups: int
    """How many lie outside it."""


class Cleanup(NamedTuple):
    """What `finally`, `with` or `except ... as` does on every way out."""

    depth: int
    region: "Region"
    write: Callable[[], None]


@dataclass(frozen=True)
class Region:
    """What surrounds an instruction."""

    handler: Label | None = None
    handling: int | None = None
    """The slot of the exception that is being handled."""
    cleanups: tuple[Cleanup, ...] = ()
    loop: LoopLabels | None = None
    frames: int = 0
    """How many helpers and comprehensions were inlined around it."""


class Instruction(NamedTuple):
    code: Opcode
    argument: Any
    region: Region


class Assembler:
    def __init__(self, budget: Budget, depth: int) -> None:
        self.budget, self.depth = budget, depth
        self.instructions: list[Instruction] = []
        self.region = Region()

    def emit(self, code: Opcode, argument: object = None, growth: int = 0) -> None:
        self.budget.spend()
        self.instructions.append(Instruction(code, argument, self.region))
        self.depth += growth

    def push(self, value: Value) -> None:
        self.emit(Opcode.PUSH, value, 1)

    def copy(self, slot: int) -> None:
        """A negative slot counts from the top, here and in `lift`."""
        self.emit(Opcode.COPY, slot, 1)

    def lift(self, slot: int) -> None:
        self.emit(Opcode.LIFT, slot)

    def trim(self, depth: int, keep: int = 0) -> None:
        """Drop all that lies above a depth, but for the top `keep` values."""
        self.emit(Opcode.TRIM, slice(depth, self.depth - keep), depth + keep - self.depth)

    def pop(self) -> None:
        self.trim(self.depth - 1)

    def perform(
        self,
        kind: Op,
        operands: int,
        detail: Hashable = None,
        results: tuple[int, ...] = (ANY,),
        raises: bool = True,
    ) -> None:
        operation = Operation(kind, detail, operands, results, raises)
        self.emit(Opcode.PERFORM, operation, len(results) - operands)

    def jump(self, label: Label) -> None:
        self.emit(Opcode.JUMP, label)
        self._reaches(label)

    def jump_if(self, answer: bool, label: Label) -> None:
        """Takes True or False from the stack."""
        self.emit(Opcode.JUMP_IF, (answer, label), -1)
        self._reaches(label)

    def place(self, label: Label) -> None:
        if label.depth is not None:
            self.depth = label.depth
        label.depth, label.address = self.depth, len(self.instructions)
        self.emit(Opcode.LABEL)

    def _reaches(self, label: Label) -> None:
        assert label.depth in (None, self.depth)
        label.depth = self.depth

    @contextlib.contextmanager
    def within(self, region: Region | None = None, **changes: Any) -> Iterator[None]:
        outer, self.region = self.region, replace(region or self.region, **changes)
        yield
        self.region = outer

    def unwind(self, outside: int, keep: int = 0) -> None:
        """Write a copy of each cleanup that a jump leaves, the innermost first."""
        for cleanup in reversed(self.region.cleanups[outside:]):
            self.trim(cleanup.depth, keep)
            with self.within(cleanup.region):
                cleanup.write()
