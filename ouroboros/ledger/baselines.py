"""Baselines, measured once for each version, environment and settings."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from ouroboros.ledger.conditions import environment_since
from ouroboros.ledger.ledger import Ledger
from ouroboros.records import Baseline, Version
from ouroboros.target import Target
from ouroboros.target.parity import measure_baseline


def baseline_of(target: Target, ledger: Ledger, version: Version) -> Baseline:
    parts = (version.key, environment_since(ledger), _surroundings(target))
    key = hashlib.sha256(repr(parts).encode()).hexdigest()
    return ledger.cached(Baseline, key, lambda: measure_baseline(target, version))


def _surroundings(target: Target) -> tuple[object, ...]:
    settings, environment = target.settings, target.environment
    packages = (
        package
        for folder in environment.folders
        for package in folder.glob("lib*/python*/*-packages/*")
        if package.name != "__pycache__"
    )
    return (
        str(environment.python),
        environment.version,
        sorted({package.name for package in packages}),  # a dist-info's name holds its version
        _stamps(target.generated.values()),
        target.layout,
        settings.pytest_args,
        settings.sandbox.model_dump_json(),
        [os.environ.get(name) for name in settings.sandbox.env],
        target.confined,
    )


def _stamps(files: Iterable[Path]) -> list[tuple[str, int]]:
    return sorted((str(file), file.stat().st_mtime_ns) for file in files if file.is_file())
