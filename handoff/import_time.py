"""How much longer a release takes to import than its bare base."""

import logging
import math

from handoff.commits import version_of
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import ImportTimed
from ouroboros.records import Version
from ouroboros.release import Release
from ouroboros.target import Copy, Target, sandbox

log = logging.getLogger(__name__)

RUNS = 9
TIMEOUT_S = 120
# CPU time, and the least of several runs: both shrug off a busy machine.
TIMER = """
import importlib, sys, time
clock = time.process_time
started = clock()
for name in sys.argv[1:]:
    importlib.import_module(name)
print("\\n", clock() - started)
"""


def time_imports(target: Target, ledger: Ledger, release: Release) -> None:
    """Time the rewritten modules. If they cannot be imported, nothing is recorded."""
    bare, version = Version(base=release.base), version_of(target.clone, release)
    rewritten = [path for path in target.sources(bare) if version.edits.get(path)]
    modules = [target.layout.module_name(p) for p in rewritten if not p.endswith("__main__.py")]
    ratio = 1.0  # no module that can be imported differs
    if modules:
        log.info("Timing imports")
        with target.copy(bare) as old, target.copy(version) as new:
            pairs = [(_seconds(old, modules), _seconds(new, modules)) for _ in range(RUNS)]
        ratio = min(after for _, after in pairs) / min(before for before, _ in pairs)
    if math.isfinite(ratio) and ratio > 0:
        ledger.append(ImportTimed(commit=release.commit, ratio=ratio))
    else:
        log.warning("Import time cannot be measured: %s fails to import", " or ".join(modules))


def _seconds(copy: Copy, modules: list[str]) -> float:
    command = [str(copy.target.environment.python), "-c", TIMER, *modules]
    done = sandbox.run(command, copy.scratch, copy.test_profile(), TIMEOUT_S)
    try:
        return max(float(done.output.split()[-1]), 1e-6) if done.status == 0 else math.inf
    except (ValueError, IndexError):
        return math.inf
