"""How much longer a release takes to import than its bare base, or than day 0's code."""

import logging
import math
from collections.abc import Sequence

from handoff.history.commits import version_of
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import ImportCompared, ImportTimed, Switched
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
    # With no module, none that can be imported differs.
    if ratio := _ratio(target, bare, version, modules) if modules else 1.0:
        ledger.append(ImportTimed(commit=release.commit, ratio=ratio))


def compare_imports(
    target: Target, ledger: Ledger, live: Release, ahead: Release, named: tuple[str, ...]
) -> None:
    """Time `ahead` beside day 0's code: the modules named, or else the top-level ones."""
    first = ledger.first(Switched)
    assert first is not None, "something is live"
    old, new = Version(base=first.release.base), version_of(target.clone, ahead)
    tops = [
        {
            name
            for path in target.sources(version)
            if (name := target.layout.module_name(path).partition(".")[0]).isidentifier()
        }
        for version in (old, new)
    ]
    modules = named or sorted(tops[0] & tops[1] - {"__main__"})
    if not modules:
        log.warning("Import time cannot be compared with day 0's: no module is left from then")
    elif ratio := _ratio(target, old, new, modules):
        ledger.append(ImportCompared(commit=live.commit, modules=named, ratio=ratio))


def _ratio(target: Target, old: Version, new: Version, modules: Sequence[str]) -> float | None:
    log.info("Timing imports")
    pairs = []
    with target.copy(old) as before, target.copy(new) as after:
        for _ in range(RUNS):  # in turns, so that both meet the same load
            pairs.append((_seconds(before, modules), _seconds(after, modules)))
            if math.inf in pairs[-1]:
                log.warning("Import time cannot be measured: %s fails", " or ".join(modules))
                return None
    return min(after for _, after in pairs) / min(before for before, _ in pairs)


def _seconds(copy: Copy, modules: Sequence[str]) -> float:
    command = [str(copy.target.environment.python), "-c", TIMER, *modules]
    done = sandbox.run(command, copy.scratch, copy.test_profile(), TIMEOUT_S)
    try:
        return max(float(done.output.split()[-1]), 1e-6) if done.status == 0 else math.inf
    except (ValueError, IndexError):
        return math.inf
