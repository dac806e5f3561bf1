"""How much longer a release takes to import than its bare base, or than day 0's code."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from handoff.history.commits import version_of
from ouroboros.ledger import Ledger
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.commits import Lost, restore
from ouroboros.ledger.entries import ImportCompared, ImportFailed, ImportTimed, Switched
from ouroboros.records import Unit, Version
from ouroboros.records.release import Release
from ouroboros.redact import redact
from ouroboros.target import Copy, Target, sandbox
from ouroboros.target.suite import run_suite

log = logging.getLogger(__name__)

RUNS = 9
RUNS_IN_THE_SUITE = 3  # each of these starts pytest
TIMEOUT_S = 120
# A small module imports in microseconds, where a tenth more is noise and nobody's loss.
NOTICEABLE_S = 0.002
# CPU time, and the least of several runs: both shrug off a busy machine.
TIMER = """
import importlib, sys, time
clock = time.process_time
started = clock()
for name in sys.argv[1:]:
    importlib.import_module(name)
print("\\n", clock() - started)
"""
PLUGIN = "_ouroboros_import_timer"
# It times the modules whenever the suite imports them, and so after whatever set-up they need.
TIMER_IN_THE_SUITE = """
import importlib, sys
from time import process_time

MODULES, ANSWER = {modules!r}, {answer!r}
spent, running = [], []

class Finder:
    def find_spec(self, name, path, target=None):
        if name not in MODULES:
            return None
        others = (each for each in sys.meta_path if each is not self)
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec and spec.loader:
            spec.loader = Loader(spec.loader)
        return spec

class Loader:
    def __init__(self, loader):
        self.loader = loader

    def __getattr__(self, name):
        return getattr(self.loader, name)

    def exec_module(self, module):
        running.append(process_time())
        try:
            self.loader.exec_module(module)
        finally:
            seconds = process_time() - running.pop()
        if not running:
            spent.append(seconds)

def pytest_sessionfinish():
    try:
        for name in MODULES:
            importlib.import_module(name)
        answer = sum(spent) if spent else "they were imported before they could be timed"
    except Exception as error:
        answer = repr(error)
    with open(ANSWER, "w") as file:
        file.write(str(answer))

sys.meta_path.insert(0, Finder())
"""


class Untimed(Exception):
    """The modules cannot be imported. The message says why."""


def time_imports(target: Target, ledger: Ledger, release: Release) -> None:
    """Time the rewritten modules, or record why that cannot be done."""
    bare, version = Version(base=release.base), version_of(target.clone, release)
    rewritten = [path for path in target.sources(bare) if version.edits.get(path)]
    modules = [target.layout.module_name(p) for p in rewritten if not p.endswith("__main__.py")]
    try:
        # With no module, none that can be imported differs.
        old, new = _times(target, ledger, bare, version, modules) if modules else (1, 1)
    except Untimed as why:
        _give_up(ledger, release, "import_time", str(why))
        return
    ratio = new / old if abs(new - old) >= NOTICEABLE_S else 1
    ledger.append(ImportTimed(commit=release.commit, ratio=ratio))


def compare_imports(
    target: Target, ledger: Ledger, live: Release, ahead: Release, named: tuple[str, ...]
) -> None:
    """Time `ahead` beside day 0's code: the modules named, or else the top-level ones."""
    first = ledger.first(Switched)
    assert first is not None, "something is live"
    versions = Version(base=first.release.base), version_of(target.clone, ahead)
    try:
        restore(ledger, target.clone, first.release)
        modules = named or sorted(_tops(target, versions[0]) & _tops(target, versions[1]))
        if not modules:
            raise Untimed("no module is left from day 0")
        old, new = _times(target, ledger, *versions, modules)
    except (Untimed, Lost) as why:
        _give_up(ledger, live, "import_gain", str(why))
        return
    ledger.append(ImportCompared(commit=live.commit, modules=named, ratio=new / old))


def _give_up(ledger: Ledger, release: Release, criterion: str, why: str) -> None:
    log.warning("Import time cannot be measured: %s", why := redact(why))
    ledger.append(ImportFailed(commit=release.commit, criterion=criterion, why=why))


def _tops(target: Target, version: Version) -> set[str]:
    names = (target.layout.module_name(path).partition(".")[0] for path in target.sources(version))
    return {name for name in names if name.isidentifier()} - {"__main__"}


def _times(
    target: Target, ledger: Ledger, old: Version, new: Version, modules: Sequence[str]
) -> tuple[float, float]:
    log.info("Timing imports")
    with target.copy(old) as before, target.copy(new) as after:

        def least(seconds: Callable[[Copy], float], runs: int) -> tuple[float, float]:
            # In turns, so that both meet the same load.
            pairs = [(seconds(before), seconds(after)) for _ in range(runs)]
            return min(first for first, _ in pairs), min(second for _, second in pairs)

        try:
            return least(partial(_alone, modules), RUNS)
        except Untimed as why:
            log.info("They need the suite's set-up, and are timed there: %s", redact(str(why)))
        tests = _a_test_of_each(target, ledger, Version(base=new.base), modules)
        return least(partial(_in_the_suite, modules, tests), RUNS_IN_THE_SUITE)


def _alone(modules: Sequence[str], copy: Copy) -> float:
    command = [str(copy.target.environment.python), "-c", TIMER, *modules]
    done = sandbox.run(command, copy.scratch, copy.test_profile(), TIMEOUT_S)
    last = done.output.strip().rpartition("\n")[2]
    if done.status != 0:
        raise Untimed(last or "the import did not finish")
    return _seconds(last)


def _in_the_suite(modules: Sequence[str], tests: Sequence[str], copy: Copy) -> float:
    answer, settings = copy.scratch / "import-time", copy.target.settings
    answer.unlink(missing_ok=True)
    code = TIMER_IN_THE_SUITE.format(modules=[*modules], answer=str(answer))
    (copy.scratch / "lib" / f"{PLUGIN}.py").write_text(code)
    timed = settings.model_copy(update={"pytest_args": (f"-p{PLUGIN}", *settings.pytest_args)})
    run = run_suite(replace(copy, target=replace(copy.target, settings=timed)), tests)
    if not answer.is_file() or answer.is_symlink():
        raise Untimed(run.trouble or "the suite did not finish")
    return _seconds(answer.read_text(errors="replace"))


def _a_test_of_each(
    target: Target, ledger: Ledger, version: Version, modules: Sequence[str]
) -> list[str]:
    """A fixture may be what makes a module importable."""
    baseline = baseline_of(target, ledger, version)
    covering = baseline.covering.items()
    tests = {target.layout.module_name(Unit.parse(unit).path): t[0] for unit, t in covering if t}
    return [tests[name] for name in modules if name in tests] or [baseline.passing[0]]


def _seconds(answer: str) -> float:
    try:
        return max(float(answer), 1e-6)
    except ValueError:
        raise Untimed(answer or "the import did not finish") from None
