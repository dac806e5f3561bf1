"""Comparing the calls that the tests make, where they make them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from crucible.change.code import Definition
from crucible.compare.pair import INCUMBENT, Pair
from crucible.compare.trials import SEEDS_FOR_SETS, Outcome, settle, unseen
from crucible.values.display import shown, shown_apart
from crucible.values.parts import narrowed
from crucible.values.privacy import IsOurs
from ouroboros.records import Counterexample
from ouroboros.target.parity import family, not_passed
from ouroboros.target.suite import PASSED
from probe import messages
from probe.messages import TOO_MANY, UNWATCHED, Call, Probe

Key = tuple[str, int, str]
"""A test, a subject and a digest of the arguments."""
Calls = Mapping[Key, list[Call]]
# Their whole observations are held at once.
SUSPECT_TESTS_AT_ONCE = 40
# In budgets of the first run: for the tests that reach what it had to leave out, and for a
# second look, which must not run out before it comes to the suspects.
AGAIN, SECOND_LOOK = 0.5, 2
UNFINISHED = "the tests did not finish under observation"
UNMATCHED = "only one version was given these arguments"


@dataclass(frozen=True)
class Observed:
    """One call, as both versions made it."""

    subject: Definition
    marks: frozenset[int]
    outcome: Outcome = Outcome.SAME
    why: str = ""
    difference: Counterexample | None = None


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
        found.calls += self._read_in_one(replies[0], old, new)
        found.calls += self._read_in_one(replies[1], new, old)
        everything = (call for each in (old, new) for calls in each.values() for call in calls)
        found.crossed |= {mark for call in everything if call["crossed"] for mark in call["hits"]}
        suspects = defaultdict(list)
        for key, calls in old.items():
            if key not in new:
                found.discarded[UNMATCHED] += len(calls)
            elif _outcomes(calls) == _outcomes(new[key]):
                found.calls.append(self._agreed(key, calls, new[key]))
            elif any(call["crossed"] for call in (*calls, *new[key])):
                subject, marks = self.subjects[key[1]][0], _marks(*calls, *new[key])
                found.referred += (Referred(call["test"], subject, marks) for call in calls)
            else:
                suspects[key[0]].append(key)
        families = [*suspects]
        for at in range(0, len(families), SUSPECT_TESTS_AT_ONCE):
            keys = [
                key for name in families[at : at + SUSPECT_TESTS_AT_ONCE] for key in suspects[name]
            ]
            found.calls += self._second_looks(keys, old, new)
            if any(c.outcome is Outcome.DIFFERENT and not c.subject.private for c in found.calls):
                break  # the verdict is known

    def _read_in_one(self, reply: messages.Observed, own: Calls, other: Calls) -> list[Observed]:
        """Outcomes that were the same could be read in both versions, or in neither."""
        return [
            Observed(
                self.subjects[key[1]][0],
                _marks(*calls, *other[key]),
                Outcome.DOUBTFUL,
                f"in one version {calls[0]['lost']}",
            )
            for key, calls in _by_key(reply, "unread").items()
            if key in other and key not in own
        ]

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

    def _agreed(self, key: Key, olds: Sequence[Call], news: Sequence[Call]) -> Observed:
        whys = (unseen(old, new) for old in olds for new in news if old["digest"] == new["digest"])
        why = next(filter(None, whys), "")
        outcome = Outcome.PARTLY_SEEN if why else Outcome.SAME
        return Observed(self.subjects[key[1]][0], _marks(*olds, *news), outcome, why)

    def _second_looks(self, keys: Sequence[Key], old: Calls, new: Calls) -> Iterator[Observed]:
        tests = [*dict.fromkeys(call["test"] for key in keys for call in old[key])]

        def run(probe: Probe, side: int) -> messages.Observed:
            return self._run(probe, side, tests, None, SECOND_LOOK)

        # The incumbent runs before and after the challenger, so a ticking clock shows as noise.
        runs = [_by_key(reply) for _ in range(2) for reply in self.pair.in_tests(run)]
        looks = {key: [*self._second_look(key, runs, [])] for key in keys}
        reseeded: list[Calls] = []
        for seed in range(SEEDS_FOR_SETS if self.uses_sets else 1):
            if any(each.difference for calls in looks.values() for each in calls):
                with self.pair.incumbent_again(tests, seed + 1) as probe:
                    reseeded.append(_by_key(run(probe, INCUMBENT)))
                looks = {key: [*self._second_look(key, runs, reseeded)] for key in keys}
        for key, calls in looks.items():
            why = "it was seen to differ once, and the tests did not make it again"
            subject, marks = self.subjects[key[1]][0], _marks(*old[key], *new[key])
            yield from calls or [Observed(subject, marks, Outcome.DOUBTFUL, why)]

    def _second_look(
        self, key: Key, runs: list[Calls], reseeded: list[Calls]
    ) -> Iterator[Observed]:
        subject = self.subjects[key[1]][0]
        calls = [run.get(key, ()) for run in runs]
        for at, (old, new, again, later) in enumerate(zip(*calls, strict=False)):
            # Under another order of sets the call may have had other arguments, and so another key.
            others = [run[key][at]["seen"] for run in reseeded if len(run.get(key, ())) > at]
            news = [new["seen"], later["seen"]]
            outcome, why, aspect = settle(old["seen"], news, [again["seen"]], others, self.is_ours)
            if outcome is Outcome.SAME and (why := unseen(old, new)):
                outcome = Outcome.PARTLY_SEEN
            difference = _difference(subject, old, new, aspect) if aspect else None
            yield Observed(subject, _marks(old, new), outcome, why, difference)
        if calls[0] and len(calls[0]) != len(calls[1]):
            why = "one version makes it more often, with another outcome"
            ours, theirs = ({call["digest"] for call in each} for each in calls[:2])
            if len(ours) != len(theirs):
                yield Observed(subject, _marks(*calls[0], *calls[1]), Outcome.DOUBTFUL, why)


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
            calls[family(test), call["subject"], call["given"]].append({**call, "test": test})
    return dict(calls)


def _outcomes(calls: Sequence[Call]) -> set[str]:
    return {f"{call['digest']} {call['traffic'] if call['crossed'] else ''}" for call in calls}


def _marks(*calls: Call) -> frozenset[int]:
    return frozenset(mark for call in calls for mark in call["hits"])


def _difference(subject: Definition, old: Call, new: Call, aspect: str) -> Counterexample:
    arguments = ", ".join(f"{name}={shown(node, 120)}" for name, node in old["arguments"].items())
    ours, theirs = old["seen"].get(aspect), new["seen"].get(aspect)
    if ours and theirs:
        aspect, ours, theirs = narrowed(aspect, ours, theirs)
    before, after = shown_apart(ours, theirs)
    return Counterexample(
        call=f"{subject.node.name}({arguments})  # in {old['test']}",
        aspect=aspect,
        incumbent=before,
        challenger=after,
    )
