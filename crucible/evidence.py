"""Gathering the evidence on a change whose tests pass: in the tests, and in replays."""

import ast
import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from crucible.boundary.variations import Variation
from crucible.change.changed import Changed
from crucible.change.code import Code, Definition
from crucible.change.obligations import Change, Obligation, ObligationKind
from crucible.change.reach import Reach
from crucible.change.users import is_only_called, users_of
from crucible.compare.comparison import NOISE, UNMATCHED, Comparison, Outcome
from crucible.compare.covering import covering
from crucible.compare.exploration import Boundary
from crucible.compare.inplace import UNFINISHED, Observer
from crucible.compare.mutation import Mutant
from crucible.compare.observed import InPlace, Observed
from crucible.compare.offers import Offers
from crucible.compare.pair import Pair
from crucible.compare.reruns import THREADS, Experiments
from crucible.compare.search import GLANCE, Search, variation_for
from crucible.compare.shadow import Shadow
from crucible.compare.trials import Trials
from crucible.compare.uncompared import UNCOMPARED, first_open
from crucible.inputs import seeds
from crucible.values.privacy import Privacy
from ouroboros.records import Baseline, OfferResults, Proof
from ouroboros.target.hosts import HostLost
from probe.messages import CUT_SHORT, Entry

log = logging.getLogger(__name__)

MOST_OBSERVED_AGAIN = 12  # each takes some seconds


@dataclass
class Evidence:
    change: Change
    reach: Reach
    """Of the functions that are searched."""
    pair: Pair
    shadow: Shadow
    observer: Observer
    in_place: InPlace
    search: Search
    boundary: Boundary
    subjects: Sequence[tuple[Definition, Definition]]
    """The functions whose calls are compared in the tests, in each version."""
    proofs: Mapping[Changed, Proof] = field(default_factory=dict)
    offers: Offers | None = None

    @property
    def offered(self) -> OfferResults | None:
        return self.offers.results if self.offers else None

    @property
    def changed(self) -> list[Changed]:
        return self.reach.changed

    def obligations(
        self, kind: ObligationKind, among: Collection[Changed]
    ) -> list[tuple[Obligation, Changed]]:
        owned = ((each, each.function) for each in self.change.of_kind(kind))
        return [(each, changed) for each, changed in owned if changed and changed in among]

    def in_tests(self) -> list[Comparison]:
        """The calls that were compared inside the tests, varied or not."""
        calls = (*self.boundary.made, *self.in_place.calls)
        return [call for call in calls if call.subject not in self.shadow.left_to_callers]

    def compared(self) -> list[frozenset[int]]:
        """The marks of each call on which both versions agreed."""
        calls = (*self.in_tests(), *self.shadow.agreed())
        return [call.marks for call in calls if call.outcome is Outcome.SAME]

    def differences(self, changed: Changed) -> list[Comparison]:
        """Those that a public caller sees. Short replays come first, as the best examples."""
        calls = (call for call in self._against(changed) if call.outcome is Outcome.DIFFERENT)
        public = (call for call in calls if not call.subject.private)
        return [*self.shadow.counterexamples_for(changed), *public]

    def doubt_about(self, changed: Changed) -> Comparison | None:
        """A difference that could not be shown to matter to a real caller."""
        return self.shadow.doubt_about(changed) or next(iter(self._against(changed)), None)

    def _against(self, changed: Changed) -> list[Comparison]:
        """A proved function takes no blame for a call that also ran one that is not."""
        searched = [c for c in self.changed if c not in self.proofs and changed in self.proofs]
        calls = (call for call in self.in_tests() if call.is_against and call.marks & changed.marks)
        return [call for call in calls if not any(call.marks & each.marks for each in searched)]

    def exercised(self) -> frozenset[int]:
        return frozenset().union(*set(self.compared()))

    def exercised_by(self, changed: Changed) -> frozenset[int]:
        """In the calls that reach this function, or that its decorator keeps from entering it."""
        trials = self.shadow.agreed()
        alone = (t for t in trials if all(step.subject == t.case.subject for step in t.case.steps))
        calls = (call for call in (*self.in_tests(), *alone) if call.outcome is Outcome.SAME)
        own = (c for c in calls if c.subject is changed.definition or c.marks & changed.marks)
        return frozenset().union(*{call.marks for call in own})

    def searched(self) -> frozenset[int]:
        """The marks that varied calls reached, and on which both versions agreed."""
        return self.replayed() | self.boundary.searched()

    def replayed(self) -> frozenset[int]:
        """Those of them that the far wider search in replays reached."""
        return frozenset().union(*{t.marks for t in self.shadow.agreed() if t.case.varied})

    def explore_boundary(self, before_replays: bool = False) -> None:
        """Vary calls inside their tests, where replays do not or will not tell enough."""
        replayed, referred = self.replayed(), {m for c in self.in_place.referred for m in c.marks}

        def needs_it(changed: Changed) -> bool:
            if changed in self.proofs:
                return bool(changed.marks & referred)
            swapped = {mark for swap in changed.swaps for mark in changed.marks_of(swap)}
            unreplayed = not before_replays and (swapped | changed.required) - replayed
            crosses = changed.marks & (self.in_place.crossed | referred)
            # A rerun holds the clock steady, which may be why a call had no match.
            is_open = not before_replays and self.open_call(changed)
            return bool(crosses or unreplayed or is_open) or may_wait(changed)

        # A doubt from a replay may well turn out to be a difference here.
        unsettled = (each for each in self.changed if each not in self.shadow.settled)
        wanted = [*filter(needs_it, unsettled)]
        helpers = self.boundary.explore(wanted, self.proofs, self.shadow.left_to_callers)
        self.shadow.leave_to_callers(helpers)

    def observe_again(self, functions: Sequence[Changed]) -> None:
        """The tests whose length or clock keeps one of their calls from being compared."""
        now, tried = self.boundary.experiments.now, set[str]()
        marks = {mark for each in functions if self.open_call(each) for mark in each.marks}
        noisy = (c for c in self.in_place.calls if c.why in (UNMATCHED, NOISE) and c.marks & marks)
        if len(tests := [*dict.fromkeys(call.test for call in noisy)]) > 1:
            self.observer.observe_again(tests, now, self.in_place)
        for changed in functions:
            while len(tried) < MOST_OBSERVED_AGAIN and self.is_open(changed):
                call = self.open_call(changed)
                if not call or call.why not in (CUT_SHORT, UNMATCHED, NOISE) or call.test in tried:
                    break
                tried.add(call.test)
                self.observer.observe_again([call.test], now, self.in_place)

    def open_call(self, changed: Changed) -> Observed | None:
        """A call that the suite made through it, and that no runner has compared."""
        judged = self.shadow.left_to_callers
        in_place = [call for call in self.in_place.calls if call.subject not in judged]
        reruns = (each for each in self.boundary.agreed() if each.variation == Variation())
        return first_open(changed.marks, in_place, [*self.shadow.recorded(), *reruns])

    def why_uncompared(self, marks: Collection[int]) -> str | None:
        """If one of these did run: why that counts for nothing."""
        reaching = (call for call in self.in_tests() if not call.marks.isdisjoint(marks))
        calls = [call for call in reaching if call.outcome in UNCOMPARED]
        whys = [call.why for call in calls if call.outcome is Outcome.PARTLY_SEEN]
        whys += (why for mark, why in self.shadow.uncompared.items() if mark in marks)
        if not self.in_place.finished:
            whys.append(UNFINISHED)
        if not self.in_place.ran.isdisjoint(marks):
            whys += (call.why for call in calls if isinstance(call, Observed))
            whys += self.in_place.skipped
            whys.append("they were made at import, in another thread or by a helper that changed")
        return whys[0] if whys else None

    def discarded(self) -> Counter[str]:
        """How many calls were not compared, by the cause."""
        calls = (*self.in_place.calls, *self.boundary.made)
        in_tests = Counter(call.why for call in calls if call.outcome in UNCOMPARED)
        elsewhere = self.shadow.discarded + self.pair.faults.lost_inputs
        return self.in_place.skipped + in_tests + elsewhere

    def is_open(self, changed: Changed) -> bool:
        """Whether no difference stands against it so far."""
        return changed not in self.shadow.settled and not self.doubt_about(changed)

    def try_offer(self, text: str) -> None:
        """Run calls that someone wrote on both versions."""
        self.offers = self.offers or Offers(self.shadow, self.change)
        self.offers.run(text, self.exercised())


def observe(
    pair: Pair,
    change: Change,
    reach: Reach,
    surfaces: Sequence[Mapping[str, Entry]],
    baseline: Baseline,
    proofs: Mapping[Changed, Proof],
    ends_at_a_difference: bool,
) -> Evidence:
    """Compare the calls that the tests make, and replay those that are known."""
    old, new = change.old, change.new
    subjects = [
        (c.old.definition, c.new.definition)
        for c in reach.changed
        if c.old and c.new and c.comparable
    ]
    rewrapped = [c.definition for c in reach.changed if c.comparable and not c.is_wrapped_alike]
    subjects = [each for each in subjects if each[0] not in rewrapped]
    subjects += [(d, now) for d in reach.callers if (now := new.definitions(d.path).get(d.key[1]))]
    own = [
        *(d for d, _ in subjects),
        *rewrapped,
        *(c.definition for c in reach.changed if c.comparable and not c.new),
    ]
    record = [*own, *reach.siblings]
    tests = covering(baseline, reach)
    log.debug("Recording and comparing the calls that %d tests make", len(tests))
    uses_sets = any(side.definition.uses_sets for each in reach.changed for side in each.sides)
    is_proved = all(each in proofs for each in reach.changed)
    privacy = Privacy(old.is_ours, old.is_private_variable)
    observer = Observer(pair, subjects, uses_sets, privacy)
    if is_proved:
        sample = covering(baseline, reach, is_proved)
        in_place = observer.glance(sample, reach.changed, record, baseline)
    else:
        in_place = observer.observe(tests, record, _entries(reach.changed))
    shared = surfaces[0].keys() & surfaces[1].keys()
    recordings = [in_place.recording, *seeds.record_workload(pair.copies[0], record, shared)]
    variation = variation_for(
        old, reach.changed, surfaces, recordings, pair.target.settings.crucible.seed
    )
    # A library may call a method that overrides one of its own.
    entries = ((each, surfaces[0].get(f"{each.module}:{each.key[1]}", {})) for each in own)
    ours = (each for each, entry in entries if not entry.get("overrides"))
    helpers = {each for each in ours if has_only_edited_callers(each, old, reach.changed)}
    shadow = Shadow(
        Trials(pair, uses_sets, privacy),
        variation,
        reach.changed,
        helpers=helpers,
        inner=seeds.inner_functions(old, recordings),
        ends_at_a_difference=ends_at_a_difference,
        proved=proofs,
    )
    shadow.leave_to_callers(helpers & {call.subject for call in in_place.calls if call.aspect})
    boundary = Boundary(Experiments(pair, subjects, uses_sets, privacy), in_place, helpers)
    search = Search(shadow, change, own)
    runners = shadow, observer, in_place, search, boundary
    evidence = Evidence(change, reach, pair, *runners, subjects, proofs)
    executions = GLANCE if is_proved else pair.target.settings.crucible.executions
    try:
        pair.faults.step(
            "replaying the tests' calls",
            lambda: search.start(seeds.recorded_cases(old, recordings), executions),
        )
    except HostLost:
        if pair.replayers_started:
            raise
        log.warning("The target cannot be loaded without what its tests are granted: no replays")
    return evidence


def _entries(changed: Sequence[Changed]) -> dict[Definition, int]:
    """For each function whose calls are compared, the mark of its first statement."""
    found = {}
    compared = (each for each in changed if each.comparable and each.is_wrapped_alike)
    for side in (each.old for each in compared if each.old and each.new):
        marks = side.marked.statements
        if first := next((node for node in side.definition.node.body if node in marks), None):
            found[side.definition] = marks[first]
    return found


def has_only_edited_callers(helper: Definition, code: Code, changed: Sequence[Changed]) -> bool:
    """Whether all that can call it is known, and was rewritten with it."""
    if not helper.private:
        return False
    users = {user.key for user in users_of(code, *helper.key)} - {helper.key}
    edited = {each.definition.key for each in changed if each.is_edited}
    return bool(users) and users <= edited and is_only_called(code, helper)


def may_wait(changed: Changed) -> bool:
    """A coroutine can be cancelled, and work that is handed to a thread may lose its context."""
    definitions = [side.definition for side in changed.sides]
    return any(
        isinstance(d.node, ast.AsyncFunctionDef) or d.mentions & THREADS for d in definitions
    )


def keep_inputs(evidence: Evidence, mutants: Mapping[Changed, Sequence[Mutant]]) -> None:
    """Those that told versions or mutants apart are tried first next time."""
    for changed in (each for each in evidence.changed if each.old):
        killers = (mutant.killer for mutant in mutants.get(changed, ()))
        helpful = evidence.offers.helpful if evidence.offers else ()
        agreed = (trial for trial in helpful if trial.outcome is Outcome.SAME)
        offered = (trial for trial in agreed if trial.marks & changed.marks)
        useful = (*evidence.shadow.counterexamples_for(changed)[:1], *offered, *killers)
        if cases := [t.case for t in useful if t and t.case.varied and not t.case.misfit]:
            seeds.keep_cases(evidence.pair.target, evidence.change.old, changed.definition, cases)
