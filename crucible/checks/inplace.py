"""Comparing the calls that the tests make, where they make them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from crucible.change.code import Definition
from crucible.replay.pair import Pair
from crucible.replay.trials import TWINS_FOR_SETS
from crucible.values.comparison import Likeness, differing_aspect
from crucible.values.display import shown
from crucible.values.parts import narrowed
from ouroboros.records import Counterexample
from ouroboros.target.parity import family, not_passed
from ouroboros.target.suite import PASSED

Key = tuple[str, int, str]
"""A test, a subject and a digest of the arguments."""
Calls = Mapping[Key, list[Mapping[str, Any]]]
MAX_SUSPECT_TESTS = 40


@dataclass(frozen=True)
class Observed:
    """One call, as both versions made it."""

    subject: Definition
    marks: frozenset[int]
    difference: Counterexample | None = None


@dataclass
class InPlace:
    calls: list[Observed] = field(default_factory=list)
    recording: Mapping[str, Any] = field(default_factory=dict)
    hits: Mapping[str, list[int]] = field(default_factory=dict)
    """The challenger's marks, by the passing test that reached them."""
    lost: Sequence[str] = ()
    """Tests that passed under observation on the incumbent alone."""


def observe(
    pair: Pair,
    tests: Sequence[str],
    subjects: Sequence[tuple[Definition, Definition]],
    record: Sequence[Definition],
    uses_sets: bool,
) -> InPlace:
    """Run the tests on both versions. Calls are recorded on the incumbent on the way."""

    def orders(side: int, tests: Sequence[str], whole: bool) -> dict[str, Any]:
        recorded = [] if whole or side else [each.place for each in record]
        places = [each[side].place for each in subjects]
        return {"tests": tests, "subjects": places, "record": recorded, "whole": whole}

    def run(tests: Sequence[str], whole: bool) -> list[Any]:
        return pair.run_tests("observe", orders(0, tests, whole), orders(1, tests, whole))

    first = run(tests, whole=False)
    found = InPlace(recording=first[0], hits=first[1].get("hits", {}))
    found.lost = not_passed(first[0].get("hits", ()), dict.fromkeys(found.hits, PASSED))
    old, new = map(_by_key, first)
    suspects = []
    for key in (key for key in old if key in new):
        if {call["digest"] for call in old[key]} == {call["digest"] for call in new[key]}:
            marks = frozenset(mark for call in (*old[key], *new[key]) for mark in call["hits"])
            found.calls.append(Observed(subjects[key[1]][0], marks))
        else:
            suspects.append(key)
    if suspects:
        tested = (call["test"] for key in suspects for call in old[key] if _differs(call, new[key]))
        again = [*dict.fromkeys(tested)][:MAX_SUSPECT_TESTS]
        # The incumbent runs before and after the challenger, so a ticking clock shows as noise.
        runs = [_by_key(reply) for _ in range(2) for reply in run(again, whole=True)]
        seeds = range(1, 1 + (TWINS_FOR_SETS if uses_sets else 1))
        twins = [_by_key(pair.observe_again(seed, **orders(0, again, True))) for seed in seeds]
        for key in suspects:
            found.calls += _second_look(key, subjects[key[1]][0], runs[::2] + twins, runs[1::2])
    return found


def _by_key(reply: Mapping[str, Any]) -> Calls:
    calls: dict[Key, list[Mapping[str, Any]]] = defaultdict(list)
    for test, seen in reply.get("seen", {}).items():
        for call in seen:
            calls[family(test), call["subject"], call["given"]].append({**call, "test": test})
    return calls


def _differs(call: Mapping[str, Any], others: Sequence[Mapping[str, Any]]) -> bool:
    return all(other["digest"] != call["digest"] for other in others) or len(others) > 1


def _second_look(
    key: Key, subject: Definition, olds: list[Calls], news: list[Calls]
) -> list[Observed]:
    found = []
    # Under another order of sets the call may have had other arguments, and so another key.
    olds = [olds[0], *(run for run in olds[1:] if key in run)]
    for calls in zip(*(run.get(key, ()) for run in (*olds, *news)), strict=False):
        old, *again, new, later = calls
        noise = [call["seen"] for call in again]
        answers = [differing_aspect(old["seen"], each["seen"], noise) for each in (new, later)]
        marks = frozenset((*old["hits"], *new["hits"]))
        if isinstance(aspect := answers[0], str) and aspect == answers[1]:
            arguments = ", ".join(f"{k}={shown(v, 120)}" for k, v in old["arguments"].items())
            ours, theirs, part = old["seen"].get(aspect), new["seen"].get(aspect), aspect
            if ours and theirs:
                part, ours, theirs = narrowed(aspect, ours, theirs)
            difference = Counterexample(
                call=f"{subject.node.name}({arguments})  # in {old['test']}",
                aspect=part,
                incumbent=shown(ours),
                challenger=shown(theirs),
            )
            found.append(Observed(subject, marks, difference))
        elif answers == [Likeness.SAME] * 2:
            found.append(Observed(subject, marks))
    return found
