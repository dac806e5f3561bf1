"""Turning a difference into what a user gets: the call, both outcomes, and a test to paste."""

import re
from collections.abc import Sequence
from dataclasses import replace

from crucible.compare.mutation import LEAST_SECONDS, Mutant
from crucible.compare.pair import Pair
from crucible.compare.shadow import Shadow
from crucible.compare.trials import ENDLESS_SECONDS, TERMINATION, Outcome, Trial, replay
from crucible.inputs.cases import Case
from crucible.inputs.scripts import Test
from crucible.inputs.shrinker import shrink
from crucible.report.replay_tests import file_of, passing, write_test
from crucible.values.comparison import differing_aspect
from crucible.values.display import shown_apart
from crucible.values.parts import narrowed
from ouroboros.records import Counterexample
from ouroboros.redact import redact

ENDINGS = {
    "done": "returns",
    "endless": f"is still running after {ENDLESS_SECONDS:g} s",
    "out of memory": "runs out of memory",
    "refused": "reaches outside the replay's folder",
    "too large": "gives too much to compare",
    "unobservable": "gives something that cannot be inspected",
    "invalid": "cannot be given this input",
}
ASPECTS = {
    "CALLS": "the calls to callbacks, and the items taken from iterators",
    "process": "the state that it leaves the process in",
    "later": "what the functions that it handed out give when called",
}


def shrunk(shadow: Shadow, trial: Trial) -> Trial:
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


def explained(shadow: Shadow, trial: Trial) -> Counterexample | None:
    """Shrunk, and with a test if one can be written. None if such a test shows no difference."""
    trial = shrunk(shadow, trial)
    old, new = trial.replies
    test = write_test("behaves_as_before", trial.case, old, new, trial.aspect)
    text, passes = _tried(shadow.trials.pair, test) if test else (None, [])
    # A test runs by the real clock, which may not be at a moment that shows the difference.
    if passes == [True, True] and not (old.get("clock") or new.get("clock")):
        return None
    return described(trial).but(test=text if passes == [True, False] else None)


def described(trial: Trial) -> Counterexample:
    aspect, before, after = _difference(trial)
    lines = [
        str(trial.script),
        *[f"# driven with: {trial.script.drive}"] * bool(trial.script.drive),
    ]
    call = redact("\n".join(lines), 1500)
    return Counterexample(call=call, aspect=aspect, incumbent=before, challenger=after)


def _difference(trial: Trial) -> tuple[str, str, str]:
    """What differs, in words, and how it is in each version."""
    old, new = trial.replies
    aspect, results = trial.aspect, [name for name, _ in trial.script.steps]
    if "seen" not in old or "seen" not in new:
        before, after = (ENDINGS[reply["status"]] for reply in (old, new))
        return aspect or "how the replay ends", before, after
    ours, theirs, part = old["seen"].get(aspect), new["seen"].get(aspect), aspect
    if ours and theirs and aspect not in ASPECTS:
        part, ours, theirs = narrowed(aspect, ours, theirs)
    words = ASPECTS.get(aspect, part)
    if aspect in results:
        words = "the outcome" + f" of call {results.index(aspect) + 1}" * (len(results) > 1)
        words += f", at {part}" * (part != aspect)
    elif aspect.startswith(("can_pickle(", "can_copy(")):
        way, _, value = aspect[:-1].partition("(")
        words = f"whether `{value}` can be {'pickled' if way == 'can_pickle' else 'copied'}"
    elif aspect in trial.script.watch or ":" in aspect:
        words = f"{part.replace(':', '.')} afterwards"
    return words, *shown_apart(ours, theirs)


def proven(pair: Pair, test: Test) -> str | None:
    """The test as a file, if it does pass on the incumbent and fail on the challenger."""
    text, passes = _tried(pair, test)
    return text if passes == [True, False] else None


def _tried(pair: Pair, test: Test) -> tuple[str | None, list[bool]]:
    try:
        text = file_of([test], "Passes before the change and fails after it.")
    except SyntaxError:
        return None, []
    return text, [*map(bool, passing(text, pair.copies))]


def characterisation(shadow: Shadow, name: str, mutants: Sequence[Mutant]) -> str | None:
    """Tests for the mutants that the shadow inputs killed and the suite did not."""
    pair, host = shadow.trials.pair, shadow.trials.pair.replayers[1]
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
            if test := write_test(
                f"{stem}_{len(tests) + 1}", mutant.killer.case, ours, theirs, str(aspect)
            ):
                note = f"# Catches: {mutant.diff.splitlines()[-1][1:]}"[:100]
                tests.setdefault(test.body, replace(test, body=(note, *test.body)))
    about = f"What {name} does today, where the suite did not check it."
    good = (
        set.intersection(*passing(file_of([*tests.values()], about), pair.copies)) if tests else ()
    )
    return file_of([test for test in tests.values() if test.name in good], about) if good else None
