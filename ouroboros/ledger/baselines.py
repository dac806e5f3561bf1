"""Baselines, measured once for each version, environment and settings."""

import hashlib

from ouroboros.ledger.ledger import Ledger
from ouroboros.records import Baseline, Version
from ouroboros.target import Target
from ouroboros.target.parity import measure_baseline


def baseline_of(target: Target, ledger: Ledger, version: Version) -> Baseline:
    key = hashlib.sha256(repr((version.key, target.fingerprint())).encode()).hexdigest()
    return ledger.cached(Baseline, key, lambda: measure_baseline(target, version))
