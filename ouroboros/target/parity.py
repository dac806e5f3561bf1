"""The tests as judges: what they do on an incumbent, and whether a challenger does the same."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ouroboros.errors import CannotRun
from ouroboros.records import Baseline, Parity, Unit, Version
from ouroboros.redact import redact
from ouroboros.syntax import source
from ouroboros.target.project import projects_in
from ouroboros.target.suite import PASSED, SuiteRun, run_suite
from ouroboros.target.target import Target
from ouroboros.target.withheld import find_withheld

log = logging.getLogger(__name__)

WHOLE_SUITE = "(the suite)"
NOT_COLLECTED = "failed: cannot be collected"
# So many are named in a message.
MOST_PROJECTS, MOST_FILES = 5, 8
REMEDIES = {
    "settings are not configured": 'Name Django\'s settings with `pytest_args = ["--ds=MODULE"]`',
    "ModuleNotFoundError": "Add that package to the project's .venv or to its test dependencies",
}
"""For a file of tests that cannot be collected, by the words of its error."""


def measure_baseline(target: Target, version: Version) -> Baseline:
    """Run the suite twice, once traced, to learn what passes, flakes and covers what."""

    def run(plugins: Mapping[str, Any] | None) -> SuiteRun:
        with target.copy(version) as copy:
            return run_suite(copy, trusted=True, plugins=plugins)

    log.info("Running the suite to see what passes and what it covers")
    with ThreadPoolExecutor(target.jobs) as pool:
        runs = [pool.submit(run, None), pool.submit(run, {"covering": {}})]
        plain = runs[0].result()
        hints = _withheld(target, version, plain)
        try:
            require_usable(plain)
        except CannotRun as error:
            runs[1].cancel()
            fix = next(iter(hints.values()), "") or f"{error.fix} {_other_projects(target)}"
            raise CannotRun(error.cause, fix.strip()) from None
        traced = runs[1].result()
    second = traced.outcomes
    if not_passed(_passed(plain), second):
        second = run(None).outcomes  # tracing alone fails tests that watch the clock
    baseline = _explained(baseline_from(plain, second), hints)
    return baseline.but(**coverage_from(target, version, plain, traced.extras))


def baseline_after(target: Target, version: Version, traced: SuiteRun) -> Baseline:
    """From a single run, if the tests that failed there also fail alone and untraced."""
    baseline = baseline_from(traced)
    is_collected = not any(why.startswith(NOT_COLLECTED) for why in baseline.set_aside.values())
    if traced.trouble or not (is_collected and baseline.passing):
        return measure_baseline(target, version)
    if failures := baseline.set_aside:
        alone, hints = find_withheld(target, version, failures, failures)
        if not all(_failed(alone.outcomes.get(test, "")) for test in failures):
            return measure_baseline(target, version)
        baseline = _explained(baseline, hints)
    return baseline.but(**coverage_from(target, version, traced, traced.extras))


def _explained(baseline: Baseline, hints: Mapping[str, str]) -> Baseline:
    whys = baseline.set_aside.items()
    return baseline.but(set_aside={t: f"{why} {hints.get(t, '')}".strip() for t, why in whys})


def _withheld(target: Target, version: Version, run: SuiteRun) -> dict[str, str]:
    failures = {test: what for test, what in run.outcomes.items() if _failed(what)}
    if run.trouble:
        hangs = "still running" in run.trouble
        return {} if hangs else find_withheld(target, version, {WHOLE_SUITE: run.trouble}, None)[1]
    collected = not any(what.startswith(NOT_COLLECTED) for what in failures.values())
    select = failures if collected else None
    return find_withheld(target, version, failures, select)[1] if failures else {}


def _other_projects(target: Target) -> str:
    """In a repository of several projects, a suite that cannot run as one is no fault."""
    if not (inner := projects_in(target.repo)):
        return ""
    return f"Or name one project as REPO: {', '.join(inner[:MOST_PROJECTS])}."


def baseline_from(first: SuiteRun, second: Mapping[str, str] | None = None) -> Baseline:
    flaky = not_passed(_passed(first), second) if second else []
    failing = {test: redact(what) for test, what in first.outcomes.items() if _failed(what)}
    return Baseline(
        passing=tuple(test for test in _passed(first) if test not in flaky),
        set_aside=failing | dict.fromkeys(flaky, "flaky: it passed in one run of two"),
        seconds=first.seconds,
    )


def require_usable(run: SuiteRun) -> SuiteRun:
    """Refuse an incumbent whose suite can judge nothing."""
    arguments = "If it needs arguments, variables or the network, see docs/settings.md."
    if run.trouble and "still running" in run.trouble:
        fix = "Deselect that test in `pytest_args`, or raise `timeout` under [sandbox]."
        raise CannotRun(f"The suite hangs: {run.trouble}.", fix)
    if run.trouble:
        raise CannotRun(f"The suite cannot run: {redact(run.trouble, 2000)}", arguments)
    if files := [test for test, what in run.outcomes.items() if what.startswith(NOT_COLLECTED)]:
        what = run.outcomes[files[0]]
        remedy = next((fix for cause, fix in REMEDIES.items() if cause in what), "Repair it")
        ignores = ", ".join(f"`--ignore={file}`" for file in files[:MOST_FILES])
        more = f" and {len(files) - MOST_FILES} more" if len(files) > MOST_FILES else ""
        fix = f"{remedy}, or add {ignores}{more} to `pytest_args`. {arguments}"
        raise CannotRun(f"{files[0]} {redact(what.removeprefix('failed: '))}", fix)
    if not run.outcomes:
        raise CannotRun("pytest found no tests.", "Commit some, or name them in `pytest_args`.")
    if not _passed(run):
        test, what = next(iter(run.outcomes.items()))
        raise CannotRun(
            f"No test passes ({test} {redact(what)}).", f"Repair the suite. {arguments}"
        )
    return run


def check_parity(
    target: Target,
    incumbent: Version,
    challenger: Version | Path,
    baseline: Baseline,
    select: Collection[str] | None = None,
) -> Parity:
    """Run the selected tests, or all, on the challenger: a version or a filled folder."""
    timeout = patience_for(target, baseline)
    expected = baseline.passing if select is None else select

    def suite(version: Version | Path, parallel: bool = False) -> SuiteRun:
        with target.copy(version) as copy:
            return run_suite(copy, select, parallel=parallel, timeout=timeout)

    def run(version: Version | Path) -> dict[str, str]:
        return regressions_in(suite(version), expected, baseline)

    if select is None and "xdist" in target.environment.plugins:
        done = suite(challenger, parallel=True)
        if not regressions_in(done, expected, baseline):
            passed = len(expected)
            return Parity(passed=passed, set_aside=baseline.set_aside, parallel=done.parallel)
    regressions = run(challenger)
    if select is None and (sure := confirmed(target, incumbent, challenger, baseline, regressions)):
        return sure
    unreliable: dict[str, str] = {}
    if regressions and WHOLE_SUITE not in regressions:
        # A test may flake, or depend on tests that were not selected.
        unreliable = {test: what for test, what in run(incumbent).items() if test in regressions}
        regressions = {test: what for test, what in regressions.items() if test not in unreliable}
        if regressions and all(not run(challenger).keys() - unreliable for _ in range(2)):
            unreliable |= dict.fromkeys(regressions, "flaky: it passed in two runs of three")
            regressions = {}
    judged = 0 if WHOLE_SUITE in regressions else len({*expected} - {*regressions, *unreliable})
    return Parity(
        passed=judged, regressions=regressions, set_aside={**baseline.set_aside, **unreliable}
    )


def confirmed(
    target: Target,
    incumbent: Version,
    challenger: Version | Path,
    baseline: Baseline,
    regressions: Mapping[str, str],
) -> Parity | None:
    """If these tests, run alone, fail again on the challenger and pass on the incumbent.

    That spares three runs of the suite. None leaves open whether the tests hold.
    """
    select = {*baseline.passing}.intersection(regressions)

    def run(version: Version | Path) -> dict[str, str]:
        with target.copy(version) as copy:
            done = run_suite(copy, select, timeout=patience_for(target, baseline))
        return regressions_in(done, select, baseline)

    if not select:
        return None
    with ThreadPoolExecutor(target.jobs) as pool:
        before, after = pool.map(run, (incumbent, challenger))
    if before or not select <= after.keys():
        return None
    passed = len(baseline.passing) - len(select)
    return Parity(passed=passed, regressions=regressions, set_aside=baseline.set_aside)


def patience_for(target: Target, baseline: Baseline) -> float:
    """Seconds after which a challenger's suite is taken to hang."""
    return min(target.settings.sandbox.timeout, 30 + 10 * baseline.seconds)


def regressions_in(run: SuiteRun, expected: Collection[str], baseline: Baseline) -> dict[str, str]:
    if run.trouble:
        return {WHOLE_SUITE: redact(run.trouble, 2000)}
    # Failures under an id that the baseline never saw count too: some ids change with each run.
    failing = [test for test, what in run.outcomes.items() if _failed(what)]
    return {
        test: redact(run.outcomes.get(test, "missing"))
        for test in (*failing, *not_passed(expected, run.outcomes))
        if test not in baseline.set_aside
    }


def not_passed(expected: Collection[str], outcomes: Mapping[str, str]) -> list[str]:
    """Ids made from a set change between runs, so a missing one may have passed under another."""
    wanted = Counter(map(family, expected))
    passed = Counter(family(test) for test, what in outcomes.items() if what == PASSED)
    renamed = {name for name, count in wanted.items() if passed[name] >= count}
    return [
        test
        for test in expected
        if outcomes.get(test, PASSED if family(test) in renamed else None) != PASSED
    ]


def family(test: str) -> str:
    return test.partition("[")[0]


def _passed(run: SuiteRun) -> list[str]:
    return [test for test, what in run.outcomes.items() if what == PASSED]


def _failed(outcome: str) -> bool:
    return outcome.startswith("failed")


def coverage_from(
    target: Target, version: Version, plain: SuiteRun, extras: Mapping[str, Any]
) -> dict[str, Any]:
    """Turn the probe's code objects, known by their first line, into units."""
    passing = _passed(plain)

    def known_as(test: str) -> list[str]:
        if test in plain.outcomes:
            return [test] if plain.outcomes[test] == PASSED else []
        return [other for other in passing if family(other) == family(test)]

    covering, types = {}, {}
    seen = extras.get("covering", {"tests": [], "files": {}})
    for path, entered in seen["files"].items():
        try:
            found = source.functions(source.parse(target.clone.read(version, path) or b""))
        except source.Unreadable:
            continue
        for function in found.values():
            # A decorator may have compiled it again, from its `def` on.
            keys = (
                f"{function.node.name}:{n}" for n in (function.first_line, function.node.lineno)
            )
            if entry := next(filter(None, map(entered.get, keys)), None):
                unit = str(Unit(path=path, qualname=function.qualname))
                tests = (seen["tests"][index] for index in entry["tests"])
                covering[unit] = tuple(dict.fromkeys(n for t in tests for n in known_as(t)))
                types[unit] = {name: tuple(kinds) for name, kinds in entry["types"].items()}
    return {"covering": covering, "argument_types": types}
