"""Ranking functions by how much a simpler version is worth, and how well it could be verified."""

import math
from collections.abc import Collection, Mapping, Sequence

from ouroboros.records.spec import FunctionSpec, Hotspot, ModuleSpec
from ouroboros.syntax.effects import Kind

FEW_LINES = 3  # without a branch, so short a function has nothing to lose
LINES_A_POINT = 5  # length adds to complexity, but far less than a branch does
DAMPING = 4  # some fifty commits, or callers, double a score
# A replay refuses these, so less of such a function can be compared.
HARD_TO_REPLAY = {Kind.FILES, Kind.NETWORK, Kind.PROCESSES}
SHARE_COMPARED = 0.7  # a guess at what is left, for each of those kinds


def rank(
    modules: Sequence[ModuleSpec],
    churn: Mapping[str, int],
    read_only: Collection[str],
    suite_was_run: bool,
    untested: bool = False,
) -> list[Hotspot]:
    """Every function that is worth a contest, best first.

    With `untested`, those that no test enters follow the others.
    """
    called = (f for module in modules for f in module.functions if f.callers)
    callers = {str(function.unit): function.callers for function in called}
    hotspots = [
        _hotspot(function, churn.get(module.path, 0), callers, suite_was_run)
        for module in modules
        if module.path not in read_only
        for function in module.functions
        if (function.tests or untested or not suite_was_run) and _has_room(function)
    ]
    return sorted(hotspots, key=lambda hotspot: -hotspot.score)


def _has_room(function: FunctionSpec) -> bool:
    size = function.size
    return function.cyclomatic > 1 or size.cognitive > 0 or size.sloc > FEW_LINES


def _hotspot(
    function: FunctionSpec, churn: int, callers: Mapping[str, Sequence[str]], suite_was_run: bool
) -> Hotspot:
    size = function.size
    complexity = size.cognitive + size.excess + size.sloc / LINES_A_POINT
    reached = set(function.callers)
    for caller in function.callers:
        reached.update(callers.get(caller, ()))
    radius = len(reached)
    verifiability = SHARE_COMPARED ** sum(each.kind in HARD_TO_REPLAY for each in function.effects)
    if suite_was_run:
        verifiability *= len(function.tests) / (len(function.tests) + 1)
    # Logarithms, so that a busy or much-used function counts for more but cannot outweigh the rest.
    weight = (1 + math.log1p(churn) / DAMPING) * (1 + math.log1p(radius) / DAMPING)
    return Hotspot(
        unit=function.unit,
        score=round(complexity * weight * verifiability, 2),
        complexity=round(complexity, 1),
        churn=churn,
        blast_radius=radius,
        verifiability=round(verifiability, 2),
    )
