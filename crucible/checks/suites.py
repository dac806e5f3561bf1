"""The incumbent's tests, on both versions."""

import importlib
from dataclasses import replace

from crucible.cache import VerifyCache
from crucible.compare.pair import CHALLENGER, INCUMBENT, Pair
from ouroboros.records import Baseline, Parity, Version
from ouroboros.target import parity
from ouroboros.target.hosts import HostLost, side_by_side, suite_run_from
from ouroboros.target.suite import SuiteRun

LOST = {"outcomes": {}, "unfinished": True}


def run_suites(pair: Pair, incumbent: Version, challenger: Version) -> tuple[Baseline, Parity]:
    """One run on each version is enough while all passes. Anything else gets a careful look.

    What the suite does on the incumbent is kept for the next challenger.
    """
    target = pair.target
    cache = VerifyCache(target, incumbent)
    if cache.baseline:
        baseline, new = cache.baseline, _on_challenger(pair)
    else:
        old, new = _on_both(pair)
        cache.keep_baseline(baseline := parity.baseline_after(target, incumbent, old))
    if regressions := parity.regressions_in(new, baseline.passing, baseline):
        facts = target, incumbent, challenger, baseline
        return baseline, parity.confirmed(*facts, regressions) or parity.check_parity(*facts)
    return baseline, Parity(passed=len(baseline.passing), set_aside=baseline.set_aside)


def _on_challenger(pair: Pair) -> SuiteRun:
    try:
        (reply,) = side_by_side(
            [pair.hosts[CHALLENGER]],
            lambda probe, _: probe.test(cover=False, timeout=pair.timeout),
            _import_ahead,
        )
    except HostLost:
        reply = LOST
    return suite_run_from(pair.copies[CHALLENGER], reply)


def _on_both(pair: Pair) -> tuple[SuiteRun, SuiteRun]:
    try:
        replies = pair.in_tests(
            lambda probe, side: probe.test(cover=side == INCUMBENT, timeout=pair.timeout),
            _import_ahead,
        )
    except HostLost:
        replies = [LOST, LOST]
    old, new = map(suite_run_from, pair.copies, replies)
    return replace(old, extras=replies[INCUMBENT]), new


def _import_ahead() -> None:
    """LibCST takes a third of a second, and we have nothing else to do while the tests run."""
    importlib.import_module("crucible.compare.mutmut_adapter")
