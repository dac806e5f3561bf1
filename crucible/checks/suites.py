"""The incumbent's tests, on both versions."""

from crucible.replay.pair import Pair
from ouroboros.records import Baseline, Parity, Version
from ouroboros.target import parity
from ouroboros.target.hosts import HostLost, suite_run_from


def run_suites(pair: Pair, incumbent: Version, challenger: Version) -> tuple[Baseline, Parity]:
    """One run on each version is enough while all passes. Anything else gets a careful look."""
    target = pair.target
    try:
        old, new = pair.run_tests("test", {"cover": True}, {"cover": False})
    except HostLost:
        old = new = {"outcomes": {}, "unfinished": True}
    first, second = map(suite_run_from, pair.copies, (old, new))
    baseline = parity.baseline_from(first)
    if first.trouble or baseline.set_aside or not baseline.passing:
        baseline = parity.measure_baseline(target, incumbent)
    else:
        baseline = baseline.but(**parity.coverage_from(target, incumbent, first, old))
    if parity.regressions_in(second, baseline.passing, baseline):
        return baseline, parity.check_parity(target, incumbent, challenger, baseline)
    return baseline, Parity(passed=len(baseline.passing), set_aside=baseline.set_aside)
