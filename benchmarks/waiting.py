"""How long a user waits for `--help`, `status`, `stop`, and a cycle with nothing to do.

    python benchmarks/waiting.py REPO [--runs 5] [--candidates 100000]

Cycles run on REPO until one has nothing to do, so it gains the branch `ouroboros/live`: give it a
copy. All is then timed twice, the second time with a made-up past in the ledger. Prefect's own
start is a process that runs an empty flow on the same server, in turns with the cycle.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from flows.engine.server import server_for_cycle
from ouroboros.ledger import Ledger, open_ledger
from ouroboros.ledger.conduct import Scored
from ouroboros.ledger.entries import (
    ContestHeld,
    CycleEnded,
    CycleStarted,
    Entry,
    Judged,
    Proposed,
    Switched,
)
from ouroboros.records import Unit
from ouroboros.records.release import Rewrite

OUROBOROS = str(Path(sys.executable).with_name("ouroboros"))
EMPTY_FLOW = "import prefect; prefect.flow(lambda: None, name='empty')()"
CYCLES = 90 * 24
LIVE_REWRITES = 300


def timed(command: list[str]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    started = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - started, used.ru_utime + used.ru_stime


def compare(commands: dict[str, list[str]], runs: int, ledger: str) -> dict[str, float]:
    turns = [{name: timed(command) for name, command in commands.items()} for _ in range(runs)]
    walls = {}
    for name in commands:
        walls[name], cpu = (statistics.median(turn[name][i] for turn in turns) for i in (0, 1))
        print(f"| {ledger} | {name} | {walls[name]:.2f} s | {cpu:.2f} s |", flush=True)
    return walls


def converge(repo: Path) -> None:
    while True:
        done = subprocess.run([OUROBOROS, "run", repo, "--json"], stdout=subprocess.PIPE)
        if done.returncode:
            sys.exit(f"A cycle failed: {json.loads(done.stdout)}")
        ledger = open_ledger(repo)
        (ended,) = ledger.all(CycleEnded, last=1)
        if ended.idle and not ledger.last(ContestHeld, cycle=ended.cycle):
            return


def make_up_a_past(ledger: Ledger, candidates: int) -> None:
    """Copies of real entries under other names: hourly cycles, with four candidates a contest."""
    judged = ledger.last(Judged, outcome="preserved")
    if judged is None:
        sys.exit("No rewrite was verified there. Give a project that has something to simplify.")
    (proposed,) = ledger.all(Proposed, subject=judged.candidate, last=1)
    held, ended, scored = (ledger.all(k, last=1)[0] for k in (ContestHeld, CycleEnded, Scored))
    for cycle in range(CYCLES):
        entries: list[Entry] = [CycleStarted()]
        for number in range(candidates * cycle // CYCLES, candidates * (cycle + 1) // CYCLES):
            name, unit = f"{number:012x}", Unit(path="past.py", qualname=f"f{number // 4}")
            entries.append(proposed.but(candidate=proposed.candidate.but(id=name, unit=unit)))
            if number % 4 == 0:
                entries.append(held.but(contest=held.contest.but(unit=unit), ranked=(name,)))
                entries.append(judged.but(candidate=name, incumbent="past"))
        ledger.within(ended.cycle + cycle + 1).append(*entries, ended, scored)


def make_up_a_release(ledger: Ledger) -> None:
    (switched,) = ledger.all(Switched, last=1)
    rewrites = tuple(Rewrite(id=f"{4 * n:012x}", commit=f"{n:040x}") for n in range(LIVE_REWRITES))
    ledger.append(switched.but(release=switched.release.but(rewrites=rewrites)))


def measure(repo: Path, runs: int, candidates: int) -> None:
    quick = {"--help": [OUROBOROS, "--help"]}
    quick |= {name: [OUROBOROS, name, str(repo)] for name in ("status", "stop", "resume")}
    slow = {
        "Prefect's start": [sys.executable, "-c", EMPTY_FLOW],
        "idle cycle": [OUROBOROS, "run", str(repo)],
    }
    converge(repo)
    timed(slow["Prefect's start"])  # so that it has its bytecode too
    print("| ledger | what | clock | CPU |\n| --- | --- | --- | --- |")
    for size in ("small", f"{candidates:,} candidates"):
        if size != "small":
            make_up_a_past(open_ledger(repo), candidates)
            timed(slow["idle cycle"])  # the first has that whole past to learn from
        walls = compare(slow, runs, size)
        beyond = walls["idle cycle"] - walls["Prefect's start"]
        print(f"| {size} | idle cycle beyond Prefect's start | {beyond:.2f} s | |")
        if size != "small":
            make_up_a_release(open_ledger(repo))
        compare(quick, runs, size)
    print(f"\nMedians of {runs}. Load: {os.getloadavg()[0]:.1f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("repo", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--candidates", type=int, default=100_000)
    arguments = parser.parse_args()
    repo = arguments.repo.resolve()
    with tempfile.TemporaryDirectory() as folder:
        for name in ("PREFECT_API_URL", "OUROBOROS_LEDGER", "PYTHONDONTWRITEBYTECODE"):
            os.environ.pop(name, None)
        os.environ["OUROBOROS_HOME"] = f"{folder}/home"
        os.environ.setdefault("PYTHONPYCACHEPREFIX", f"{folder}/bytecode")
        with server_for_cycle() as server:
            server.wait_until_ready()
            measure(repo, arguments.runs, max(arguments.candidates, 4 * LIVE_REWRITES))


if __name__ == "__main__":
    main()
