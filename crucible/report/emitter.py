"""Turning a difference into what a user gets: the call, both outcomes, and a test to paste."""

import re
from collections.abc import Sequence
from dataclasses import replace

from crucible.compare.comparison import Comparison, Outcome
from crucible.compare.faults import Fault
from crucible.compare.mutation import LEAST_SECONDS, Mutant
from crucible.compare.pair import CHALLENGER, INCUMBENT, Pair
from crucible.compare.reruns import Experiment
from crucible.compare.shadow import Shadow
from crucible.compare.trials import TERMINATION, Trial, replay
from crucible.inputs.cases import Case
from crucible.inputs.scripts import Test
from crucible.inputs.shrinker import shrink
from crucible.report import replay_tests
from crucible.report.descriptions import described
from crucible.report.pytest_files import SHOWS_A_DIFFERENCE, run_in_each
from crucible.values.comparison import differing_aspect
from ouroboros.records import Counterexample


class Emitter:
    def __init__(self, shadow: Shadow) -> None:
        self.shadow, self.pair = shadow, shadow.trials.pair
        self._explained: dict[Comparison, Counterexample | None] = {}

    def described(self, found: Comparison) -> Counterexample:
        """With a test only if one has been written already. Nothing is run."""
        example = self._explained.get(found) or self.pair.faults.attempt(
            "describing a difference", lambda: described(found)
        )
        if isinstance(example, Fault):
            call, unknown = f"{found.subject.node.name}(...)", "(it could not be shown)"
            aspect = found.aspect or "how the call ends"
            return Counterexample(call=call, aspect=aspect, incumbent=unknown, challenger=unknown)
        return example

    def explained(self, found: Comparison) -> Counterexample | None:
        """Shrunk, and with a test if one can be written. None if that test shows no difference."""
        if found not in self._explained:
            example = self.pair.faults.attempt("writing a test", lambda: self._with_test(found))
            self._explained[found] = (
                self.described(found) if isinstance(example, Fault) else example
            )
        return self._explained[found]

    def _with_test(self, found: Comparison) -> Counterexample | None:
        text = None
        if isinstance(found, Trial):
            found = _shrunk(self.shadow, found)
            test = replay_tests.write_test(
                "behaves_as_before", found.case, *found.replies, found.aspect
            )
            text = _file_of(test) if test else None
        elif isinstance(found, Experiment):
            from crucible.report import rerun_tests  # which imports pytest, and few verdicts need

            text = rerun_tests.write_test(found, self.pair.copies[INCUMBENT])
        passes = _passes(self.pair, text, isinstance(found, Experiment)) if text else []
        # A test runs by the real clock, which may not be at a moment that shows the difference.
        is_timeless = isinstance(found, Trial) and not any(r.get("clock") for r in found.replies)
        if passes == [True, True] and is_timeless:
            return None
        return described(found).but(test=text if passes == [True, False] else None)


def proven(pair: Pair, test: Test) -> str | None:
    """The test as a file, if it does pass on the incumbent and fail on the challenger."""
    text = _file_of(test)
    return text if text and _passes(pair, text) == [True, False] else None


def _file_of(test: Test) -> str | None:
    try:
        return replay_tests.file_of([test], SHOWS_A_DIFFERENCE)
    except SyntaxError:
        return None


def _passes(pair: Pair, text: str, like_the_suite: bool = False) -> list[bool]:
    return [ran.is_green for ran in run_in_each(text, pair.copies, like_the_suite)]


def _shrunk(shadow: Shadow, trial: Trial) -> Trial:
    """The same difference on a smaller input, if that one is confirmed too."""
    accident = trial.replies[0].get("accident")

    def failing(cases: Sequence[Case]) -> list[Case]:
        # An input that the incumbent fails on by accident may be smaller, but is a worse example.
        trials = shadow.trials.run(cases, again=True)
        suspects = (each for each in trials if each.outcome is Outcome.SUSPECT)
        return [each.case for each in suspects if each.replies[0].get("accident") == accident]

    if trial.aspect == TERMINATION:  # the smallest input would be merely slow
        return trial
    case = shrink(trial.case, shadow.variation.values, failing)
    if case is trial.case:
        return trial
    smaller = shadow.trials.confirm(shadow.trials.run([case], again=True)[0])
    return smaller if smaller.outcome is Outcome.DIFFERENT else trial


def characterisation(shadow: Shadow, name: str, mutants: Sequence[Mutant]) -> str | None:
    """Tests for the mutants that the shadow inputs killed and the suite did not."""
    pair, host = shadow.trials.pair, shadow.trials.pair.replayers[CHALLENGER]
    stem = re.sub(r"\W+", "_", name.rpartition(".")[2]).strip("_")
    tests: dict[tuple[str, ...], Test] = {}
    for mutant in mutants:
        if mutant.tested or not mutant.killer:
            continue
        script = mutant.killer.script
        ((ours,),) = replay([host], [script], whole=True)
        theirs = host.probe.show_mutant(
            mutant=mutant.orders, script=script.orders(), seconds=10 * LEAST_SECONDS
        )
        if "seen" in ours and "seen" in theirs:
            aspect = differing_aspect(ours["seen"], theirs["seen"])
            if test := replay_tests.write_test(
                f"{stem}_{len(tests) + 1}", mutant.killer.case, ours, theirs, str(aspect)
            ):
                note = f"# Catches: {mutant.diff.splitlines()[-1][1:]}"[:100]
                tests.setdefault(test.body, replace(test, body=(note, *test.body)))
    about = f"What {name} does today, where the suite did not check it."
    if not tests:
        return None
    old, new = run_in_each(replay_tests.file_of([*tests.values()], about), pair.copies)
    good = [test for test in tests.values() if test.name in old.passed & new.passed]
    return replay_tests.file_of(good, about) if good else None
