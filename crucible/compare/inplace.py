"""The runner that compares the calls that the tests make, where they make them.

Both versions run the same tests, and report a digest of each call's arguments and of its outcome.
Calls are matched by their test, their function and their arguments. The tests of a call whose
outcomes differ run again, with whole observations. Observing has a budget; if that leaves a path
through the change uncompared, a few tests that take it are observed once more.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from crucible.change.code import Definition
from crucible.change.reach import Reach
from crucible.compare.comparison import (
    SEEDS_FOR_SETS,
    UNMATCHED,
    Answer,
    Comparison,
    Outcome,
    confirm,
    first_look,
)
from crucible.compare.pair import INCUMBENT, Pair
from crucible.values.privacy import IsOurs
from ouroboros.records import Baseline, Unit
from ouroboros.target.parity import family, not_passed
from ouroboros.target.suite import PASSED
from probe import messages
from probe.messages import TOO_MANY, UNWATCHED, Call, Observation, Probe


class Key(NamedTuple):
    """What the same call has in common in both versions."""

    family: str
    """Its test, without the parameters."""
    subject: int
    given: str
    """A digest of the arguments."""


Calls = Mapping[Key, list[Call]]
# Their whole observations are held at once.
SUSPECT_TESTS_AT_ONCE = 40
# In budgets of the first run: for the tests that reach what it had to leave out, and for a
# second look, which must not run out before it comes to the suspects.
AGAIN, SECOND_LOOK = 0.5, 2
UNFINISHED = "the tests did not finish under observation"
# A caller or a sibling is only a source of inputs, so a sample of its tests will do.
TESTS_FOR_A_NEIGHBOUR = 12
# All the tests of a proved function have passed, and a check on the prover watches only a sample.
TESTS_IF_PROVED, TESTS_FOR_A_NEIGHBOUR_IF_PROVED = 40, 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Observed(Comparison):
    """One call, as both versions made it."""

    test: str
    calls: tuple[Call, Call]

    @property
    def observations(self) -> tuple[Observation, Observation]:
        return self.calls


@dataclass(frozen=True)
class Referred:
    """A call at the boundary that seems to differ. Only making it again in its test can tell."""

    test: str
    subject: Definition
    marks: frozenset[int]


@dataclass
class InPlace:
    calls: list[Observed] = field(default_factory=list)
    referred: list[Referred] = field(default_factory=list)
    crossed: set[int] = field(default_factory=set)
    """The marks of the calls that had traffic, or a handle or a lock at hand."""
    recording: messages.Observed = field(default_factory=messages.Observed)
    hits: Mapping[str, list[int]] = field(default_factory=dict)
    """The challenger's marks, by the passing test that reached them."""
    ran: set[int] = field(default_factory=set)
    """The marks of both versions that passing tests reached, in calls that were compared or not."""
    lost: Sequence[str] = ()
    """Tests that passed under observation on the incumbent alone."""
    discarded: Counter[str] = field(default_factory=Counter)
    """Calls that did not get as far as a comparison, by the cause."""


class Observer:
    def __init__(
        self,
        pair: Pair,
        subjects: Sequence[tuple[Definition, Definition]],
        uses_sets: bool,
        is_ours: IsOurs,
    ) -> None:
        self.pair, self.subjects, self.uses_sets, self.is_ours = pair, subjects, uses_sets, is_ours

    def observe(self, tests: Sequence[str], record: Sequence[Definition], effort: float) -> InPlace:
        """Run the tests on both versions. Calls are recorded on the incumbent on the way."""
        first = self.pair.in_tests(lambda p, side: self._run(p, side, tests, record, effort))
        hits = [reply.get("hits", {}) for reply in first]
        found = InPlace(recording=first[0], hits=hits[1])
        found.ran = {mark for each in hits for marks in each.values() for mark in marks}
        found.lost = not_passed(hits[0], dict.fromkeys(hits[1], PASSED))
        found.discarded.update(first[0].get("discarded", {}))
        found.discarded.update(UNFINISHED for reply in first if "seen" not in reply)
        self._compare(first, found)
        was_limited = any({TOO_MANY, UNWATCHED} & {*each.get("discarded", ())} for each in first)
        compared = set[int]().union(
            *(c.marks for c in found.calls), *(r.marks for r in found.referred)
        )
        if was_limited and effort == 1 and (few := _few_reaching(hits, found.ran - compared)):
            more = self.pair.in_tests(lambda p, side: self._run(p, side, few, record, AGAIN))
            found.recording["calls"][:0] = more[0].get("calls", ())
            found.recording["constructors"].update(more[0].get("constructors", {}))
            self._compare(more, found)
        return found

    def _compare(self, replies: Sequence[messages.Observed], found: InPlace) -> None:
        old, new = map(_by_key, replies)
        found.calls += self._read_in_one(replies, old, new)
        everything = (call for each in (old, new) for calls in each.values() for call in calls)
        found.crossed |= {mark for call in everything if call["crossed"] for mark in call["hits"]}
        suspects = defaultdict(list)
        for key, calls in old.items():
            if key not in new:
                found.discarded[UNMATCHED] += len(calls)
            elif _outcomes(calls) == _outcomes(new[key]):
                found.calls.append(self._agreed(key, calls, new[key]))
            elif any(call["crossed"] for call in (*calls, *new[key])):
                subject, marks = self.subjects[key.subject][0], _marks(*calls, *new[key])
                found.referred += (Referred(call["test"], subject, marks) for call in calls)
            else:
                suspects[key.family].append(key)
        families = [*suspects]
        for at in range(0, len(families), SUSPECT_TESTS_AT_ONCE):
            keys = [
                key for name in families[at : at + SUSPECT_TESTS_AT_ONCE] for key in suspects[name]
            ]
            found.calls += self._second_looks(keys, old, new)
            if any(c.outcome is Outcome.DIFFERENT and not c.subject.private for c in found.calls):
                break  # the verdict is known

    def _read_in_one(
        self, replies: Sequence[messages.Observed], old: Calls, new: Calls
    ) -> Iterator[Observed]:
        """Outcomes that were the same could be read in both versions, or in neither."""
        old_unread, new_unread = (_by_key(reply, "unread") for reply in replies)
        for key, calls in (*old_unread.items(), *new_unread.items()):
            if (key in old) != (key in new):
                ours, theirs = (old[key], calls) if key in old else (calls, new[key])
                answer = Answer(Outcome.DOUBTFUL, f"in one version {calls[0]['lost']}")
                yield self._observed(key, ours, theirs, answer)

    def _run(
        self,
        probe: Probe,
        side: int,
        tests: Sequence[str],
        record: Sequence[Definition] | None,
        effort: float,
    ) -> messages.Observed:
        """Without anything to `record`, it is a second run, whose observations are sent whole."""
        return probe.observe(
            tests=tests,
            subjects=[each[side].place for each in self.subjects],
            record=[each.place for each in record or () if side == INCUMBENT],
            whole=record is None,
            effort=effort,
            timeout=self.pair.timeout,
        )

    def _observed(
        self, key: Key, olds: Sequence[Call], news: Sequence[Call], answer: Answer
    ) -> Observed:
        return Observed(
            subject=self.subjects[key.subject][0],
            marks=_marks(*olds, *news),
            test=olds[0]["test"],
            calls=(olds[0], news[0]),
        ).answered(answer)

    def _agreed(self, key: Key, olds: Sequence[Call], news: Sequence[Call]) -> Observed:
        answers = (first_look(old, new) for old in olds for new in news)
        partly = (each for each in answers if each.outcome is Outcome.PARTLY_SEEN)
        return self._observed(key, olds, news, next(partly, Answer(Outcome.SAME)))

    def _second_looks(self, keys: Sequence[Key], old: Calls, new: Calls) -> Iterator[Observed]:
        tests = [*dict.fromkeys(call["test"] for key in keys for call in old[key])]

        def run(probe: Probe, side: int) -> messages.Observed:
            return self._run(probe, side, tests, None, SECOND_LOOK)

        # The incumbent runs before and after the challenger, so a ticking clock shows as noise.
        runs = [_by_key(reply) for _ in range(2) for reply in self.pair.in_tests(run)]
        looks = {key: [*self._second_look(key, runs, [])] for key in keys}
        reseeded: list[Calls] = []
        for seed in range(SEEDS_FOR_SETS if self.uses_sets else 1):
            if any(each.aspect for calls in looks.values() for each in calls):
                with self.pair.incumbent_again(tests, seed + 1) as probe:
                    reseeded.append(_by_key(run(probe, INCUMBENT)))
                looks = {key: [*self._second_look(key, runs, reseeded)] for key in keys}
        once = Answer(Outcome.DOUBTFUL, "it was seen to differ once, and was not made again")
        for key, calls in looks.items():
            yield from calls or [self._observed(key, old[key], new[key], once)]

    def _second_look(
        self, key: Key, runs: list[Calls], reseeded: list[Calls]
    ) -> Iterator[Observed]:
        olds, news, *repeats = (run.get(key, []) for run in runs)
        for at, (old, new, again, later) in enumerate(zip(olds, news, *repeats, strict=False)):
            # Under another order of sets the call may have had other arguments, and so another key.
            others = [run[key][at] for run in reseeded if len(run.get(key, ())) > at]
            answer = confirm([old, again], [new, later], self.is_ours, others)
            yield self._observed(key, [old], [new], answer)
        ours, theirs = ({call["digest"] for call in each} for each in (olds, news))
        if olds and news and len(olds) != len(news) and len(ours) != len(theirs):
            why = "one version makes it more often, with another outcome"
            yield self._observed(key, olds, news, Answer(Outcome.DOUBTFUL, why))


def _few_reaching(hits: Sequence[Mapping[str, list[int]]], marks: set[int]) -> list[str]:
    """Few tests that reach all these marks between them."""
    reached = {test: {*hits[0][test], *hits[1][test]} for test in hits[0] if test in hits[1]}
    chosen = []
    while reached := {test: left for test, own in reached.items() if (left := own & marks)}:
        chosen.append(max(reached, key=lambda test: len(reached[test])))
        marks = marks - reached[chosen[-1]]
    return chosen


def _by_key(reply: messages.Observed, which: Literal["seen", "unread"] = "seen") -> Calls:
    calls: dict[Key, list[Call]] = defaultdict(list)
    for test, seen in reply.get(which, {}).items():
        for call in seen:
            calls[Key(family(test), call["subject"], call["given"])].append({**call, "test": test})
    return dict(calls)


def _outcomes(calls: Sequence[Call]) -> set[str]:
    return {f"{call['digest']} {call['traffic'] if call['crossed'] else ''}" for call in calls}


def _marks(*calls: Call) -> frozenset[int]:
    return frozenset(mark for call in calls for mark in call["hits"])


def covering(baseline: Baseline, reach: Reach, is_proved: bool = False) -> list[str]:
    """The tests that reach the change, and some for each function that may lead to it."""
    most_own = TESTS_IF_PROVED if is_proved else None
    most_near = TESTS_FOR_A_NEIGHBOUR_IF_PROVED if is_proved else TESTS_FOR_A_NEIGHBOUR

    def tests_of(definition: Definition, most: int | None) -> Sequence[str]:
        path, qualname = definition.key
        tests = baseline.covering.get(str(Unit(path=path, qualname=qualname)), ())
        return tests[:: 1 + len(tests) // most] if most else tests

    own = (tests_of(each.old.definition, most_own) for each in reach.changed if each.old)
    near = (tests_of(each, most_near) for each in (*reach.callers, *reach.siblings))
    return [*dict.fromkeys(test for tests in (*own, *near) for test in tests)]
