"""Learning on against learning off: verified gain for each CPU minute.

    python benchmarks/learning.py CHECKOUT... [--steps N] [--minutes N] [--keep DIR]

The agents are the rules, and the poor and the costly one of scripted_agent.py. Each checkout has a
`.venv` that runs its tests, and is copied for each arm. An arm takes the checkouts in turn on one
ledger. Learning affects only later contests, so the lane widens in steps, as if new code arrived,
with one cycle for each. The arms alternate cycle by cycle, so that a loaded machine slows both.

CPU time is `perf stat`'s task clock, as `wait4` misses what a sandbox used. It leaves out the one
Prefect server that both arms share.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from flows.engine.server import server_for_cycle
from ouroboros.records import Version
from ouroboros.settings import Settings
from ouroboros.target import open_clone, open_target

OUROBOROS = (sys.executable, "-P", "-c", "from cli.main import main; main()")
MEASURES = ("cycles", "rewrites", "rejected", "gain", "seconds")
SCRIPT = Path(__file__).resolve().with_name("scripted_agent.py")
AGENTS = '[[agents]]\nname = "rules"\nkind = "rules"\n' + "".join(
    f'[[agents]]\nname = "{name}"\nkind = "command"\nnetwork = false\n'
    f"command = {json.dumps([sys.executable, str(SCRIPT), name])}\n"
    f"read = {json.dumps([str(SCRIPT.parent)])}\n"
    for name in ("poor", "costly")
)


@dataclass
class Arm:
    name: str
    folder: Path
    totals: dict[str, Counter[str]] = field(default_factory=dict)

    def take(self, checkout: Path) -> None:
        repo = self.folder / checkout.name
        shutil.copytree(checkout, repo, symlinks=True, ignore=shutil.ignore_patterns(".venv"))
        self.totals[checkout.name] = Counter()

    def configure(self, checkout: Path, lane: list[str]) -> None:
        given = {
            "python": str(checkout / ".venv/bin/python"),
            "lane": lane,
            "learning.enabled": self.name == "on",
        }
        settings = "".join(f"{key} = {json.dumps(value)}\n" for key, value in given.items())
        (self.folder / f"{checkout.name}.toml").write_text(settings + AGENTS)

    def ask(self, project: str, command: str, prefix: tuple[str, ...] = ()) -> dict:
        words = (command, self.folder / project, "--config", self.folder / f"{project}.toml")
        env = {**os.environ, "OUROBOROS_HOME": str(self.folder / "home")}
        with (self.folder / "log").open("a") as log:
            whole = [*prefix, *OUROBOROS, *words, "--json"]
            done = subprocess.run(whole, env=env, stdout=subprocess.PIPE, stderr=log, check=False)
        if done.returncode:
            sys.exit(f"{command} on {project} ended with {done.returncode}: {done.stdout.decode()}")
        return json.loads(done.stdout)

    def cycle(self, project: str) -> None:
        stat = self.folder / "stat"
        report = self.ask(project, "run", ("perf", "stat", "-x,", "-e", "task-clock", "-o", stat))
        value, unit, *_ = stat.read_text().splitlines()[-1].split(",")
        self.totals[project].update(
            cycles=1,
            rewrites=len(report["rewrites"]),
            rejected=len(report["rejected"]),
            gain=sum(sum(rewrite["gain"].values()) for rewrite in report["rewrites"]),
            seconds=float(value) / (1e3 if unit == "msec" else 1e9),
        )
        print(project, self.name, dict(self.totals[project]), file=sys.stderr)


def source_files(checkout: Path) -> list[str]:
    clone = open_clone(checkout)
    base = clone.fetch("HEAD")
    return sorted(open_target(clone, base, Settings()).read_sources(Version(base=base)))


def measure(arms: list[Arm], checkouts: list[Path], steps: int, minutes: float) -> None:
    for checkout in checkouts:
        files = source_files(checkout)
        for arm in arms:
            arm.take(checkout)
        for step in range(steps):
            for arm in arms:
                arm.configure(checkout, [f for n, f in enumerate(files) if n % steps <= step])
                arm.cycle(checkout.name)
            spent = sum(total["seconds"] for arm in arms for total in arm.totals.values())
            if spent > 60 * minutes:
                print(f"Time ran out at step {step + 1} of {checkout.name}.")
                return


def report(arms: list[Arm]) -> None:
    print(
        "| project | learning | cycles | rewrites | rejected | gain | CPU s | gain a CPU minute |"
    )
    print("| --- " * 8 + "|")
    rows = [(name, arm.name, arm.totals[name]) for name in arms[0].totals for arm in arms]
    rows += [("all", arm.name, sum(arm.totals.values(), Counter())) for arm in arms]
    for project, name, total in rows:
        cells = (project, name, *(f"{total[measure]:.0f}" for measure in MEASURES))
        print(f"| {' | '.join(cells)} | {60 * total['gain'] / total['seconds']:.1f} |")
    for project in arms[0].totals:
        for each in arms[0].ask(project, "strategy")["versions"][1:]:
            score = f"won {len(each['tally']['wins'])}, lost {len(each['tally']['losses'])}"
            print(f"{project}: {each['change']}: {each['state']}; {each['motive']}; {score}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkouts", nargs="+", type=lambda path: Path(path).resolve())
    parser.add_argument("--steps", type=int, default=5, help="in which the lane widens")
    parser.add_argument("--minutes", type=float, default=60, help="of CPU; no cycle starts after")
    parser.add_argument("--keep", type=Path, help="work in this new folder, and leave it")
    options = parser.parse_args()
    if not shutil.which("perf"):
        parser.error("perf is needed: install linux-perf")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists already")
    for checkout in options.checkouts:
        if not (checkout / ".venv/bin/python").exists():
            parser.error(f"{checkout} has no .venv")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        os.environ["OUROBOROS_HOME"] = str(folder / "server")
        arms = [Arm(name, folder / name) for name in ("on", "off")]
        with server_for_cycle() as server:
            server.wait_until_ready()
            measure(arms, options.checkouts, options.steps, options.minutes)
        report(arms)


if __name__ == "__main__":
    main()
