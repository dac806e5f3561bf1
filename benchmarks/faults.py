"""Kill real cycles at seeded moments, stop one in each stage, and look at what is left.

    python benchmarks/faults.py [--kills 50] [--seed 0] [--aimed] [--no-stops]

In each round a person commits a new module to a tiny project and deletes an old one, so a cycle
has to advance the base, carry a rewrite, drop another, and find, judge and promote a third. It is
killed and run again until it gets through. A moment is a number of ledger entries and a delay
after the last of them, so that a seed hits much the same places on any machine. Every other round
runs without bubblewrap. --aimed adds kills where chance seldom lands: inside a verdict, and before
each step of a promotion's switch. Exits with 1 if any check fails.
"""

import argparse
import contextlib
import inspect
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import httpx
import psutil

from flows.engine.server import Server, server_for_cycle
from handoff.releases.live import Live
from handoff.releases.slots import Slots
from ouroboros.campaign import control
from ouroboros.home import home, target_home
from ouroboros.ledger import open_ledger
from ouroboros.ledger.conduct import Checkpoint, StateChecked
from ouroboros.ledger.entries import (
    ContestHeld,
    CycleEnded,
    CycleStarted,
    Dropped,
    Judged,
    StopAsked,
    Switched,
    Switching,
)

OUROBOROS = Path(sys.executable).with_name("ouroboros")
CODE = """\
def can_ship(weight, paid):
    if paid:
        if weight > 0:
            return True
    return False
"""
TEST = """\
from {} import can_ship

def test_can_ship():
    assert [can_ship(1, True), can_ship(0, True), can_ship(1, False)] == [True, False, False]
"""
SETTINGS = """\
crucible.executions = 200
sandbox.bubblewrap = {}
agents = [{{name = "rules", kind = "rules"}}]
"""
MOST_ENTRIES = 28
# The command, but it kills itself before the given statement of the switch that promotes.
AIMED = """
import os, signal, sys
from cli.main import main
from handoff.releases.live import Live

line, switch = int(sys.argv.pop()), Live.switch

def trace(frame, event, _):
    if frame.f_code is not switch.__code__ or frame.f_locals["move"] != "promote":
        return None
    if frame.f_lineno == line:
        os.kill(os.getpid(), signal.SIGKILL)
    return trace

def traced(*given, **more):
    sys.settrace(trace)
    switch(*given, **more)

Live.switch = traced
main()
"""
SWITCH_STEPS = {
    "before the release is kept": "branch.keep(",
    "before the slot is filled": "self.slots.put(",
    "before the intent": "self.ledger.append(intent",
    "before the link": "self._point_at(",
    "before the record": "self._record(",
    "before the branch": "self._publish(",
}
DELAYS_IN_A_VERDICT_S = (0, 0.5, 1.5)
SWITCHES = (Switching, Switched)
STAGES = {
    "before Prefect": "baseline",
    "wake": "wake",
    "mirror": "mirror",
    "forge": "contest",
    "crucible": "verdict",
    "handoff": "promote",
}
ACCOUNTS = {"CycleEnded", "Reported", "Scored", "Notified"}
UNFINISHED = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING", "PAUSED"]}}}
CHECKS = (
    *("lost", "repeated", "orphans", "live not whole", "left Running", "scratch left"),
    *("crash not reported", "effect after a stop", "children outlived a stop by 2 s"),
)


class Trial:
    def __init__(self, root: Path, server: Server) -> None:
        self.root, self.repo, self.server = root, root / "shop", server
        self.repo.mkdir()
        self.git("init", "--quiet", "--initial-branch=main")
        self.ledger, self.slots = open_ledger(self.repo), Slots(target_home(self.repo) / "releases")
        self.database = sqlite3.connect(home() / "ledger.db", timeout=60)
        self.round, self.faults = 0, Counter[str]()
        self.expected = ""
        """What a cycle that nobody disturbs makes of the module."""

    def git(self, *arguments: str) -> str:
        who = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid")
        return subprocess.check_output(["git", *who, *arguments], cwd=self.repo, text=True).strip()

    def require(self, check: str, holds: object, detail: object = "") -> None:
        assert check in CHECKS
        if not holds:
            self.faults[check] += 1
            print(f"FAULT in round {self.round}: {check} {detail}", flush=True)

    def next_round(self) -> None:
        self.round += 1
        name = f"m{self.round}"
        (self.repo / f"{name}.py").write_text(CODE)
        (self.repo / f"test_{name}.py").write_text(TEST.format(name))
        for old in self.repo.glob(f"*m{self.round - 2}.py"):
            old.unlink()
        (self.repo / "ouroboros.toml").write_text(SETTINGS.format(json.dumps(self.round % 2 == 1)))
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", f"Add {name}")

    def start(self, fatal_line: int = 0) -> "subprocess.Popen[bytes]":
        with (self.root / "log").open("ab") as log, (self.root / "report").open("wb") as report:
            command = [str(OUROBOROS), "run", str(self.repo), "--json"]
            if fatal_line:
                command = [sys.executable, "-P", "-c", AIMED, *command[1:], str(fatal_line)]
            return subprocess.Popen(command, stdout=report, stderr=log, start_new_session=True)

    def rows(self, after: int = 0) -> list[tuple[int, str, str]]:
        query = "SELECT id, kind, body FROM entries WHERE id > ? ORDER BY id"
        return self.database.execute(query, (after,)).fetchall()

    def processes(self, *spared: int) -> list[str]:
        """Whatever has our home in its environment, whoever its parent is now."""
        server = self.server.process.pid if self.server.process else 0
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                homes = (process.environ().get(name, "") for name in ("HOME", "OUROBOROS_HOME"))
                ours = any(each.startswith(str(self.root)) for each in homes)
                if ours and process.pid not in (*spared, server, os.getpid()):
                    found.append(" ".join(process.cmdline())[:100])
        return found

    def outside(self) -> tuple[str, str | None, str | None]:
        """All that a user can see of our effects."""
        return self.git("for-each-ref"), self.slots.live, self.slots.commit_in("current")

    def check_live(self) -> None:
        if self.slots.live is None:
            self.require("live not whole", not self.ledger.last(Switched))
            return
        commit = self.slots.commit_in("current")
        known = [entry and entry.release.commit for entry in map(self.ledger.last, SWITCHES)]
        self.require("live not whole", commit in known, commit)
        clone = f"--git-dir={target_home(self.repo) / 'clone.git'}"
        for name in self.git(clone, "ls-tree", "--name-only", str(commit)).split():
            file, content = self.slots.current / name, self.git(clone, "show", f"{commit}:{name}")
            self.require("live not whole", file.exists() and file.read_text().strip() == content)

    def check_at_rest(self) -> None:
        self.check_live()
        for kind in ("flow_runs", "task_runs"):
            found = httpx.post(f"{self.server.api}/{kind}/filter", json={kind: UNFINISHED}).json()
            self.require("left Running", not found, [run["name"] for run in found])
        self.require("orphans", wait(lambda: not self.processes(), 2), self.processes())
        left = [*target_home(self.repo).glob("scratch/*")]
        self.require("scratch left", not left, left)

    def check_round(self, status: int) -> None:
        """The cycle got through, and all must be as if nothing had happened."""
        ledger, report = self.ledger, json.loads((self.root / "report").read_text())
        if status:
            sys.exit(f"A cycle ended with {status}: {report}\n{(self.root / 'log').read_text()}")
        self.check_at_rest()
        live = ledger.all(Switched)[-1].release
        agreed = {live.commit, self.git("rev-parse", "ouroboros/live"), self.outside()[2]}
        self.require("live not whole", len(agreed) == 1, agreed)
        self.require("lost", live.base == self.git("rev-parse", "main"), "their commit")
        texts = [file.read_text() for file in self.slots.current.glob("m*.py")]
        self.expected = self.expected or texts[0]
        self.require("lost", set(texts) == {self.expected} != {CODE}, "a rewrite")
        ever = {rewrite for switched in ledger.all(Switched) for rewrite in switched.release.ids}
        self.require("lost", ever == {*live.ids, *ledger.subjects(Dropped)}, "why one left")
        endings = ledger.all(CycleEnded)
        self.require("lost", len(endings) == len(ledger.all(CycleStarted)), "an ending")
        if endings[-2:][0].status == "crashed":
            told = report["opening"].endswith("crashed.") and report["failures"]
            self.require("crash not reported", told)
        done = [
            *(held.subject for held in ledger.all(ContestHeld)),
            *((judged.subject, judged.incumbent) for judged in ledger.all(Judged)),
            *((switched.release.base, switched.release.ids) for switched in ledger.all(Switched)),
        ]
        self.require("repeated", len(done) == len(set(done)), Counter(done).most_common(1))

    def kill(self, chance: random.Random) -> str | None:
        """The step that it was killed in, or None if it got through first."""
        entries, delay = chance.randint(1, MOST_ENTRIES), chance.random() ** 3
        whole_group, mark = chance.random() < 0.5, max((row[0] for row in self.rows()), default=0)
        process = self.start()
        wait(lambda: process.poll() is not None or len(self.rows(mark)) >= entries)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.check_round(process.wait(delay))
            return None
        before = self.rows()
        (os.killpg if whole_group else os.kill)(process.pid, signal.SIGKILL)
        if (status := process.wait()) != -signal.SIGKILL:
            self.check_round(status)
            return None
        self.require("orphans", wait(lambda: not self.processes(), 2), self.processes())
        self.require("lost", self.rows()[: len(before)] == before, "an entry")
        self.check_live()
        kind = self.rows()[-1][1]
        return "in a switch" if kind == "Switching" else self.step(mark).partition(":")[0]

    def kill_in_verdict(self, delay: float) -> bool:
        """That long after the Crucible has started a process. False if the verdict came first."""
        mark, process = self.rows()[-1][0], self.start()
        wait(lambda: process.poll() is not None or self.step(mark).startswith("verdict"))
        wait(lambda: process.poll() is not None or self.processes(process.pid))
        time.sleep(delay)
        process.kill()
        process.wait()
        self.require("orphans", wait(lambda: not self.processes(), 2), self.processes())
        self.check_live()
        return self.step(mark).startswith("verdict") and not self.ledger.last(Judged, after=mark)

    def kill_in_switch(self, statement: str) -> bool:
        """Returns whether the new release is live."""
        source, first = inspect.getsourcelines(Live.switch)
        line = first + next(n for n, text in enumerate(source) if statement in text)
        if (status := self.start(line).wait()) != -signal.SIGKILL:
            sys.exit(f"No kill came before {statement} (exit {status}).")
        self.require("orphans", wait(lambda: not self.processes(), 2), self.processes())
        self.check_live()
        return (self.slots.current / f"m{self.round}.py").read_text() != CODE

    def step(self, after: int) -> str:
        if self.ledger.last(StateChecked, after=after) is None:
            return "state check"
        checkpoint = self.ledger.last(Checkpoint, after=after)
        return checkpoint.step if checkpoint else "fetch"

    def stop(self, stage: str, step: str) -> None:
        mark, process = self.rows()[-1][0], self.start()
        wait(lambda: process.poll() is not None or self.step(mark).startswith(step))
        wait(lambda: any("pytest" in each for each in self.processes()), 0.1 + (step != "mirror"))
        children, ordered = len(self.processes(process.pid)), time.monotonic()
        control.stop(self.repo, self.ledger)
        wait(lambda: not self.processes(process.pid))
        quiet = time.monotonic() - ordered
        wait(lambda: process.poll() is not None or self.ledger.last(StopAsked, after=mark))
        seen, status = self.outside(), process.wait()
        exited = time.monotonic() - ordered
        heard = self.ledger.last(StopAsked, after=mark)
        if heard is None or status != 3:
            sys.exit(f"The stop in {stage} was not acknowledged (exit {status}).")
        refused = self.start().wait() == 3
        later = {kind for _, kind, _ in self.rows(heard.serial)} - ACCOUNTS
        self.require("effect after a stop", refused and not later and seen == self.outside(), later)
        self.require("children outlived a stop by 2 s", quiet < 2)
        self.check_at_rest()
        control.resume(self.repo, self.ledger)
        answered, where = (heard.at - heard.asked).total_seconds(), self.step(mark).partition(":")
        times = " | ".join(f"{seconds:.2f} s" for seconds in (quiet, answered, exited))
        print(f"| {stage} | {where[0]} | {children} | {times} |", flush=True)


def wait(condition: Callable[[], object], seconds: float = 600) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := bool(condition())) and time.monotonic() < deadline:
        time.sleep(0.02)
    return met


def aim(trial: Trial) -> None:
    trial.next_round()
    for delay in DELAYS_IN_A_VERDICT_S:
        inside = trial.kill_in_verdict(delay)
        print(
            f"Killed {delay} s into a verdict: {'inside it' if inside else 'too late'}", flush=True
        )
    for step, statement in SWITCH_STEPS.items():
        arrived = trial.kill_in_switch(statement)
        print(f"Killed {step}: live is the {'new' if arrived else 'old'} release", flush=True)
        if arrived:
            trial.check_round(trial.start().wait())
            trial.next_round()


def run(trial: Trial, kills: int, chance: random.Random, aimed: bool, stops: bool) -> None:
    trial.next_round()
    trial.check_round(trial.start().wait())
    if stops:
        trial.next_round()
        print("| stop in | step | children | ended after | acknowledged after | exit after |")
        print("| --- " * 6 + "|")
        for stage, step in STAGES.items():
            trial.stop(stage, step)
        trial.check_round(trial.start().wait())
    if aimed:
        aim(trial)
    hits = Counter[str]()
    while hits.total() < kills:
        trial.next_round()
        while hits.total() < kills and (step := trial.kill(chance)):
            hits[step] += 1
            print(f"kill {hits.total()}, round {trial.round}: {step}", file=sys.stderr, flush=True)
    if kills:
        trial.check_round(trial.start().wait())
    print(f"\n{hits.total()} kills in {trial.round - 2} rounds: {dict(hits.most_common())}")
    slowest = max(checked.seconds for checked in trial.ledger.all(StateChecked))
    print(f"Slowest state check: {slowest:.2f} s. Load: {os.getloadavg()[1]:.1f}.")
    for check in CHECKS:
        print(f"{check}: {trial.faults[check]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--aimed", action="store_true")
    parser.add_argument("--stops", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        for name in ("PREFECT_API_URL", "OUROBOROS_LEDGER", "PYTHONDONTWRITEBYTECODE"):
            os.environ.pop(name, None)
        os.environ["OUROBOROS_HOME"] = str(root / "home")
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(root / "bytecode"))
        with server_for_cycle() as server:
            server.wait_until_ready()
            trial = Trial(root, server)
            run(
                trial,
                arguments.kills,
                random.Random(arguments.seed),
                arguments.aimed,
                arguments.stops,
            )
    sys.exit(bool(trial.faults))


if __name__ == "__main__":
    main()
