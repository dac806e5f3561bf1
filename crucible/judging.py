"""The Crucible's steps, in order: files, tests, contract, shadow, mutation."""

import logging
import re
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from crucible.change.code import Code, Definition
from crucible.change.files import Files, sort_files, unjudged
from crucible.change.reach import Reach, find_reach
from crucible.checks.contract import Breach, Contract, changed_imports
from crucible.checks.suites import run_suites
from crucible.evidence import Evidence, examine, hunt
from crucible.identity import fingerprint
from crucible.inputs import seeds
from crucible.replay.pair import Pair
from crucible.report import counterexamples
from crucible.verdicts import is_open, unexercised, verdict_on
from ouroboros.records import Baseline, Finding, Judgement, Parity, Unit, Verdict, Version
from ouroboros.target import Target
from ouroboros.target.hosts import HostLost, OutOfTime
from ouroboros.target.parity import check_parity

log = logging.getLogger(__name__)

TESTS_FOR_A_NEIGHBOUR = 12


def judge(
    target: Target,
    incumbent: Version,
    challenger: Version,
    baseline: Baseline | None = None,
    *,
    tests: Parity | None = None,
    deadline: float | None = None,
    thorough: bool = False,
    characterise: bool = False,
) -> Judgement:
    """Find out whether the challenger behaves as the incumbent does.

    `tests` spares a run of the suite that was already made. `thorough` goes on after the verdict
    is known, to score the tests alone. `characterise` writes tests for the mutants they miss.
    """
    files = sort_files(target, incumbent, challenger)
    if not files.applied:
        return _concluded(files.unjudged, None)
    challenger = incumbent.plus(files.applied)
    old = _code(target, incumbent)
    new = Code(
        {p: c for p, c in {**old.files, **files.sources}.items() if c is not None}, old.layout
    )
    reach = find_reach(old, new, files.sources)
    with ExitStack() as stack:
        pair = Pair(
            stack, target, (incumbent, challenger), _covering(baseline, reach) if baseline else None
        )
        if baseline is None:
            log.info("Running the suite on both versions")
            baseline, tests = run_suites(pair, incumbent, challenger)
        tests = tests or check_parity(target, incumbent, challenger, baseline)
        if not tests.holds:
            return _tests_fail(reach, files, tests)
        if deadline is not None:
            pair.end_at(deadline)
        hearing = _Hearing(pair, (old, new), files, baseline)
        try:
            findings = hearing.findings(reach, thorough or characterise)
            emitted = hearing.characterisation() if characterise else {}
        except (HostLost, OutOfTime) as error:
            reason = str(error) or "Time ran out."
            findings = [
                unjudged(c.definition.name, c.definition.path, reason) for c in reach.changed
            ]
            ended = _concluded(
                [*findings, *files.unjudged] or [unjudged("the change", "", reason)], tests
            )
            return ended.but(finished=isinstance(error, HostLost))
    if hearing.evidence and (lost := hearing.evidence.in_place.lost):
        # `tests` may come from a function swapped in after import. Tracing also fails tests.
        afresh = check_parity(target, incumbent, challenger, baseline, lost)
        if afresh.regressions:
            return _tests_fail(reach, files, afresh)
    return _concluded([*findings, *files.unjudged], tests).but(characterisation=emitted)


class _Hearing:
    """All that follows once the tests have passed."""

    def __init__(
        self, pair: Pair, codes: tuple[Code, Code], files: Files, baseline: Baseline
    ) -> None:
        self.pair, self.codes, self.files, self.baseline = pair, codes, files, baseline
        self.evidence: Evidence | None = None

    def findings(self, reach: Reach, thorough: bool) -> list[Finding]:
        loaded = self.pair.load(self._modules(reach))
        contract = self._contract(loaded)
        if values := contract.changed_values():
            reach = find_reach(*self.codes, self.files.sources, values)
        sides = [[each.old for each in reach.changed], [each.new for each in reach.changed]]
        marked = [[(s.definition.place, s.marked.source) for s in each if s] for each in sides]
        self.pair.prepare(contract.shared, marked)
        breaches = {
            b.name.replace(":", "."): self._breach(contract, b)
            for b in contract.breaches(reach.changed)
        }
        settled = [each for each in reach.changed if each.definition.name in breaches]
        rebound = (f for f in contract.rebindings(reach.names) if f.name not in breaches)
        others = [
            *breaches.values(),
            *reach.findings,
            *rebound,
            *contract.additions(),
            *self._loading(loaded),
        ]
        if len(settled) == len(reach.changed):
            return others
        log.log(logging.INFO if thorough else logging.DEBUG, "Comparing the versions call by call")
        tests = _covering(self.baseline, reach)
        surfaces = contract.old, contract.new
        evidence = examine(self.pair, self.codes, surfaces, reach, tests, settled)
        self.evidence, exercised = evidence, evidence.exercised()
        open_ = [each for each in reach.changed if is_open(each, evidence)]
        hunt(evidence, [c for c in open_ if thorough or not unexercised(c, exercised)], thorough)
        explained: dict[object, Any] = {}
        own = [
            verdict_on(each, evidence, explained) for each in reach.changed if each not in settled
        ]
        self._keep_inputs(evidence)
        return [*own, *others]

    def characterisation(self) -> dict[str, str]:
        found = {}
        for changed, mutants in self.evidence.mutants.items() if self.evidence else ():
            assert self.evidence is not None
            name = changed.definition.name
            if text := counterexamples.characterisation(self.evidence.shadow, name, mutants):
                found[f"test_{re.sub(r'[^A-Za-z0-9]+', '_', name).strip('_')}.py"] = text
        return found

    def _modules(self, reach: Reach) -> set[str]:
        definitions = (*(each.definition for each in reach.changed), *reach.callers)
        paths = {*self.files.sources, *(definition.path for definition in definitions)}
        return {self.codes[0].layout.module_name(path) for path in paths}

    def _contract(self, loaded: Sequence[Any]) -> Contract:
        old, new = (reply["surface"] for reply in loaded)
        if old is None or new is None:
            raise HostLost("The target's modules could not be inspected.")
        contract = Contract(self.codes[0], old, new)
        if not contract.differing:
            return contract
        # A value or default such as the time of import differs in every process.
        return Contract(self.codes[0], old, new, self.pair.surface_again())

    def _breach(self, contract: Contract, breach: Breach) -> Finding:
        test = breach.test and counterexamples.proven(self.pair, breach.test)
        return Finding(
            name=breach.name.replace(":", "."),
            path=contract.path_of(breach.name),
            verdict=Verdict.DIVERGED if test or breach.certain else Verdict.UNPROVEN,
            reason=f"The contract is not as it was: {breach.counterexample.aspect} changed.",
            counterexample=breach.counterexample.but(test=test or None),
        )

    def _loading(self, loaded: Sequence[Any]) -> list[Finding]:
        """What is known from importing the changed modules."""
        paths = [{code.layout.module_name(p): p for p in code.files} for code in self.codes]
        found = [
            unjudged(name, paths[side][name], f"It cannot be imported: {why}")
            for side, reply in enumerate(loaded)
            for name, why in reply["failures"].items()
            if name in paths[side]
        ]
        if names := changed_imports(loaded[0]["modules"], loaded[1]["modules"], paths[1]):
            reason = f"Only one version imports {', '.join(names[:3])}, which may act at import."
            found.append(unjudged("imports", next(iter(self.files.applied)), reason))
        return found

    def _keep_inputs(self, evidence: Evidence) -> None:
        for changed in evidence.shadow.changed:
            killers = (mutant.killer for mutant in evidence.mutants.get(changed, ()))
            useful = (evidence.shadow.counterexample_for(changed), *killers)
            if changed.old and (cases := [t.case for t in useful if t and t.case.varied]):
                seeds.keep_cases(self.pair.target, self.codes[0], changed.definition, cases)


def _code(target: Target, version: Version) -> Code:
    return Code(target.read_sources(version), target.layout)


def _covering(baseline: Baseline, reach: Reach) -> list[str]:
    """The tests that reach the change, and some for each function that may lead to it."""

    def tests_of(definition: Definition, most: int | None = None) -> Sequence[str]:
        path, qualname = definition.key
        tests = baseline.covering.get(str(Unit(path=path, qualname=qualname)), ())
        return tests[:: 1 + len(tests) // most] if most else tests

    own = (tests_of(each.old.definition) for each in reach.changed if each.old)
    near = (tests_of(each, TESTS_FOR_A_NEIGHBOUR) for each in (*reach.callers, *reach.siblings))
    return [*dict.fromkeys(test for tests in (*own, *near) for test in tests)]


def _tests_fail(reach: Reach, files: Files, tests: Parity) -> Judgement:
    verdict, reason = Verdict.UNPROVEN, "No test could judge the change."
    if tests.regressions:
        test, what = next(iter(tests.regressions.items()))
        more = f" (and {len(tests.regressions) - 1} more)" * (len(tests.regressions) > 1)
        verdict, reason = Verdict.BROKEN, f"{test} passed before{more}, and now: {what}"
    named = [(each.definition.name, each.definition.path) for each in reach.changed]
    own = (Finding(name=name, path=path, verdict=verdict, reason=reason) for name, path in named)
    return Judgement(verdict=verdict, reason=reason, functions=(*own, *files.unjudged), tests=tests)


def _concluded(findings: Sequence[Finding], tests: Parity | None) -> Judgement:
    verdict = Verdict.worst(finding.verdict for finding in findings)
    worst = [finding for finding in findings if finding.verdict is verdict]
    reason = "No code changed but for its layout, comments or names that nothing uses."
    if worst:
        reason = worst[0].reason if len(findings) == 1 else f"{worst[0].name}: {worst[0].reason}"
    return Judgement(
        verdict=verdict, reason=reason, judge=fingerprint(), functions=tuple(findings), tests=tests
    )
