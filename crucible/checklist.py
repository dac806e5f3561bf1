"""The checks that follow the tests, in order. What is cut off stays unanswered.

Both versions are loaded, and the checks that need no call are made. The calls that the tests make
are then observed, a search varies them, and mutants and timings measure that evidence. The last
checks only read it. A step that fails by a fault of ours leaves the functions `unproven`, but the
others still run, as they may find a difference.
"""

import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from crucible import known
from crucible.change.changed import Changed
from crucible.change.marks import swappable
from crucible.change.obligations import Change, ObligationKind
from crucible.change.reach import reach_of
from crucible.change.tracing import helpers_to_trace
from crucible.checks import coverage, declarations, mutation
from crucible.checks.boundary import check_boundary
from crucible.checks.contract import check_contract
from crucible.checks.doubts import Doubts
from crucible.checks.files import check_files
from crucible.checks.imports import check_imports
from crucible.checks.parity import check_tests
from crucible.checks.proof import proofs_of
from crucible.checks.results import Check, Result, ResultBuilder, Status
from crucible.checks.shadow import check_shadow
from crucible.checks.speed import check_speed
from crucible.checks.surfaces import Surfaces
from crucible.checks.swaps import check_swaps
from crucible.checks.traces import check_traces
from crucible.compare import offers
from crucible.compare.covering import covering
from crucible.compare.faults import Fault
from crucible.compare.mutation import score
from crucible.compare.pair import Pair
from crucible.compare.reruns import Experiment
from crucible.evidence import Evidence, keep_inputs, observe
from crucible.findings import Silence, judgement_of
from crucible.proof import Derivation
from crucible.report.descriptions import call_of
from crucible.report.drafts import example_call
from crucible.report.emitter import Emitter, characterisation
from crucible.skeptics import NotAsked, Skeptic, consult
from ouroboros.records import Baseline, Finding, Judgement, Parity, Proof
from ouroboros.records.reasons import Reason
from ouroboros.redact import redact
from ouroboros.target.hosts import HostLost, OutOfTime

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    thorough: bool = False
    characterise: bool = False
    proofs: Mapping[tuple[str, str], Derivation] = field(default_factory=dict)
    inputs: str | None = None
    skeptics: Sequence[Skeptic] = ()
    known: Sequence[Finding] = ()


class Checklist:
    def __init__(self, pair: Pair, change: Change, baseline: Baseline, options: Options) -> None:
        self.pair, self.change, self.baseline, self.options = pair, change, baseline, options
        self.results: list[Result] = []
        self.evidence: Evidence | None = None
        self.known: dict[Changed, Finding] = {}
        self.done: list[Changed] = []
        """The functions whose search has ended."""
        self._details: dict[Changed, dict[str, object]] = {}
        self._skeptics: dict[Changed, tuple[str, ...]] = {}
        self.emitted: dict[str, str] = {}
        self.silence: Silence = (Reason.NOT_RUN, {})
        self._proved: tuple[Change | None, dict[Changed, Proof]] = None, {}

    def run(self) -> None:
        faults = self.pair.faults
        with self._until_cut_off():
            self.evidence = faults.step("comparing the calls", lambda: self._observe(self._load()))
        if evidence := self.evidence:
            options, emitter = self.options, Emitter(evidence.shadow)
            is_scored = options.thorough or options.characterise
            mutants = mutation.MutationCheck(evidence, is_scored, options.characterise)
            doubts = Doubts(evidence)
            with self._until_cut_off():
                self._search(evidence, emitter, doubts)
                self._measure(evidence, mutants)
                self._conclude(evidence, emitter, doubts, has_hosts=True)
            if self.silence[0] is not Reason.NOT_RUN:
                self._conclude(evidence, emitter, doubts, has_hosts=False)
            self._details = faults.step("summing up", lambda: _details(evidence, mutants)) or {}
        if faults.grave:
            searched = [each for each in self.change.reach.changed if each not in self.known]
            self.results += self._spoiled(searched, faults.grave[0])
            if self.silence[0] is Reason.NOT_RUN:
                self.silence = Reason.FAULT, {"fault": faults.grave[0]}

    @contextmanager
    def _until_cut_off(self) -> Iterator[None]:
        try:
            yield
        except OutOfTime:
            self.silence = Reason.OUT_OF_TIME, {}
        except NotAsked as error:
            self.silence = Reason.NO_SKEPTIC, {"error": error}
        except HostLost as error:
            self.silence = Reason.HOST_LOST, {"error": error}

    def _spoiled(self, functions: Collection[Changed], fault: Fault) -> list[Result]:
        return [
            ResultBuilder(Check.MUTATION, each).not_run(Reason.FAULT, fault=fault)
            for each in self.change.of_kind(ObligationKind.FUNCTION)
            if each.function in functions
        ]

    def judgement(self, tests: Parity) -> Judgement:
        change, evidence = self.change, self.evidence
        results = [*check_files(change), *check_tests(change, tests), *self.results]
        details = known.details_of(self.known) | self._details
        for changed, names in self._skeptics.items():
            details[changed] = {**details.get(changed, {}), "skeptics": names}
        offered = evidence.offered if evidence else None
        if self.options.inputs and not offered:
            offered = offers.not_run(self.options.inputs, change)
        return judgement_of(change, results, details, self.silence).but(
            tests=tests,
            finished=self.silence[0] not in (Reason.OUT_OF_TIME, Reason.NO_SKEPTIC),
            discarded=dict(evidence.discarded().most_common()) if evidence else {},
            offered=offered,
            characterisation=self.emitted,
            faults=tuple(map(str, self.pair.faults.all.values())),
        )

    def _load(self) -> Surfaces:
        """Import both versions, and make the checks that need no call."""
        pair, change = self.pair, self.change
        paths = {
            each.path for each in change.of_kind(ObligationKind.MODULE, ObligationKind.FUNCTION)
        }
        paths.update(each.path for each in change.reach.callers)
        loaded = pair.load([*map(change.old.layout.module_name, paths)], change.renaming)
        old, new = (reply["surface"] for reply in loaded)
        if old is None or new is None:
            raise HostLost("The target's modules could not be inspected.")
        surfaces = Surfaces(change, old, new, pair.load_again)
        change = surfaces.informed(lambda c: self._proofs(c).keys() >= {*c.reach.changed})
        if suspects := declarations.suspects(change):
            change = replace(change, suspects=suspects)
        self.change = change
        if not self.options.inputs:  # each of those is run, and accounted for, every time
            self.known = known.matched(change, self.options.known, self._proofs(change))
        self.results += check_imports(change, pair, loaded)
        self.results += check_contract(change, surfaces, pair)
        self.results += declarations.check_declarations(change, surfaces)
        self.results += known.results_of(change, self.known)
        for result in (each for each in self.results if each.status is Status.FAILED):
            self._say(f"{result.obligation.qualname or result.obligation.path}: {result.sentence}")
        return surfaces

    def _observe(self, surfaces: Surfaces) -> Evidence | None:
        """None if no function is left to search, and no call was offered."""
        pair, change = self.pair, self.change
        failed = {each.obligation.function for each in self.results if each.status is Status.FAILED}
        changed = [each for each in change.reach.changed if each not in {*failed, *self.known}]
        if not changed and not self.options.inputs:
            return None
        self._say("Comparing the versions call by call")
        sides = [each.old for each in changed], [each.new for each in changed]
        marked = [[(s.definition.place, s.marked.source) for s in each if s] for each in sides]
        own = [[side.definition for side in each if side] for each in sides]
        for swaps, helpers in zip(
            marked, helpers_to_trace((change.old, change.new), own), strict=True
        ):
            swaps += ((helper.place, swappable(helper, helper.node)) for helper in helpers)
        pair.prepare(surfaces.shared, marked)
        reach = reach_of(change.old, changed, change.reach.names)
        proofs = self._proofs(change)
        entries, wants_one = (surfaces.old, surfaces.new), not self.options.thorough
        return observe(pair, change, reach, entries, self.baseline, proofs, wants_one)

    def _proofs(self, change: Change) -> dict[Changed, Proof]:
        if self.pair.target.settings.crucible.proofs and self._proved[0] is not change:
            self._proved = change, proofs_of(change, self.options.proofs)
        return self._proved[1]

    def _search(self, evidence: Evidence, emitter: Emitter, doubts: Doubts) -> None:
        step = self.pair.faults.step
        if self.options.inputs:
            step("trying the offered calls", partial(evidence.try_offer, self.options.inputs))
        step("varying calls in their tests", lambda: evidence.explore_boundary(before_replays=True))
        unproved = [each for each in evidence.changed if each not in evidence.proofs]
        unproved = [each for each in unproved if not _has_test_against(evidence, emitter, each)]
        if self.pair.replayers_started and unproved:
            executions = self.pair.target.settings.crucible.executions
            gaps = partial(coverage.gaps, evidence)
            step("searching", lambda: evidence.search.run(unproved, executions, gaps))
        elif self.pair.replayers_started:
            step("searching", evidence.search.glance)
        step("varying calls in their tests", evidence.explore_boundary)
        for changed in evidence.changed:
            for found in evidence.differences(changed)[:1]:
                self._say(f"{changed.definition.name} differs on {redact(call_of(found), 200)}")
        step("settling doubts", partial(doubts.settle, unproved))
        self._ask_skeptics(evidence, unproved)
        if self.pair.replayers_started:
            step("supposing values", partial(doubts.suppose, [*filter(evidence.is_open, unproved)]))
        hopeful = [each for each in unproved if not coverage.gaps(evidence, each)]
        step("observing tests again", partial(evidence.observe_again, hopeful))

    def _ask_skeptics(self, evidence: Evidence, unproved: Sequence[Changed]) -> None:
        for skeptic in self.options.skeptics:
            if open_ := [*filter(evidence.is_open, unproved)]:
                self._say("Asking a skeptic for calls")
                tests = covering(self.baseline, evidence.reach)
                if consult(skeptic, evidence, open_, tests):
                    for changed in open_:
                        self._skeptics[changed] = (*self._skeptics.get(changed, ()), skeptic.name)

    def _measure(self, evidence: Evidence, check: mutation.MutationCheck) -> None:
        """One function after another, so that those which are finished count if time runs out."""
        faults, families = self.pair.faults, mutation.families(evidence)

        def measured(family: Sequence[Changed]) -> list[Result]:
            return [*check.check(family), *check_speed(evidence, family)]

        for number, family in enumerate(families, 1):
            if evidence.is_open(family[0]):
                name = family[0].definition.name
                self._say(f"Measuring the evidence on {name} ({number} of {len(families)})")
                found = faults.attempt("measuring the evidence", partial(measured, family))
                self.results += self._spoiled(family, found) if isinstance(found, Fault) else found
            if family[0] not in evidence.shadow.settled:
                self.done += family
        faults.attempt("keeping inputs", lambda: keep_inputs(evidence, check.mutants))
        for changed, mutants in check.mutants.items() if self.options.characterise else ():
            name = changed.definition.name
            write = partial(characterisation, evidence.shadow, name, mutants)
            if isinstance(text := faults.attempt("writing tests", write), str):
                self.emitted[f"test_{re.sub(r'[^A-Za-z0-9]+', '_', name).strip('_')}.py"] = text

    def _conclude(
        self, evidence: Evidence, emitter: Emitter, doubts: Doubts, has_hosts: bool
    ) -> None:
        for answers in (
            check_shadow(evidence, emitter, self.done, has_hosts),
            check_traces(evidence, self.done),
            check_boundary(evidence, self.done),
            doubts.check(self.done),
            check_swaps(evidence, self.done),
            coverage.check_coverage(evidence, self.done),
        ):
            self.pair.faults.step("reading the evidence", partial(self.results.extend, answers))

    def _say(self, what: str) -> None:
        log.log(logging.INFO if self.options.thorough else logging.DEBUG, "%s", redact(what))


def _has_test_against(evidence: Evidence, emitter: Emitter, changed: Changed) -> bool:
    """If a rerun gave a test, no further search could give a better counterexample."""
    reruns = (each for each in evidence.differences(changed) if isinstance(each, Experiment))
    return any(example and example.test for example in map(emitter.explained, reruns))


def _details(evidence: Evidence, check: mutation.MutationCheck) -> dict[Changed, dict[str, object]]:
    compared, corpus = evidence.compared(), evidence.shadow.corpus()

    def example(changed: Changed) -> str:
        entries = (changed.definition, *evidence.reach.callers)
        entry = next((each for each in entries if changed.old and not each.private), None)
        reaching = [trial for trial in corpus if trial.marks & changed.marks]
        return redact(example_call(entry, reaching), 2000) if entry else ""

    return {
        changed: {
            "calls": sum(not marks.isdisjoint(changed.marks) for marks in compared),
            "mutation": score(check.pooled(changed)),
            "unexercised": coverage.unexercised(evidence, changed),
            "swaps": tuple(dict.fromkeys(redact(str(swap)) for swap in changed.swaps)),
            "proof": evidence.proofs.get(changed),
            "example": example(changed),
        }
        for changed in evidence.changed
    }
