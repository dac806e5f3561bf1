"""A doubt, and the two versions of a function as the finders of doubts read them."""

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from crucible.change.code import Definition
from crucible.change.obligations import Change
from crucible.doubts.bodies import Bodies, Body, Reach
from crucible.doubts.experiments import Experiment
from crucible.flow import Step
from crucible.proof import unreachable


@dataclass(frozen=True)
class Doubt:
    condition: str
    """What changed, and when that makes a difference, in the user's terms."""
    remedy: str
    """What would settle it."""
    experiment: Experiment | None = None
    is_hunch: bool = False
    """It is worth its experiment, but holds nothing back if that cannot be made."""


@dataclass(frozen=True)
class Version:
    bodies: Bodies
    function: Definition
    wide: Reach
    """The function, and all that it may call."""
    near: Reach
    """Without the public functions that both versions call, which answer for themselves."""


@dataclass(frozen=True)
class Rewrite:
    change: Change
    bodies: tuple[Bodies, Bodies]
    functions: tuple[Definition, Definition]
    flows: tuple[Sequence[Step], Sequence[Step]]

    @property
    def old(self) -> Version:
        return self._versions[0]

    @property
    def new(self) -> Version:
        return self._versions[1]

    @property
    def own(self) -> tuple[Body, Body]:
        """The function alone, in each version."""
        return self.old.near.bodies[0], self.new.near.bodies[0]

    @cached_property
    def dead_outcomes(self) -> Collection[tuple[ast.expr, bool | None]]:
        """The old version's conditions, each with an answer that it never gives."""
        code, (path, qualname) = self.change.old, self.functions[0].key
        return unreachable(code.module(path), qualname, code, path).outcomes

    @cached_property
    def _versions(self) -> list[Version]:
        pairs = [*zip(self.bodies, self.functions, strict=True)]
        wide = [bodies.reach(bodies.of(function)) for bodies, function in pairs]
        shared = wide[0].names & wide[1].names
        return [
            Version(bodies, function, reach, bodies.reach(bodies.of(function), without=shared))
            for (bodies, function), reach in zip(pairs, wide, strict=True)
        ]
