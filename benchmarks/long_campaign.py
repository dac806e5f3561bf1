"""Run many cycles on a base that keeps moving, and see what a cycle costs and what the home keeps.

    python -m benchmarks.long_campaign [--cycles 200] [--stand-ins]

The cycles are spread over 90 days of an injected clock, so gates fall due. Before each, a person
commits to a tiny project; every tenth commit replaces a module with one that can be simplified, and
one promotion is rolled back. Prefect is left out. With --stand-ins, so are the Forge, the Crucible
and the suite, which leaves just the work that could grow with the campaign's past.
Time is CPU time, with that of child processes.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from datetime import timedelta
from pathlib import Path
from unittest import mock

from flows.engine.server import DEFAULTS
from flows.run import run_cycle
from handoff import Handoff
from ouroboros import clock
from ouroboros.home import home, target_home
from tests.flows.direct import without_prefect
from tests.flows.stand_ins import CODE, StandIns

TEST = """\
from {} import can_ship

def test_can_ship():
    assert [can_ship(1, True), can_ship(0, True), can_ship(1, False)] == [True, False, False]
"""
SETTINGS = 'crucible.executions = 200\nagents = [{name = "rules", kind = "rules"}]\n'
DAYS, MODULE_EVERY, ROLLBACK_AT, ROWS = 90, 10, 10, 5


def git(repo: Path, *arguments: str) -> str:
    who = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid")
    return subprocess.check_output(["git", *who, *arguments], cwd=repo, text=True)


def commit(repo: Path, number: int) -> None:
    (repo / "notes.txt").write_text(f"{number}\n")
    if number % MODULE_EVERY == 0:
        name = f"m{number:04}"
        (repo / f"{name}.py").write_bytes(CODE)
        (repo / f"test_{name}.py").write_text(TEST.format(name))
        for old in repo.glob(f"*m{number - 2 * MODULE_EVERY:04}.py"):
            old.unlink()
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--message", f"Change {number}")


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def kilobytes(*places: Path) -> int:
    files = (file for place in places for file in (place, *place.rglob("*")) if file.is_file())
    return sum(file.lstat().st_size for file in files) // 1000


def sizes(repo: Path) -> list[int]:
    """Of the ledger, its backups, our clone, and all the rest."""
    parts = (home().glob("ledger.db*"), [home() / "backups"], [target_home(repo) / "clone.git"])
    known = [kilobytes(*part) for part in parts]
    return [*known, kilobytes(home()) - sum(known)]


def run(repo: Path, cycles: int) -> None:
    real, number, seconds, endings = clock.now, 0, [], Counter[str]()
    print("| cycles | median CPU | ledger kB | backups kB | clone kB | the rest kB |")
    print("| --- " * 6 + "|")
    with mock.patch.object(clock, "now", lambda: real() + timedelta(DAYS * number / cycles)):
        for number in range(cycles):
            commit(repo, number)
            began, handoff = cpu_seconds(), Handoff.open(repo)
            endings[run_cycle(repo, handoff.settings).status] += 1
            seconds.append(cpu_seconds() - began)
            if number == ROLLBACK_AT:
                handoff.take_back(None)
            if len(seconds) == max(1, cycles // ROWS):
                span, median = (
                    f"{number + 2 - len(seconds)} to {number + 1}",
                    statistics.median(seconds),
                )
                print("", span, f"{median:.2f} s", *sizes(repo), "", sep=" | ", flush=True)
                seconds.clear()
    print(f"\n{dict(endings)}. Load: {os.getloadavg()[1]:.1f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cycles", type=int, default=200)
    parser.add_argument("--stand-ins", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        root = Path(folder).resolve()
        for name in ("PREFECT_API_URL", "OUROBOROS_LEDGER"):
            os.environ.pop(name, None)
        os.environ.update(DEFAULTS, OUROBOROS_HOME=f"{root}/home", PREFECT_HOME=f"{root}/prefect")
        (repo := root / "shop").mkdir()
        git(repo, "init", "--quiet", "--initial-branch=main")
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--no-project", root / "venv"], check=True)
        subprocess.run([*uv, "pip", "install", "--python", root / "venv", "pytest"], check=True)
        (repo / "ouroboros.toml").write_text(f'python = "{root}/venv"\n{SETTINGS}')
        stack.enter_context(without_prefect())
        if arguments.stand_ins:
            stack.enter_context(StandIns().in_place())
        run(repo, arguments.cycles)


if __name__ == "__main__":
    main()
