"""The checks that follow the tests, in order. What is cut off stays unanswered."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from crucible import known
from crucible.change.obligations import Change, ObligationKind
from crucible.change.reach import Changed, reach_of
from crucible.checks import coverage, declarations, mutation
from crucible.checks.boundary import check_boundary
from crucible.checks.contract import check_contract
from crucible.checks.files import check_files
from crucible.checks.imports import check_imports
from crucible.checks.parity import check_tests
from crucible.checks.proof import proofs_of
from crucible.checks.results import Result, Status
from crucible.checks.shadow import check_shadow
from crucible.checks.speed import check_speed
from crucible.checks.surfaces import Surfaces
from crucible.checks.swaps import check_swaps
from crucible.compare.mutation import score
from crucible.compare.pair import Pair
from crucible.compare.search import covering
from crucible.compare.trials import spread
from crucible.evidence import Evidence, keep_inputs, observe
from crucible.findings import Silence, judgement_of
from crucible.report import counterexamples, skeptic
from ouroboros.records import Baseline, Finding, Judgement, Parity, Proof
from ouroboros.records.reasons import Reason
from ouroboros.redact import redact
from ouroboros.target.hosts import HostLost, OutOfTime

log = logging.getLogger(__name__)

EXAMPLES_IN_A_BRIEF = 3
Skeptic = Callable[[str], str]
"""Given a brief, it answers with calls."""


@dataclass(frozen=True)
class Options:
    thorough: bool = False
    characterise: bool = False
    proofs: Mapping[tuple[str, str], Proof] = field(default_factory=dict)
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
        self.emitted: dict[str, str] = {}
        self.silence: Silence = (Reason.NOT_RUN, {})
        self._proved: tuple[Change | None, dict[Changed, Proof]] = None, {}

    def run(self) -> None:
        try:
            if evidence := self._observe(self._load()):
                self._search(evidence)
                self._measure(evidence)
                self.results += [*self._conclusions(evidence, has_hosts=True)]
        except (HostLost, OutOfTime) as error:
            is_late = isinstance(error, OutOfTime)
            self.silence = Reason.OUT_OF_TIME if is_late else Reason.HOST_LOST, {"error": error}
            if self.evidence:
                self.results += self._conclusions(self.evidence, has_hosts=False)

    def judgement(self, tests: Parity) -> Judgement:
        change, evidence = self.change, self.evidence
        results = [*check_files(change), *check_tests(change, tests), *self.results]
        details = known.details_of(self.known) | (_details(evidence) if evidence else {})
        return judgement_of(change, results, details, self.silence).but(
            tests=tests,
            finished=self.silence[0] is not Reason.OUT_OF_TIME,
            discarded=dict(evidence.discarded().most_common()) if evidence else {},
            offered=evidence and evidence.offered,
            characterisation=self.emitted,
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
        self.known = known.matched(change, self.options.known, self._proofs(change))
        self.results += check_imports(change, pair, loaded)
        self.results += check_contract(change, surfaces, pair)
        self.results += declarations.check_declarations(change, surfaces)
        self.results += known.results_of(change, self.known)
        return surfaces

    def _observe(self, surfaces: Surfaces) -> Evidence | None:
        """None if no function is left to search."""
        pair, change = self.pair, self.change
        failed = {each.obligation.function for each in self.results if each.status is Status.FAILED}
        changed = [each for each in change.reach.changed if each not in {*failed, *self.known}]
        if not changed:
            return None
        self._say("Comparing the versions call by call")
        sides = [each.old for each in changed], [each.new for each in changed]
        marked = [[(s.definition.place, s.marked.source) for s in each if s] for each in sides]
        pair.prepare(surfaces.shared, marked)
        reach = reach_of(change.old, changed, change.reach.names)
        proofs = self._proofs(change)
        tests = covering(self.baseline, reach, all(each in proofs for each in changed))
        self.evidence = observe(pair, change, reach, (surfaces.old, surfaces.new), tests, proofs)
        self.evidence.shadow.ends_at_a_difference = not self.options.thorough
        return self.evidence

    def _proofs(self, change: Change) -> dict[Changed, Proof]:
        if self.pair.target.settings.crucible.proofs and self._proved[0] is not change:
            self._proved = change, proofs_of(change, self.options.proofs)
        return self._proved[1]

    def _search(self, evidence: Evidence) -> None:
        if self.options.inputs:
            evidence.try_offer(self.options.inputs)
        unproved = [each for each in evidence.changed if each not in evidence.proofs]
        evidence.explore_boundary(before_replays=True)
        unproved = [each for each in unproved if not evidence.boundary.has_test_against(each)]
        if self.pair.replayers_started and unproved:
            executions = self.pair.target.settings.crucible.executions
            evidence.search.run(unproved, executions, partial(coverage.gaps, evidence))
        elif self.pair.replayers_started:
            evidence.search.glance()
        evidence.explore_boundary()
        for ask in self.options.skeptics:
            if open_ := [each for each in unproved if each not in evidence.shadow.settled]:
                self._say("Asking a skeptic for calls")
                evidence.try_offer(ask(_brief(evidence, open_)))

    def _measure(self, evidence: Evidence) -> None:
        """One function after another, so that those which are finished count if time runs out."""
        options, families = self.options, mutation.families(evidence)
        check = mutation.MutationCheck(
            evidence, options.thorough or options.characterise, options.characterise
        )
        for number, family in enumerate(families, 1):
            if evidence.is_open(family[0]):
                name = family[0].definition.name
                self._say(f"Measuring the evidence on {name} ({number} of {len(families)})")
                self.results += [*check.check(family), *check_speed(evidence, family)]
            if family[0] not in evidence.shadow.settled:
                self.done += family
        keep_inputs(evidence)
        for changed, mutants in evidence.mutants.items() if options.characterise else ():
            name = changed.definition.name
            if text := counterexamples.characterisation(evidence.shadow, name, mutants):
                self.emitted[f"test_{re.sub(r'[^A-Za-z0-9]+', '_', name).strip('_')}.py"] = text

    def _conclusions(self, evidence: Evidence, has_hosts: bool) -> Iterator[Result]:
        yield from check_shadow(evidence, self.done, has_hosts)
        yield from check_boundary(evidence, self.done)
        yield from check_swaps(evidence, self.done)
        yield from coverage.check_coverage(evidence, self.done)

    def _say(self, what: str) -> None:
        log.log(logging.INFO if self.options.thorough else logging.DEBUG, what)


def _brief(evidence: Evidence, changed: Sequence[Changed]) -> str:
    tried = (trial for trial in spread(evidence.shadow.corpus()) if not trial.case.varied)
    examples = [trial.script for trial in tried if not trial.case.subject.definition.private]
    unreached = {each: coverage.unexercised(evidence, each) for each in changed}
    callers = [each.name for each in evidence.reach.callers]
    return skeptic.brief(unreached, callers, examples[:EXAMPLES_IN_A_BRIEF])


def _details(evidence: Evidence) -> dict[Changed, dict[str, object]]:
    compared = evidence.compared()
    return {
        changed: {
            "calls": sum(not marks.isdisjoint(changed.marks) for marks in compared),
            "mutation": score(mutation.pooled(evidence, changed)),
            "unexercised": coverage.unexercised(evidence, changed),
            "swaps": tuple(dict.fromkeys(redact(str(swap)) for swap in changed.swaps)),
            "proof": evidence.proofs.get(changed),
        }
        for changed in evidence.changed
    }
