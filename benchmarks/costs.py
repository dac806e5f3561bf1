"""What commands and steps cost, and the rewrites that they are measured on."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil
from projects import Project, git
from proofs import candidates

from ouroboros.records import Unit

SAMPLE_SECONDS = 0.5


@dataclass
class Cost:
    wall: float = 0
    cpu: float = 0
    mib: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.wall + other.wall, self.cpu + other.cpu, max(self.mib, other.mib))


def _cpu() -> float:
    """Of this process and all below it. A sandbox that has been killed reports none."""
    total = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def _mib_below() -> float:
    """Pages that forks share are counted once."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 2**20


@contextlib.contextmanager
def measured() -> Iterator[Cost]:
    cost, wall, cpu = Cost(), time.perf_counter(), _cpu()
    yield cost
    cost.wall, cost.cpu = time.perf_counter() - wall, _cpu() - cpu


def timed(*command: object, cwd: Path) -> tuple[Cost, str]:
    """Also its output."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile() as output:
        with measured() as cost:
            streams = {"stdout": output, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen([*map(str, command)], cwd=cwd, env=env, **streams)
            while process.returncode is None:
                cost.mib = max(cost.mib, _mib_below())
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(SAMPLE_SECONDS)
        output.seek(0)
        return cost, output.read().decode()


def suite_cost(project: Project, repo: Path) -> Cost:
    """The better of two runs."""
    pytest = (repo / ".venv/bin/python", "-m", "pytest", "-q", *project.pytest_args)
    return min((timed(*pytest, cwd=repo)[0] for _ in range(2)), key=lambda cost: cost.wall)


def commit_rewrite(repo: Path, unit: Unit) -> bytes:
    """Put the rules' rewrite of the unit on the branch `candidate`, and return its file."""
    git(repo, "switch", "--force", "main")
    file = repo / unit.path
    ((_, excerpt, taken, _),) = candidates(file, file.read_text(), [unit.qualname])
    git(repo, "switch", "--force-create", "candidate")
    file.write_text(excerpt.file_with(taken[-1].code))
    git(repo, "commit", "--all", "--message", "Simplify")
    return file.read_bytes()


def verify_cost(project: Project, repo: Path, python: str | None = None) -> tuple[Cost, str]:
    """Of a searched verdict on the branch `candidate`, with no earlier one to draw on."""
    settings = [f"pytest_args = {json.dumps(project.pytest_args)}", "crucible.proofs = false"]
    config = repo.with_suffix(".toml")
    config.write_text("\n".join([*settings, f"python = {python!r}" * bool(python)]))
    command = Path(sys.executable).with_name("ouroboros"), "verify", "--config", config, "--json"
    cost, report = timed(*command, "--base", "main", "--candidate", "candidate", cwd=repo)
    return cost, json.loads(report)["verdict"]
