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
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from crucible.change.changed import Changed
from crucible.compare.search import Search
from crucible.compare.shadow import Shadow
from crucible.compare.trials import Trial, spread
from crucible.inputs.cases import LISTENING, Case, Supposition, in_turn
from crucible.inputs.strategies import SUPPOSED, named, share_of
from crucible.values.nodes import node_of

# So many calls are asked what their sources gave. Of so many sources, so many values are varied.
MOST_CALLS, MOST_SOURCES, MOST_VALUES = 24, 3, 12


def suppose(search: Search, functions: Sequence[Changed], executions: int) -> dict[Changed, Trial]:
    """For each function that differs on a supposed value, the shortest such trial."""
    real, found = search.shadow, dict[Changed, Trial]()
    feeding = dict.fromkeys(in_turn(side.sources for each in functions for side in each.sides))
    if not feeding or not (executions := share_of(SUPPOSED, executions)):
        return found
    given = _as_they_were(real, functions)
    sources = [each for each in feeding if each in given][: MOST_SOURCES + len(functions) - 1]
    for source in sources:
        open_ = [each for each in functions if each not in found]
        shadow = Shadow(
            real.trials, real.variation, open_, helpers=(), inner=(), ends_at_a_difference=True
        )
        shadow.try_cases([*named(SUPPOSED, given[source][:MOST_VALUES])])
        Search(shadow, search.change, ()).run_briefly(open_, executions // len(sources))
        found |= {each: trial for each in open_ if (trial := shadow.difference_in(each))}
    return found


def _as_they_were(shadow: Shadow, functions: Sequence[Changed]) -> dict[str, list[Case]]:
    """For each source: calls that suppose just what it really gave."""
    trials = [each for each in shadow.corpus() if not each.case.written]
    # The tests' own calls first, and of those the ones that run the most code.
    trials = spread(trials, lambda each: (each.case.varied, -len(each.marks), each.script.size))
    reaching = in_turn([t for t in trials if t.marks & each.required] for each in functions)
    cases = [replace(each.case, supposed=LISTENING) for each in dict.fromkeys(reaching)]
    found = defaultdict(list)
    for trial in shadow.trials.run(cases[:MOST_CALLS], again=True):
        for source, text in trial.replies[0].get("given", ()):
            with suppress(ValueError, SyntaxError):  # `inf` and the like are no literals
                supposed = Supposition(source, text, node_of(ast.literal_eval(text)))
                shadow.variation.values.learn(source, supposed.value)
                found[source].append(replace(trial.case, supposed=supposed, guessed=True))
    return found
