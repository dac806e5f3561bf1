"""Searching from the inside: what if an attribute or a callee gave the changed code another value?

Many values reach a change only through a parser, a signature or a file, where varied arguments
rarely alter them. So calls on which both versions agreed are made again, noting what each of their
sources gives. One such value then becomes the only input of a second
search, with the same strategies, and both versions get its variants in its place.

No caller may be able to bring such a value about. So agreement here counts for nothing, and a
difference is a doubt that names the value, and no counterexample.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from crucible.change.changed import Changed
from crucible.compare.search import Search
from crucible.compare.shadow import Shadow
from crucible.compare.trials import Trial, spread
from crucible.inputs.cases import LISTENING, SUPPOSED_VALUE, Case, Supposition, in_turn
from crucible.inputs.strategies import SUPPOSED, named, share_of
from crucible.inputs.variation.values import Values
from crucible.values.nodes import node_of, sort_of

# For each function, so many calls are asked what their sources gave. So many of those are varied
# for each source, which first gets as many of the values that it gave in other calls.
MOST_CALLS, MOST_VARIED, MOST_SWAPPED = 24, 12, 4
# The sources that are nearest to the change also get a search: these, and one for each function.
MORE_SEARCHED = 2


def suppose(search: Search, functions: Sequence[Changed], executions: int) -> dict[Changed, Trial]:
    """For each function that differs on a supposed value, the shortest such trial."""
    real, found = search.shadow, dict[Changed, Trial]()
    feeding = dict.fromkeys(in_turn(side.sources for each in functions for side in each.sides))
    if not feeding or not (executions := share_of(SUPPOSED, executions)):
        return found
    given = _as_they_were(real, functions)
    sources = [each for each in feeding if each in given]
    searched = sources[: len(functions) + MORE_SEARCHED]
    for source in sources:
        open_ = [each for each in functions if each not in found]
        fed = [each for each in open_ if any(source in side.sources for side in each.sides)]
        shadow = Shadow(
            real.trials, real.variation, fed, helpers=(), inner=(), ends_at_a_difference=False
        )
        unfair = {m for each in real.changed if source in each.lone_sources for m in each.marks}
        fair = [trial for trial in given[source] if trial.marks.isdisjoint(unfair)]
        reaching = in_turn(_covering_first(fair, each) for each in fed)
        starts = [trial.case for trial in dict.fromkeys(reaching)]
        shadow.try_cases([*named(SUPPOSED, _swapped(starts[:MOST_VARIED], real.variation.values))])
        if source in searched:
            Search(shadow, search.change, ()).run_briefly(fed, executions // len(searched))
        found |= {each: trial for each in fed if (trial := shadow.difference_in(each))}
    return found


def _swapped(starts: Sequence[Case], values: Values) -> Iterator[Case]:
    """Each as it is, and with values of each sort that may have led other calls elsewhere."""
    for case in starts:
        assert case.supposed is not None
        by_sort = defaultdict(list)
        for value in values.by_role[case.supposed.role].values():
            by_sort[sort_of(value)].append(value)
        yield case
        others = islice(in_turn(by_sort.values()), MOST_SWAPPED)
        yield from (case.with_slot(SUPPOSED_VALUE, each) for each in others)


def _covering_first(trials: Sequence[Trial], changed: Changed) -> list[Trial]:
    """Those that reach the change, led by the ones that are the first to pass some mark."""
    reaching = [each for each in trials if each.marks & changed.required]
    # The tests' own calls first, then single calls, and of those the ones that run the most of it.
    reaching.sort(key=lambda t: (t.case.varied, len(t.case.steps), -len(t.marks & changed.marks)))
    first = {mark: each for each in reversed(reaching) for mark in each.marks & changed.marks}
    return sorted(reaching, key=lambda each: each not in first.values())


def _as_they_were(shadow: Shadow, functions: Sequence[Changed]) -> dict[str, list[Trial]]:
    """For each source: trials whose cases suppose just what it really gave."""
    trials = [each for each in shadow.corpus() if not each.case.written]
    reaching = (_covering_first(spread(trials), each)[:MOST_CALLS] for each in functions)
    cases = [replace(each.case, supposed=LISTENING) for each in dict.fromkeys(in_turn(reaching))]
    found = defaultdict(list)
    for trial in shadow.trials.run(cases, again=True):
        # It is most telling where only one version reads it.
        given = (tuple(each) for reply in trial.replies for each in reply.get("given", ()))
        for source, text in dict.fromkeys(given):
            with suppress(ValueError, SyntaxError):  # `inf` and the like are no literals
                supposed = Supposition(source, text, node_of(ast.literal_eval(text)))
                shadow.variation.values.learn(supposed.role, supposed.value)
                case = replace(trial.case, supposed=supposed, guessed=True)
                found[source].append(replace(trial, case=case))
    return found
