"""Which of the search's strategies found each difference, and which no other would have.

    python benchmarks/strategies.py FOLDER...     the table, from reports of `verify --json`
    python benchmarks/strategies.py verify ...    `ouroboros verify --json`, with `needs` added

A search ends at its first counterexample, so a plain report only tells which strategy came first.
The second form judges a caught change again without that strategy. If nothing else catches it,
the report lists the strategy under `needs`. It can stand in for the command `ouroboros` in any
script that keeps reports. planted.py and judge_traps.py do the same under `--alone`.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cli.main import main as ouroboros
from crucible.inputs.strategies import OFFERED, RECORDED, STRATEGIES, SUITE

Report = dict[str, Any]
# The others start from these.
INDISPENSABLE = (SUITE, RECORDED, OFFERED)
ALONE = "judge each catch again without the strategy that made it"
NO_CALL = "(no call was needed)"


def finders(report: Report) -> set[str]:
    caught = (each for each in report.get("functions", ()) if each["verdict"] == "diverged")
    return {(each.get("counterexample") or {}).get("strategy") or NO_CALL for each in caught}


def with_needs(report: Report, verdict_without: Callable[[str], str]) -> Report:
    removable = sorted(finders(report) & STRATEGIES.keys() - {*INDISPENSABLE})
    return {**report, "needs": [name for name in removable if verdict_without(name) != "diverged"]}


@contextmanager
def without(name: str) -> Iterator[None]:
    whole = dict(STRATEGIES)
    del STRATEGIES[name]
    try:
        yield
    finally:
        STRATEGIES.clear()
        STRATEGIES.update(whole)


def print_table(reports: Iterable[Report]) -> None:
    first, alone, is_measured = Counter[str](), Counter[str](), False
    for report in reports:
        first.update(finders(report))
        alone.update(report.get("needs", ()))
        is_measured |= "needs" in report
    print("| strategy | stage | share | found first | found alone |\n" + "| --- " * 5 + "|")
    for name, strategy in STRATEGIES.items():
        stage = strategy.stage.name.lower().replace("_", " ")
        only = alone[name] if is_measured and name not in INDISPENSABLE else "-"
        print(f"| {name} | {stage} | {strategy.share or '-'} | {first[name]} | {only} |")
    print(f"| {NO_CALL} | - | - | {first[NO_CALL]} | - |")


def verify(arguments: list[str]) -> int:
    def run(*command: str, **env: str) -> subprocess.CompletedProcess[str]:
        whole = [*command, *arguments, "--json"]
        return subprocess.run(whole, env=os.environ | env, stdout=subprocess.PIPE, text=True)

    def verdict_without(name: str) -> str:
        # In a home of its own, which has kept no counterexample.
        with tempfile.TemporaryDirectory() as home:
            done = run(sys.executable, __file__, "without", name, OUROBOROS_HOME=home)
        return str(json.loads(done.stdout)["verdict"])

    done = run(str(Path(sys.executable).with_name("ouroboros")))
    print(json.dumps(with_needs(json.loads(done.stdout), verdict_without)))
    return done.returncode


def main() -> int:
    match sys.argv[1:]:
        case ["verify", *_]:
            return verify(sys.argv[1:])
        case ["without", name, *arguments]:
            sys.argv[1:] = arguments
            with without(name):
                ouroboros()
        case [first, *_] if not first.startswith("-"):
            files = (file for folder in sys.argv[1:] for file in Path(folder).glob("*.json"))
            print_table(json.loads(file.read_text(encoding="utf-8")) for file in files)
        case _:
            print(__doc__)
    return 0


if __name__ == "__main__":
    sys.exit(main())
