"""The Crucible's entry point: read the change, run the tests, and examine what passes them."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import Path

from crucible.change.code import Code
from crucible.change.files import changed_files, docs, other_files, package_of, tests_in
from crucible.change.following import excused, followed
from crucible.change.obligations import Change
from crucible.checklist import Checklist, Options
from crucible.checks.files import check_files
from crucible.checks.suites import run_suites
from crucible.compare.covering import covering
from crucible.compare.pair import Pair
from crucible.findings import judgement_of
from crucible.proof import Derivation
from crucible.skeptics import Skeptic
from ouroboros.records import Baseline, Finding, Judgement, Parity, Version
from ouroboros.records.reasons import Reason
from ouroboros.syntax.program import Parsed
from ouroboros.target import Target
from ouroboros.target.hosts import OutOfTime
from ouroboros.target.parity import check_parity

log = logging.getLogger(__name__)


def judge(
    target: Target,
    incumbent: Version,
    challenger: Version,
    baseline: Baseline | None = None,
    *,
    tests: Parity | None = None,
    deadline: float | None = None,
    thorough: bool = False,
    by_convention: bool = False,
    characterise: bool = False,
    proofs: Mapping[tuple[str, str], Derivation] | None = None,
    inputs: str | None = None,
    skeptics: Sequence[Skeptic] = (),
    known: Sequence[Finding] = (),
    on_tests: Callable[[Parity], None] = lambda tests: None,
    on_findings: Callable[[Judgement], None] | None = None,
) -> Judgement:
    """Find out whether the challenger behaves as the incumbent does.

    `tests` spares a run of the suite that was already made. `thorough` also scores the tests
    alone, and `characterise` writes tests for the mutants that they miss. `proofs` come from the
    steps of a rewrite. `inputs` are further calls, in Python, and `skeptics` may offer more.
    `known` holds earlier findings that still stand, whose functions are not searched again.
    `by_convention` takes more names for private than those with an underscore. `on_tests`
    hears their result as soon as it is known, and `on_findings` hears the checks' results before
    the copies are cleared away.
    """
    change = read_change(target, incumbent, challenger, by_convention)
    applied = {file.path: file.contents[1] for file in change.files if file.is_applied}
    if not applied:
        return judgement_of(change, [*check_files(change)], {})
    suite = tests_in(target, incumbent) if change.matching.gone or change.reach.names else {}
    versions = incumbent, incumbent.plus({**applied, **followed(change.matching, suite)})
    options = Options(thorough, characterise, proofs or {}, inputs, skeptics, known)
    with ExitStack() as stack:
        pair = Pair(stack, target, versions, covering(baseline, change.reach) if baseline else None)
        pair.end_at(math.inf if deadline is None else deadline)
        try:
            if baseline is None:
                log.info("Running the suite on both versions")
                baseline, tests = run_suites(pair, *versions)
        except OutOfTime:
            late = judgement_of(change, [*check_files(change)], {}, (Reason.OUT_OF_TIME, {}))
            return late.but(finished=False)
        tests = tests or check_parity(target, *versions, baseline)
        tests, baseline = excused(change.matching, suite, tests, baseline)
        on_tests(tests)
        checklist = Checklist(pair, change, baseline, options)
        if tests.holds and change.paths:
            checklist.run()
        if on_findings:
            on_findings(checklist.judgement(tests))
    if checklist.evidence and (lost := checklist.evidence.in_place.lost):
        # `tests` may come from a function swapped in after import. Tracing also fails tests.
        afresh = check_parity(target, *versions, baseline, lost)
        tests = afresh if afresh.regressions else tests
    return checklist.judgement(tests)


def read_change(
    target: Target, incumbent: Version, challenger: Version, by_convention: bool = False
) -> Change:
    files = changed_files(target, incumbent, challenger)
    edits = {
        f.path: f.contents[1] for f in files if f.is_source and f.is_applied and not f.unreadable
    }
    before = target.read_sources(incumbent) if edits else {}
    after = {path: text for path, text in {**before, **edits}.items() if text is not None}
    others, python = partial(other_files, target, incumbent), tuple(target.environment.version)
    manual = partial(docs, target, incumbent) if by_convention else None
    oldest = min(package_of(target, challenger).oldest_python, (3, python[1]))
    old, new = (
        Code(each, target.layout, target.settings.public, others, python, manual, parsed, oldest)
        for each, parsed in zip((before, after), _parsed(target.home), strict=True)
    )
    return Change(files, old, new)


@lru_cache(maxsize=1)
def _parsed(target: Path) -> tuple[Parsed, Parsed]:
    """A cycle judges many changes to one project. The sides of a change never share a node."""
    return {}, {}
