"""The incumbent's tests, on both versions."""

from typing import Any

from crucible.cache import VerifyCache
from crucible.compare.pair import CHALLENGER, INCUMBENT, Pair
from ouroboros.records import Baseline, Parity, Version
from ouroboros.target import parity
from ouroboros.target.hosts import HostLost, suite_run_from

LOST: dict[str, Any] = {"outcomes": {}, "unfinished": True}


def run_suites(pair: Pair, incumbent: Version, challenger: Version) -> tuple[Baseline, Parity]:
    """One run on each version is enough while all passes. Anything else gets a careful look.

    What the suite does on the incumbent is kept for the next challenger.
    """
    target = pair.target
    cache = VerifyCache(target, incumbent)
    if cache.baseline:
        baseline, new = cache.baseline, _on_challenger(pair)
    else:
        baseline, new = _on_both(pair, incumbent)
        cache.keep_baseline(baseline)
    if parity.regressions_in(
        suite_run_from(pair.copies[CHALLENGER], new), baseline.passing, baseline
    ):
        return baseline, parity.check_parity(target, incumbent, challenger, baseline)
    return baseline, Parity(passed=len(baseline.passing), set_aside=baseline.set_aside)


def _on_challenger(pair: Pair) -> Any:
    try:
        return pair.hosts[CHALLENGER].probe.test(cover=False, timeout=pair.timeout)
    except HostLost:
        return LOST


def _on_both(pair: Pair, incumbent: Version) -> tuple[Baseline, Any]:
    try:
        old, new = pair.in_tests(
            lambda probe, side: probe.test(cover=side == INCUMBENT, timeout=pair.timeout)
        )
    except HostLost:
        old = new = LOST
    first = suite_run_from(pair.copies[INCUMBENT], old)
    baseline = parity.baseline_from(first)
    if first.trouble or baseline.set_aside or not baseline.passing:
        return parity.measure_baseline(pair.target, incumbent), new
    return baseline.but(**parity.coverage_from(pair.target, incumbent, first, old)), new
