"""The table of the search's strategies: every way in which it comes by a call to compare.

A strategy has a name, which a counterexample records, and belongs to a stage of the search. It
makes cases from a *start*, an earlier case on which both versions agreed, if its condition holds.
Its share is in percent of the setting `executions`, and what it leaves unspent goes to the others
of its stage. To add one, write a function like those below and give it a row here.
`benchmarks/strategies.py` tells what each one finds.
"""

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from itertools import chain, tee
from typing import TYPE_CHECKING, TypeVar

from crucible.inputs import crossover, hard, sequences
from crucible.inputs.cases import Case, in_turn
from crucible.inputs.variation import edits
from crucible.inputs.variation.cases import CaseVariation, Start

if TYPE_CHECKING:
    from crucible.boundary.variations import Variation

Made = TypeVar("Made", Case, "Variation")
Maker = Callable[[CaseVariation, Start], Iterable[Case] | Case | None]
"""A systematic strategy lists its cases, and a random one gives one edit, if it can."""
Guarded = Callable[[Callable[[], Case | None]], Case | None]
"""Runs the making of one case, and gives None if that fails."""
# How many random edits are made at once.
EDITS = (1, 1, 1, 2, 2, 3, 5)
# In executions. A stage with fewer would not get through its first start.
LEAST_BUDGET = 80


class Stage(Enum):
    KNOWN = auto()
    """Calls that exist already. All are tried."""
    IN_TESTS = auto()
    """Calls that are varied inside their tests. The share is of the reruns for one call."""
    REPEATS = auto()
    """Starts from the recorded calls."""
    PATHS = auto()
    """Starts from each path through the code."""
    SWAPS = auto()
    """Starts from a few calls that reach each swap."""
    SUBJECTS = auto()
    """Starts from a few calls of each function."""
    PAIRS = auto()
    """Starts from two calls whose branches no call has taken together."""
    RANDOM = auto()
    """Starts from the whole corpus, by promise."""
    PRIVATE_STATE = auto()
    """Starts from each call that left other private state."""


def _always(variation: CaseVariation, start: Start) -> bool:
    return True


@dataclass(frozen=True)
class Strategy:
    name: str
    stage: Stage
    share: int = 0
    make: Maker | None = None
    """None for the first two stages, whose calls come from elsewhere."""
    when: Callable[[CaseVariation, Start], object] = _always
    one_by_one: bool = False
    """Whether it finishes with a start before the next, where others take them in turn."""
    edits_values: bool = False
    """Whether a random one can vary a supposed value."""


def _has_options(variation: CaseVariation, start: Start) -> bool:
    return any(not each.required for each in start.case.subject.parameters.values())


def _is_method(variation: CaseVariation, start: Start) -> bool:
    return start.case.receiver is not None


def _is_function(variation: CaseVariation, start: Start) -> bool:
    return start.case.receiver is None


def _names_its_class(variation: CaseVariation, start: Start) -> bool:
    return variation.overridable is not None


def _has_compared(variation: CaseVariation, start: Start) -> bool:
    return bool(start.operands)


def _refuses(variation: CaseVariation, start: Start) -> bool:
    subject = start.case.subject.definition
    sides = (side for each in start.changed for side in each.sides)
    return not subject.private and any(type(n) is ast.Raise for s in sides for n in s.needs)


def _is_decorated(variation: CaseVariation, start: Start) -> bool:
    subject = start.case.subject.definition
    sides = (side.definition for each in start.changed for side in each.sides)
    return not subject.private and any(each.decorators for each in (subject, *sides))


def _has_leads(variation: CaseVariation, start: Start) -> bool:
    return bool(variation.leads) and not start.case.subject.definition.private


SUITE, RECORDED, KEPT, OFFERED = "suite", "recorded", "kept", "offered"
DOCUMENTED, HINTED, DOUBTS, SUPPOSED = "documented", "hinted", "doubts", "supposed"
SCREENING = "screening"
ANSWERS, ARGUMENTS, ROWS = "answers in tests", "arguments in tests", "rows in tests"
_TABLE = (
    Strategy(SUITE, Stage.KNOWN),
    Strategy(KEPT, Stage.KNOWN),
    Strategy(RECORDED, Stage.KNOWN),
    Strategy(DOCUMENTED, Stage.KNOWN),
    Strategy(HINTED, Stage.KNOWN),
    Strategy(OFFERED, Stage.KNOWN),
    Strategy(DOUBTS, Stage.KNOWN),
    Strategy(SUPPOSED, Stage.KNOWN, 20),
    Strategy(SCREENING, Stage.KNOWN, 48),
    Strategy(ANSWERS, Stage.IN_TESTS, 200),
    Strategy(ARGUMENTS, Stage.IN_TESTS, 67),
    Strategy(ROWS, Stage.IN_TESTS, 67),
    Strategy("twice", Stage.REPEATS, 5, sequences.twice),
    Strategy("edges", Stage.PATHS, 50, hard.edges, one_by_one=True),
    Strategy("keywords", Stage.PATHS, 8, hard.keywords, lambda v, _: v.keywords),
    Strategy("heirs", Stage.PATHS, 2, edits.subclass, _names_its_class),
    Strategy("synonyms", Stage.SWAPS, 22, hard.telling),
    Strategy("duplicates", Stage.SWAPS, 5, hard.duplicated),
    Strategy("thresholds", Stage.SWAPS, 5, hard.thresholds),
    Strategy("extremes", Stage.SWAPS, 11, hard.awkward),
    Strategy("surroundings", Stage.SUBJECTS, 3, hard.surrounded),
    Strategy("misfits", Stage.SUBJECTS, 2, hard.misfits, _refuses),
    Strategy("spellings", Stage.SUBJECTS, 1, hard.respelt, _is_decorated),
    Strategy("aliases", Stage.SUBJECTS, 3, hard.aliased),
    Strategy("sizes", Stage.SUBJECTS, 3, hard.sized),
    Strategy("option pairs", Stage.SUBJECTS, 3, sequences.option_pairs, _has_options),
    Strategy("orders", Stage.SUBJECTS, 3, sequences.orders),
    Strategy("long runs", Stage.SUBJECTS, 3, sequences.long_runs),
    Strategy("re-entry", Stage.SUBJECTS, 3, sequences.reentrant),
    Strategy("object settings", Stage.SUBJECTS, 1, sequences.with_options, _is_method),
    Strategy("module settings", Stage.SUBJECTS, 1, sequences.after_setters, _is_function),
    Strategy("questions", Stage.SUBJECTS, 2, sequences.questioned, lambda v, _: v.is_reshaped),
    Strategy("writers", Stage.PAIRS, 12, sequences.after_writers, _is_method),
    Strategy("crossover", Stage.PAIRS, 13, crossover.crossed, one_by_one=True),
    Strategy("one value", Stage.RANDOM, 30, edits.one_value, edits_values=True),
    Strategy("all numbers", Stage.RANDOM, 2, edits.all_numbers),
    Strategy(
        "comparisons", Stage.RANDOM, 8, edits.answer_comparison, _has_compared, edits_values=True
    ),
    Strategy("one option", Stage.RANDOM, 6, edits.option, _has_options),
    Strategy("earlier methods", Stage.RANDOM, 8, edits.sequence, _is_method),
    Strategy("earlier calls", Stage.RANDOM, 1, edits.sequence, _is_function),
    Strategy("lazy results", Stage.RANDOM, 5, edits.drive, lambda v, _: v.is_lazy),
    Strategy("clock", Stage.RANDOM, 2, edits.reseeded, lambda v, _: v.has_clock),
    Strategy("locale", Stage.RANDOM, 4, edits.surrounded, lambda v, _: v.surroundings),
    Strategy("environment", Stage.RANDOM, 12, edits.environment, lambda v, _: v.clues.variables),
    Strategy("ducks", Stage.RANDOM, 2, edits.duck, lambda v, _: v.clues.ducks),
    Strategy("subclasses", Stage.RANDOM, 2, edits.subclass, _names_its_class),
    Strategy("leads", Stage.RANDOM, 18, edits.follow_lead, _has_leads),
    Strategy("follow-ups", Stage.PRIVATE_STATE, 3, sequences.follow_ups),
    Strategy("second objects", Stage.PRIVATE_STATE, 1, sequences.on_a_second_object, _is_method),
)
STRATEGIES = {each.name: each for each in _TABLE}


def budget(stage: Stage, executions: int) -> int:
    return max(LEAST_BUDGET, executions * sum(each.share for each in _of(stage)) // 100)


def share_of(name: str, executions: int) -> int:
    return executions * STRATEGIES[name].share // 100 if name in STRATEGIES else 0


def named(name: str, made: Iterable[Made]) -> Iterator[Made]:
    """Nothing, if a benchmark has taken that strategy out of the table."""
    return (replace(each, strategy=name) for each in made if name in STRATEGIES)


def cases_of(
    stage: Stage, variation: CaseVariation, starts: Iterable[Start], guarded: Guarded
) -> Iterator[Case]:
    """Those of a systematic stage. The strategy that has used the least of its share goes next."""

    def of_one(strategy: Strategy, start: Start) -> Iterator[Case]:
        made = _made(strategy, variation, start)
        return iter(partial(guarded, partial(next, made, None)), None)

    def of_all(strategy: Strategy, starts: Iterable[Start]) -> Iterator[Case]:
        sources = (of_one(strategy, start) for start in starts)
        return chain.from_iterable(sources) if strategy.one_by_one else in_turn(sources)

    own = _of(stage)
    sources = dict(zip(own, map(of_all, own, tee(starts, len(own))), strict=True))
    used = dict.fromkeys(sources, 0.0)
    while used:
        strategy = min(used, key=used.__getitem__)
        if case := next(sources[strategy], None):
            used[strategy] += 1 / strategy.share
            yield case
        else:
            del used[strategy]


def at_random(variation: CaseVariation, start: Start) -> Case:
    """After a few random edits. It is named after the rarest, which most likely did the trick."""
    rng, applied = variation.rng, list[Strategy]()
    own = [each for each in _of(Stage.RANDOM) if each.edits_values or not start.case.supposed]
    for _ in range(rng.choice(EDITS)):
        fitting = [each for each in own if each.when(variation, start)]
        (strategy,) = rng.choices(fitting, [each.share for each in fitting])
        for case in _made(strategy, variation, start):
            start = replace(start, case=case)
            applied.append(strategy)
    name = min(applied, key=lambda each: each.share).name if applied else start.case.strategy
    return replace(start.case, varied=True, strategy=name)


def _made(strategy: Strategy, variation: CaseVariation, start: Start) -> Iterator[Case]:
    if strategy.make and strategy.when(variation, start):
        made = strategy.make(variation, start) or ()
        yield from named(strategy.name, [made] if isinstance(made, Case) else made)


def _of(stage: Stage) -> list[Strategy]:
    return [each for each in STRATEGIES.values() if each.stage is stage]
