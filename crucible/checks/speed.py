"""The speed check: the challenger's work grows no faster, and is not much more on the tests' calls.

Work is measured in two ways. The lines of Python that a call runs are counted, which gives the same
number on every machine, but misses what happens inside C, as in `x in items` or `items.pop(0)`. The
CPU time of its thread sees that too, but a busy machine adds to it. So time, the least of several
rounds, stands against a challenger only where the count agrees, or by far more than noise can add.

For growth, a few inputs are enlarged fourfold again and again, until a call takes long enough to be
measured. A version's *order* is the exponent between two sizes: 1 is linear, and 2 quadratic.
"""

import ast
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from crucible.change.changed import Changed
from crucible.change.obligations import ObligationKind
from crucible.checks.results import Check, Result, ResultBuilder
from crucible.compare.trials import Trial, within
from crucible.evidence import Evidence
from crucible.inputs.scripts import Script
from ouroboros.records.reasons import Reason
from ouroboros.target.hosts import Host, side_by_side
from probe.messages import Axis, Growth, Style, Work

# Enough for a slowdown to stand out, and cheap beside the search.
MAX_INPUTS, MAX_TESTS = 30, 10
# A busy machine seldom disturbs so many timings of one input, and never by this factor.
ROUNDS, NOISE = 5, 5
# Less than this for a call is lost in everything around it.
NOTICEABLE_SECONDS, NOTICEABLE_LINES = 50e-6, 1000
# Less than this in all can come from a cold cache.
MEASURABLE_SECONDS = 0.005
# And this much for a single call.
COLD_SECONDS = 20e-6

STEP = 4
SIZES = [STEP**power for power in range(1, 10)]
COUNTED_SIZES = [16, 64, 256]
# Inputs grow until one takes this long to make and to run.
ENOUGH_SECONDS = 0.015
# So many inputs are tried for each axis, to find so many that can be grown.
MOST_TRIED, MOST_GROWN = 6, 2
# Sorting, and data that outgrows a cache, add less than these to an order.
HIGHER_ORDER, SUPERLINEAR = 0.5, 1.6
# A loop in Python can be this much slower than the same loop in C, whose turns are not counted.
PYTHON_TO_C = 20
STYLES: dict[Axis, Sequence[Style]] = {
    "collections": ("nested", "shifted", "plain"),
    "calls": ("shifted",),
    "text": ("shifted", "plain"),
    "number": ("plain",),
}
GROWN = {
    "collections": "its collections {size:,} times as large",
    "calls": "{size:,} such calls in a row",
    "text": "its text {size:,} times as long",
    "number": "its number raised to {size:,}",
}

Measure = Callable[[bool], Sequence[Sequence[Work]]]
"""Runs both versions once, counting lines or not. For each version, its work on every input."""


class Unmeasured(Exception):
    """A process was lost, which says nothing about either version."""


class Cost(NamedTuple):
    """Of one input, on each version."""

    old: float
    new: float


def check_speed(evidence: Evidence, family: Collection[Changed]) -> Iterator[Result]:
    """A function and its new helpers are measured together."""
    allowed = evidence.pair.target.settings.crucible.slowdown
    unproved = [each for each in family if each not in evidence.proofs]
    marks = {mark for each in unproved for mark in each.marks}
    reaching = _reaching(evidence, marks)
    try:
        ratios = [slowdown(way, allowed) for way in _ways(evidence, marks, reaching)]
        ratio = max(filter(None, ratios), default=None)
        growth = _worse_growth(evidence, unproved, reaching) if ratio == 1 else None
    except Unmeasured:
        ratio = growth = None
    for obligation, changed in evidence.obligations(ObligationKind.FUNCTION, family):
        answer = ResultBuilder(Check.SPEED, obligation)
        if changed in evidence.proofs or (ratio == 1 and not growth):
            yield answer.passed()
        elif growth:
            yield answer.failed(Reason.GROWS_FASTER, None, **growth)
        elif ratio:
            yield answer.failed(Reason.SLOWER, ratio=f"{ratio:,.1f}")
        else:
            yield answer.not_run(Reason.UNTIMED)


def slowdown(measure: Measure, allowed: float) -> float | None:
    """How many times slower the challenger is, or 1 if within bounds. None if no call ran."""
    counted = measure(True)
    old_calls, new_calls = (sum(work["items"] for work in each) for each in counted)
    if not (old_calls and new_calls):
        return None
    lines = Cost(*(sum(work["lines"] for work in each) for each in counted))
    runs_more_lines = lines.new > allowed * lines.old + NOTICEABLE_LINES * old_calls

    def is_slower(costs: Sequence[Cost]) -> bool:
        old, new = _total(costs)
        if runs_more_lines:
            return new > allowed * old + NOTICEABLE_SECONDS * old_calls
        return new > NOISE * allowed * old + NOTICEABLE_SECONDS * old_calls + MEASURABLE_SECONDS

    costs = _in_every_round(measure, is_slower)
    return _ratio(_total(costs)) if costs else 1


def _in_every_round(measure: Measure, holds: Callable[[list[Cost]], bool]) -> list[Cost] | None:
    """The least time of each input, if `holds` is true of those after each round.

    Noise only adds time. The first round clears nobody, as noise on the incumbent would clear too.
    """
    least = _seconds(measure(False))
    for _ in range(ROUNDS - 1):
        pairs = zip(least, _seconds(measure(False)), strict=False)
        least = [Cost(min(best.old, now.old), min(best.new, now.new)) for best, now in pairs]
        if not holds(least):
            return None
    return least


def _reaching(evidence: Evidence, marks: set[int]) -> list[Trial]:
    """The tests' own calls if any reach the marks, and the largest first."""
    agreed = (trial for trial in evidence.shadow.agreed() if not marks.isdisjoint(trial.marks))
    plain = [trial for trial in agreed if not (trial.case.environ or trial.case.surroundings)]
    recorded = [trial for trial in plain if not trial.case.varied]
    # Among several calls, the work may be another function's.
    alone = [trial for trial in plain if len({step.subject for step in trial.case.steps}) == 1]
    return sorted(recorded or alone or plain, key=lambda trial: -trial.script.size)


def _ways(evidence: Evidence, marks: set[int], reaching: Sequence[Trial]) -> Iterator[Measure]:
    """In replays, and in the tests too if they make calls that cannot be replayed."""
    if scripts := [trial.script for trial in within(reaching, MAX_INPUTS)]:
        yield partial(_in_replays, evidence.pair.replayers, scripts)
    are_recorded = any(not trial.case.varied for trial in reaching)
    unrecorded = evidence.in_place.recording.get("unrecorded", ())
    tests = [test for test, hits in evidence.in_place.hits.items() if not marks.isdisjoint(hits)]
    if tests := [test for test in tests if not are_recorded or test in unrecorded]:
        yield partial(_in_tests, evidence, tests[:MAX_TESTS])


def _in_replays(
    hosts: Sequence[Host], scripts: Sequence[Script], counted: bool
) -> list[list[Work]]:
    orders = [script.orders() for script in scripts]
    replies = side_by_side(hosts, lambda probe, _: probe.work_on(scripts=orders, counted=counted))
    if any(len(reply) < len(scripts) for reply in replies):
        raise Unmeasured
    return replies


def _in_tests(evidence: Evidence, tests: Sequence[str], counted: bool) -> list[list[Work]]:
    pair = evidence.pair
    old, new = pair.in_tests(
        lambda probe, side: probe.work_in_tests(
            tests=tests,
            subjects=[each[side].place for each in evidence.subjects],
            counted=counted,
            timeout=pair.timeout,
        )
    )
    if old is None or new is None:
        raise Unmeasured
    return [[old], [new]]


def _worse_growth(
    evidence: Evidence, family: Collection[Changed], reaching: Sequence[Trial]
) -> dict[str, object] | None:
    """The facts of an input on which the challenger's work grows faster, if there is one."""
    literals = sorted({text for each in family for text in _literals(each)})
    for axis, styles in STYLES.items():
        grown = 0
        for trial in _on_many_paths(reaching):
            if grown == MOST_GROWN:
                break
            for style in styles:
                growth = Growth(axis=axis, style=style, literals=literals)
                ladder = Ladder(evidence.pair.replayers, trial.script, growth)
                if not ladder.take_steps():
                    continue
                if found := ladder.worse_growth():
                    return found
                grown += 1
                break
    return None


def _on_many_paths(reaching: Sequence[Trial]) -> list[Trial]:
    """One for each path, and first those that run the most code."""
    by_path = {trial.marks: trial for trial in reversed(reaching)}
    return sorted(by_path.values(), key=lambda trial: -len(trial.marks))[:MOST_TRIED]


def _literals(changed: Changed) -> Iterator[str]:
    for side in changed.sides:
        for node in ast.walk(side.definition.node):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


class Ladder:
    """One input at ever larger sizes, on both versions."""

    def __init__(self, hosts: Sequence[Host], script: Script, growth: Growth) -> None:
        self.hosts, self.script, self.growth = hosts, script, growth
        self.costs: list[Cost] = []

    def take_steps(self) -> bool:
        """Returns whether the input could be grown."""
        old, new = self._measure(SIZES, ENOUGH_SECONDS, counted=False)
        # Where the versions keep their state differently, the challenger may have been given more.
        if all(theirs["items"] <= ours["items"] for ours, theirs in zip(old, new, strict=False)):
            self.costs = _seconds([old, new])
        return bool(self.costs)

    def worse_growth(self) -> dict[str, object] | None:
        top, size = self.costs[-1], SIZES[len(self.costs) - 1]
        if _ratio(top) < 1.5 or top.new < MEASURABLE_SECONDS / STEP**2:
            return None
        # One step further makes a difference plain, unless the challenger is slow already.
        sizes = [size, STEP * size] if top.new < STEP * ENOUGH_SECONDS else [size // STEP, size]
        measure = partial(self._measure, sizes, math.inf)
        is_counted = self._more_lines_for_each_item()
        costs = _in_every_round(measure, partial(grows_faster, is_counted=is_counted))
        if costs is None:
            return None
        return {
            "call": self.script.steps[-1][1][:200],
            "grown": GROWN[self.growth["axis"]].format(size=sizes[-1]),
            "ratio": f"{_ratio(costs[-1]):,.0f}",
        }

    def _more_lines_for_each_item(self) -> bool:
        """Whether the challenger's count of lines is of a higher order."""
        counted = self._measure(COUNTED_SIZES, math.inf, counted=True)
        if any(len(each) < len(COUNTED_SIZES) for each in counted):
            return False
        old, new = (counted_order([work["lines"] for work in each]) for each in counted)
        # Code reads a text or counts up to a number in many sound ways, some of them in one step.
        least = 0 if self.growth["axis"] in ("collections", "calls") else SUPERLINEAR
        return new > old + HIGHER_ORDER and new > least

    def _measure(self, sizes: list[int], enough: float, counted: bool) -> list[list[Work]]:
        script, enough = self.script.orders(), min(enough, 1e9)  # JSON has no infinity
        old, new = side_by_side(
            self.hosts,
            lambda probe, _: probe.work_as_it_grows(
                script=script, growth=self.growth, sizes=sizes, enough=enough, counted=counted
            ),
        )
        if old is None or new is None:
            raise Unmeasured
        return [old, new]


def grows_faster(costs: Sequence[Cost], is_counted: bool) -> bool:
    """By the times at two sizes. `is_counted` says that the counts of lines have shown it."""
    if len(costs) < 2:
        return False
    small, large = costs
    # A lookup in a larger table misses the cache, which can triple its time and is no growth.
    old = math.log(_ratio(Cost(max(small.old, COLD_SECONDS), max(large.old, COLD_SECONDS))), STEP)
    new = math.log(_ratio(Cost(small.new, large.new)), STEP)
    if new < old + HIGHER_ORDER:
        return False
    if is_counted and _ratio(large) > PYTHON_TO_C:
        return True
    return new > SUPERLINEAR and _ratio(large) > NOISE and large.new > MEASURABLE_SECONDS


def counted_order(lines: Sequence[int]) -> float:
    """From the counts at `COUNTED_SIZES`. Differences leave out what every call costs."""
    small, medium, large = lines
    if large - medium < COUNTED_SIZES[1]:
        return 0
    return math.log((large - medium) / max(medium - small, 1), STEP)


def _seconds(works: Sequence[Sequence[Work]]) -> list[Cost]:
    return [Cost(old["seconds"], new["seconds"]) for old, new in zip(*works, strict=False)]


def _total(costs: Sequence[Cost]) -> Cost:
    return Cost(sum(cost.old for cost in costs), sum(cost.new for cost in costs))


def _ratio(cost: Cost) -> float:
    tick = 1e-6
    return max(cost.new, tick) / max(cost.old, tick)
