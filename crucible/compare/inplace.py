"""The runner that compares the calls that the tests make, where they make them.

Both versions run the same tests, and report a digest of each call's arguments and of its outcome.
Calls are matched by their test, their function and their arguments. The tests of a call whose
outcomes differ run again, with whole observations.

Observing has a budget. The tests of which it left calls out get a second, larger one. If a line of
the change is still uncompared, a few tests that reach it are observed once more. A proved change
gets only a sample of its tests, and then that last step.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, repeat
from typing import NamedTuple

from crucible.change.changed import Changed
from crucible.change.code import Definition
from crucible.compare.comparison import (
    HIDDEN,
    NOISE,
    SEEDS_FOR_SETS,
    UNCONFIRMED,
    UNMATCHED,
    Answer,
    Outcome,
    Paths,
    confirm,
    first_look,
    holds_set_of_objects,
)
from crucible.compare.covering import tests_of
from crucible.compare.observed import (
    Calls,
    Hits,
    InPlace,
    Key,
    Observed,
    Referred,
    by_key,
    hits_of,
    marks_of,
    skipped_in,
)
from crucible.compare.pair import INCUMBENT, Pair
from crucible.compare.traces import mismatch
from crucible.values.privacy import Privacy
from ouroboros.records import Baseline
from ouroboros.target.parity import family, not_passed
from ouroboros.target.suite import PASSED
from probe import messages
from probe.messages import UNREADABLE, Call
from probe.protocol import Probe

# Their whole observations are held at once.
FIRST_SUSPECT_TESTS, SUSPECT_TESTS_AT_ONCE = 5, 40
# In budgets of the first run: for the tests that reach what it had to leave out, and for a
# second look, which must not run out before it comes to the suspects.
AGAIN, SECOND_LOOK = 0.5, 2
# The part of the usual budget that a check on the prover gets.
EFFORT_IF_PROVED = 0.1
# How many calls the tests may share among them: at first, and when they catch up on the rest.
SHARED_CALLS, CALLS_TO_CATCH_UP = 300, 5000
# A test that is observed for its own sake may run so many times as long, which is some seconds.
PATIENCE = 30
UNFINISHED = "the tests did not finish under observation"
ONLY_ONCE = "it was seen to differ once, and was not made again"
NOT_REPEATED = "it differed when all the tests ran, and not when its own ran alone"


class Terms(NamedTuple):
    """On which tests are observed. A second look at a call gets those of the first."""

    shared_calls: int = SHARED_CALLS
    patience: int = 1
    now: float | None = None
    """Where a steady clock starts, if there is to be one."""
    until_spent: bool = False
    """For tests whose marks are known already, so that running them unwatched would add nothing."""


USUAL = Terms()


class Observer:
    def __init__(
        self,
        pair: Pair,
        subjects: Sequence[tuple[Definition, Definition]],
        uses_sets: bool,
        privacy: Privacy,
    ) -> None:
        self.pair, self.subjects, self.uses_sets, self.privacy = pair, subjects, uses_sets, privacy
        self._paths = Paths()
        self._counted: set[tuple[Key, frozenset[int], Outcome]] = set()
        """A test may be observed more than once, and its calls count once."""

    def observe(
        self, tests: Sequence[str], record: Sequence[Definition], entries: Mapping[Definition, int]
    ) -> InPlace:
        """Run the tests on both versions. Calls are recorded on the incumbent on the way.

        `entries` has the mark that every call of a changed function passes.
        """
        first = self._on_both(tests, record, 1)
        found = self._begin(first)
        found.referred += self._unnoticed(first[INCUMBENT], entries)
        for reply in first:
            reply["seen"] = {}  # a long function's calls take hundreds of megabytes
        if sampled := [*dict.fromkeys(t for each in first for t in each.get("sampled", ()))]:
            terms = Terms(CALLS_TO_CATCH_UP)
            more = self._on_both(sampled, [], 1, terms._replace(until_spent=True))
            self._compare(more, found, terms)
            found.skipped = skipped_in(more[INCUMBENT])
            self._fill_gaps(hits_of(first), found.ran, record, AGAIN, found)
        return found

    def glance(
        self,
        sample: Sequence[str],
        changed: Sequence[Changed],
        record: Sequence[Definition],
        baseline: Baseline,
    ) -> InPlace:
        """Observe a `sample` of the tests, and others for the changed lines that it misses."""
        first = self._on_both(sample, record, EFFORT_IF_PROVED)
        found, hits = self._begin(first), hits_of(first)
        required = {mark for each in changed for mark in each.required}
        missed = (each.definition for each in changed if each.required - found.ran)
        more = {test for each in missed for test in tests_of(baseline, each, None)}
        if others := sorted(more.difference(sample)):
            unwatched = hits_of(self._on_both(others, [], 0))
            hits = [{**ours, **theirs} for ours, theirs in zip(hits, unwatched, strict=True)]
        self._fill_gaps(hits, required, record, EFFORT_IF_PROVED, found)
        return found

    def observe_again(self, tests: Sequence[str], now: float, found: InPlace) -> None:
        """With a steady clock that starts at `now` in both versions. One alone gets more patience.

        Their calls are added to what was `found`. Where a test passes and no call is left out, they
        take the place of those that only the time of day had kept from being compared.
        """
        terms = (
            Terms(CALLS_TO_CATCH_UP, 1, now) if tests[1:] else Terms(SHARED_CALLS, PATIENCE, now)
        )
        earlier, replies = [*found.calls], self._on_both(tests, [], 1, terms)
        self._compare(replies, found, terms)  # first, so that a fault in it leaves those calls open
        old, new = hits_of(replies)
        whole = (old.keys() & new.keys()).difference(*(each.get("sampled", ()) for each in replies))
        own = (c for c in earlier if c.test in whole and c.marks <= {*old[c.test], *new[c.test]})
        outdated = {call for call in own if call.why in (UNMATCHED, NOISE)}
        found.calls = [call for call in found.calls if call not in outdated]

    def _begin(self, first: Sequence[messages.Observed]) -> InPlace:
        old, new = hits_of(first)
        found = InPlace(recording=first[INCUMBENT], hits=new, skipped=skipped_in(first[INCUMBENT]))
        found.ran = {mark for each in (old, new) for marks in each.values() for mark in marks}
        found.lost = not_passed(old, dict.fromkeys(new, PASSED))
        self._compare(first, found)
        return found

    def _unnoticed(
        self, reply: messages.Observed, entries: Mapping[Definition, int]
    ) -> Iterator[Referred]:
        """Where a test entered a function in no observed call, as it does from another thread."""
        for test, marks in reply.get("hits", {}).items():
            calls = (*reply["seen"][test], *reply["unread"][test])
            observed = {self.subjects[call["subject"]][0] for call in calls}
            for subject, entry in entries.items():
                if entry in marks and subject not in observed and test not in reply["sampled"]:
                    yield Referred(test, subject, frozenset([entry]))

    def _fill_gaps(
        self,
        hits: Sequence[Hits],
        wanted: Collection[int],
        record: Sequence[Definition],
        effort: float,
        found: InPlace,
    ) -> None:
        """Observe a few tests that reach those of the wanted marks which no observed call has."""
        compared = (call.marks for call in found.calls if call.outcome is not Outcome.NOT_COMPARED)
        gaps = set(wanted).difference(*compared, *(call.marks for call in found.referred))
        if few := _few_reaching(hits, gaps):
            more = self._on_both(few, record, effort)
            found.recording["calls"][:0] = more[INCUMBENT].get("calls", ())
            found.recording["constructors"].update(more[INCUMBENT].get("constructors", {}))
            self._compare(more, found)

    def _compare(
        self, replies: Sequence[messages.Observed], found: InPlace, terms: Terms = USUAL
    ) -> None:
        found.finished &= all("seen" in reply for reply in replies)
        old, new = map(by_key, replies)
        found.calls += self._uncompared(replies, old, new)
        everything = (call for each in (old, new) for calls in each.values() for call in calls)
        found.crossed |= {mark for call in everything if call["crossed"] for mark in call["hits"]}
        suspects = []
        for key in (key for key in old if key in new):
            calls = (*old[key], *new[key])
            are_alike = _are_alike(old[key], new[key])
            # An operand may be the time or a random number, which only a rerun holds steady.
            if are_alike and not any(map(mismatch, old[key], new[key])):
                call = self._agreed(key, old[key], new[key])
                if (key, call.marks, call.outcome) not in self._counted:
                    self._counted.add((key, call.marks, call.outcome))
                    found.calls.append(call)
            elif are_alike or any(call["crossed"] for call in calls):
                subject, marks = self.subjects[key.subject][0], marks_of(*calls)
                found.referred += (Referred(call["test"], subject, marks) for call in old[key])
            else:
                suspects.append(key)
        is_steady = self._steadiness(replies[INCUMBENT], terms)
        for call in self._confirmed(suspects, old, new, terms, [*found.calls]):
            is_noise = call.why == ONLY_ONCE and not is_steady(call)
            if call.why == HIDDEN or is_noise:  # a rerun holds the clock steady
                found.referred.append(Referred(call.test, call.subject, call.marks))
            else:
                found.calls.append(call)

    def _confirmed(
        self, suspects: list[Key], old: Calls, new: Calls, terms: Terms, known: list[Observed]
    ) -> Iterator[Observed]:
        """A few tests first, as one difference settles its function, and a public one all."""
        for most in chain([FIRST_SUSPECT_TESTS], repeat(SUSPECT_TESTS_AT_ONCE)):
            differing = {call.subject for call in known if call.outcome is Outcome.DIFFERENT}
            is_over = not all(each.private for each in differing)
            tests, keys, waiting = dict[str, None](), list[Key](), list[Key]()
            for key in suspects:
                if is_over or self.subjects[key.subject][0] in differing:
                    why = Answer(Outcome.NOT_COMPARED, UNCONFIRMED)
                    yield self._observed(key, old[key], new[key], why)
                elif len(more := tests | _telling(old[key], new[key])) <= most or not keys:
                    tests = more
                    keys.append(key)
                else:
                    waiting.append(key)
            if not keys:
                return
            looks, suspects = [*self._second_looks(keys, [*tests], old, new, terms)], waiting
            known += looks
            yield from looks

    def _steadiness(self, first: messages.Observed, terms: Terms) -> Callable[[Observed], bool]:
        """Whether the incumbent makes a call just so again, after all the same tests."""
        probe, tests = self.pair.hosts[INCUMBENT].probe, [*first.get("seen", ())]
        again = cache(lambda: self._run(probe, INCUMBENT, tests, [], 1, terms))

        def is_steady(call: Observed) -> bool:
            made, reply = call.calls[INCUMBENT], again()
            seen = reply.get("seen", {}).get(call.test, ())
            if digests := {each["digest"] for each in seen if each["given"] == made.get("given")}:
                return made["digest"] in digests
            return call.test not in reply.get("hits", ()) or call.test in reply["sampled"]

        return is_steady

    def _uncompared(
        self, replies: Sequence[messages.Observed], old: Calls, new: Calls
    ) -> Iterator[Observed]:
        """The calls that could not be read, and those that have no match in the other version."""
        old_unread, new_unread = (by_key(reply, "unread") for reply in replies)
        for key, calls in {**new_unread, **old_unread}.items():
            ours = old_unread.get(key) or old.get(key) or calls
            theirs = new_unread.get(key) or new.get(key) or calls
            why = calls[0]["lost"]
            # Outcomes that were the same could be read in both versions, or in neither.
            if why in UNREADABLE and (key in old) != (key in new):
                answer = Answer(Outcome.DOUBTFUL, f"in one version {why}")
            else:
                answer = Answer(Outcome.NOT_COMPARED, why)
            yield self._observed(key, ours, theirs, answer)
        # The budget may end at another call in each version.
        sampled = {family(test) for reply in replies for test in reply.get("sampled", ())}
        for key in (key for key in old if key not in new and key not in new_unread):
            if key.family not in sampled:
                answer = Answer(Outcome.NOT_COMPARED, UNMATCHED)
                yield self._observed(key, old[key], old[key], answer)

    def _on_both(
        self,
        tests: Sequence[str],
        record: Sequence[Definition] | None,
        effort: float,
        terms: Terms = USUAL,
    ) -> list[messages.Observed]:
        return self.pair.in_tests(
            lambda probe, side: self._run(probe, side, tests, record, effort, terms)
        )

    def _run(
        self,
        probe: Probe,
        side: int,
        tests: Sequence[str],
        record: Sequence[Definition] | None,
        effort: float,
        terms: Terms,
    ) -> messages.Observed:
        """If `record` is None, it is a second look, whose observations are sent whole."""
        return probe.observe(
            tests=tests,
            subjects=[each[side].place for each in self.subjects],
            record=[each.place for each in record or () if side == INCUMBENT],
            whole=record is None,
            effort=effort,
            shared_calls=terms.shared_calls,
            patience=terms.patience,
            until_spent=terms.until_spent,
            now=terms.now,
            mutant=None,
            timeout=self.pair.timeout,
        )

    def _observed(
        self, key: Key, olds: Sequence[Call], news: Sequence[Call], answer: Answer
    ) -> Observed:
        return Observed(
            subject=self.subjects[key.subject][0],
            marks=self._paths[marks_of(*olds, *news)],
            test=olds[0]["test"],
            calls=({}, {}) if answer.outcome is Outcome.SAME else (olds[0], news[0]),
        ).answered(answer)

    def _agreed(self, key: Key, olds: Sequence[Call], news: Sequence[Call]) -> Observed:
        answers = (first_look(old, new) for old in olds for new in news)
        partly = (each for each in answers if each.outcome is Outcome.PARTLY_SEEN)
        return self._observed(key, olds, news, next(partly, Answer(Outcome.SAME)))

    def _second_looks(
        self, keys: Sequence[Key], tests: Sequence[str], old: Calls, new: Calls, terms: Terms
    ) -> Iterator[Observed]:
        # The incumbent runs before and after the challenger, so a ticking clock shows as noise.
        runs = [
            by_key(reply)
            for _ in range(2)
            for reply in self._on_both(tests, None, SECOND_LOOK, terms)
        ]
        looks = {key: [*self._second_look(key, runs, [])] for key in keys}
        reseeded: list[Calls] = []
        observed = (call for key in keys for call in runs[0].get(key, ()))
        has_sets = self.uses_sets or any(map(holds_set_of_objects, observed))
        for seed in range(SEEDS_FOR_SETS if has_sets else 1):
            if any(each.aspect for calls in looks.values() for each in calls):
                with self.pair.incumbent_again(tests, seed + 1) as probe:
                    reply = self._run(probe, INCUMBENT, tests, None, SECOND_LOOK, terms)
                    reseeded.append(by_key(reply))
                looks = {key: [*self._second_look(key, runs, reseeded)] for key in keys}
        once = Answer(Outcome.DOUBTFUL, ONLY_ONCE)
        for key, calls in looks.items():
            yield from calls or [self._observed(key, old[key], new[key], once)]
            if calls and all(each.outcome is Outcome.SAME for each in calls):
                repeats = [call for run in runs for call in run.get(key, ())]
                if answer := _unexplained(old[key], new[key], repeats):
                    yield self._observed(key, old[key], new[key], answer)

    def _second_look(
        self, key: Key, runs: list[Calls], reseeded: list[Calls]
    ) -> Iterator[Observed]:
        olds, news, *repeats = (run.get(key, []) for run in runs)
        for at, (old, new, again, later) in enumerate(zip(olds, news, *repeats, strict=False)):
            # Under another order of sets the call may have had other arguments, and so another key.
            others = [run[key][at] for run in reseeded if len(run.get(key, ())) > at]
            answer = confirm([old, again], [new, later], self.privacy, others)
            yield self._observed(key, [old], [new], answer)
        ours, theirs = ({call["digest"] for call in each} for each in (olds, news))
        if olds and news and len(olds) != len(news) and len(ours) != len(theirs):
            why = "one version makes it more often, with another outcome"
            yield self._observed(key, olds, news, Answer(Outcome.DOUBTFUL, why))


def _few_reaching(hits: Sequence[Hits], marks: set[int]) -> list[str]:
    """Few tests that reach all these marks between them."""
    reached = {test: {*hits[0][test], *hits[1][test]} for test in hits[0] if test in hits[1]}
    chosen = []
    while reached := {test: left for test, own in reached.items() if (left := own & marks)}:
        chosen.append(max(reached, key=lambda test: len(reached[test])))
        marks = marks - reached[chosen[-1]]
    return chosen


def _telling(olds: Sequence[Call], news: Sequence[Call]) -> dict[str, None]:
    """Of the tests that make one call, one for each way in which it goes in both versions."""
    outcomes = defaultdict[str, tuple[list[str], list[str]]](lambda: ([], []))
    for side, calls in enumerate((olds, news)):
        for call in calls:
            outcomes[call["test"]][side].append(call["digest"])
    return dict.fromkeys({str(own): test for test, own in reversed(outcomes.items())}.values())


def _are_alike(olds: Sequence[Call], news: Sequence[Call]) -> bool:
    """A caller may make one call less often. As often as before, the order counts too."""
    ours, theirs = (
        [(call["digest"], str(call["traffic"]) if call["crossed"] else "") for call in calls]
        for calls in (olds, news)
    )
    if [call["test"] for call in olds] == [call["test"] for call in news]:
        return ours == theirs
    return set(ours) == set(theirs)


def _unexplained(
    olds: Sequence[Call], news: Sequence[Call], repeats: Sequence[Call]
) -> Answer | None:
    """If a second look agreed: whether it has seen the outcomes that differed at first."""
    ours, theirs, known = ({call["digest"] for call in each} for each in (olds, news, repeats))
    if ours <= known:
        return None if theirs <= known else Answer(Outcome.DOUBTFUL, NOT_REPEATED)
    return Answer(Outcome.PARTLY_SEEN, NOT_REPEATED)
