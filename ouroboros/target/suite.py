"""Running the target's suite once, in a copy, and reading what the probe saw."""

import json
import logging
import tempfile
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ouroboros.redact import is_secret
from ouroboros.target import sandbox
from ouroboros.target.git import git_paths
from ouroboros.target.target import PROBE, Copy

log = logging.getLogger(__name__)

MAX_REPORT_BYTES = 200_000_000
PASSED = "passed"


@dataclass(frozen=True)
class SuiteRun:
    outcomes: Mapping[str, str]
    """`passed`, `skipped`, or `failed: ` and the message, by test."""
    trouble: str | None
    """Why the run as a whole cannot be trusted, if so."""
    imported: frozenset[str]
    """The source files that it imported from the copy."""
    extras: Mapping[str, Any]
    """What further plugins of the probe reported."""
    seconds: float
    parallel: bool = False
    """Whether it ran in several processes. A suite may turn xdist off."""


def run_suite(
    copy: Copy,
    select: Collection[str] | None = None,
    *,
    parallel: bool = False,
    trusted: bool = False,
    timeout: float | None = None,
    plugins: Mapping[str, Any] | None = None,
    profile: sandbox.Profile | None = None,
) -> SuiteRun:
    """Run the tests named, or all. `plugins` gives modules of the probe their orders."""
    target = copy.target
    timeout = timeout or target.settings.sandbox.timeout
    folder = Path(tempfile.mkdtemp(dir=copy.scratch))
    orders = {"select": None if select is None else list(select), **(plugins or {})}
    profile = give_orders(copy, folder, orders, profile or copy.test_profile(trusted=trusted))
    modules = [f"suite.{name}" for name in ("outcomes", *(plugins or ()))]
    command = pytest_command(copy, modules, parallel)
    started = time.monotonic()
    done = sandbox.run(command, copy.tree, profile, timeout)
    reports = read_reports(folder)
    seen = {key: value for report in reports for key, value in report.items()}
    imported = {name: file for report in reports for name, file in report["imported"].items()}
    return SuiteRun(
        outcomes=seen.get("outcomes", {}),
        trouble=_trouble(done, seen, timeout, folder) or foreign_import(copy, imported),
        imported=frozenset(_inside(copy, imported.values())),
        extras={name: seen[name] for name in plugins or () if name in seen},
        seconds=time.monotonic() - started,
        parallel=seen.get("parallel", False),
    )


def give_orders(
    copy: Copy, folder: Path, orders: Mapping[str, Any], profile: sandbox.Profile
) -> sandbox.Profile:
    """Write the probe's orders into `folder`, and return a profile that points it there."""
    whole = {"scratch": str(copy.scratch), "tree": str(copy.tree), "modules": modules_of(copy)}
    variables = [name for name in copy.target.settings.sandbox.env if is_secret(name)]
    secrets = {"secrets": variables, "secrets_in_files": dict(copy.target.secrets)}
    reach = {"confined": profile.confined, "has_services": bool(profile.services)}
    text = json.dumps({**whole, **reach, **secrets, **orders})
    (folder / "orders.json").write_text(text)
    return replace(profile, env={**profile.env, "OUROBOROS_ORDERS": str(folder)})


def modules_of(copy: Copy) -> dict[str, str]:
    """The path of each source file in the copy, by module name."""
    layout = copy.target.layout
    paths = git_paths(copy.tree, "ls-files", "--cached", "--others", "--exclude-standard")
    sources = (path for path in paths if layout.is_source(path) and (copy.tree / path).exists())
    modules = {layout.module_name(path): path for path in sources}
    modules.pop("__main__", None)  # under the tests that is pytest's
    return modules


def read_reports(folder: Path) -> list[dict[str, Any]]:
    """One report for each process that finished."""
    reports = []
    for file in sorted(folder.glob("report-*.json")):
        if not file.is_symlink() and file.stat().st_size <= MAX_REPORT_BYTES:
            try:
                reports.append(json.loads(file.read_bytes()))
            except ValueError:
                log.debug("%s was cut short", file)
    return reports


def foreign_import(copy: Copy, imported: Mapping[str, str]) -> str | None:
    """A sentence, if one of the target's modules came from anywhere but the copy."""
    for name, file in imported.items():
        if not Path(file).is_relative_to(copy.tree):
            return f"`{name}` was imported from {file}, not from the copy under test"
    return None


def _inside(copy: Copy, files: Collection[str]) -> list[str]:
    paths = map(Path, files)
    return [str(path.relative_to(copy.tree)) for path in paths if path.is_relative_to(copy.tree)]


def pytest_command(copy: Copy, plugins: Sequence[str], parallel: bool) -> list[str]:
    target = copy.target
    command = [str(target.environment.python), "-m", "pytest", *target.runner.arguments]
    command += target.settings.pytest_args
    command += [f"-p{PROBE}.{plugin}" for plugin in plugins]
    command += ["-q", "--color=no", "--tb=line", "--maxfail=0", f"--rootdir={copy.tree}"]
    command.append("--continue-on-collection-errors")
    if parallel:
        command.append("--ouroboros-parallel")
    return command


def _trouble(
    done: sandbox.Finished, seen: Mapping[str, Any], timeout: float, folder: Path
) -> str | None:
    if done.status is None:
        running = folder / "running"
        where = f", in {running.read_text(errors='replace')[:300]}" if running.is_file() else ""
        return f"the suite was still running after {timeout:.0f} s{where}"
    if "outcomes" not in seen or done.status not in (0, 1, 5):
        last = "\n".join(done.output.strip().splitlines()[-12:])
        return f"pytest ended with status {done.status}:\n{last}"
    return None
