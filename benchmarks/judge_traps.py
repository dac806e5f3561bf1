"""Score `ouroboros verify` on small rewrites whose right verdict is known.

The cases are model-written and model-labelled.
Each case becomes a git repository with the branches `main` and `candidate`. The tests
pass on both. Exit status 0 means that every threshold held.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

import strategies

TRAPS = Path(__file__).resolve().with_name("traps")
OUROBOROS, UV = (Path(sys.executable).with_name(name) for name in ("ouroboros", "uv"))
CASE_TIMEOUT_S = 600
TEST_TIMEOUT_S = 20
TEST_MEMORY_BYTES = 4 << 30
LEAST_REPRODUCED = 0.8
EXIT_CODES = {"diverged": 1, "broken": 1, "unproven": 3}
OUTCOMES = {
    ("changed", "diverged"): "caught",
    ("changed", "unproven"): "held back",
    ("changed", "preserved"): "ESCAPED",
    ("same", "preserved"): "accepted",
    ("same", "unproven"): "doubted",
    ("same", "diverged"): "FALSE ALARM",
}
Case = Report = dict[str, Any]


class NoAnswer(Exception):
    """The command broke its contract."""


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def commit(repo: Path, message: str) -> None:
    identity = ("-c", "user.name=Bench", "-c", "user.email=bench@example.invalid")
    run("git", "-C", repo, "add", "--all")
    run("git", "-C", repo, *identity, "commit", "--quiet", "--message", message)


def commit_candidate(repo: Path, path: str, source: str) -> None:
    run("git", "-C", repo, "switch", "--quiet", "--create", "candidate")
    (repo / path).write_text(source, encoding="utf-8")
    commit(repo, "Simplify")
    run("git", "-C", repo, "switch", "--quiet", "main")


def build_trap(case: Case, repo: Path) -> None:
    run("git", "init", "--quiet", "--initial-branch=main", repo)
    (repo / ".gitignore").write_text(".venv/\n__pycache__/\n")
    (repo / "subject.py").write_text(case["before"], encoding="utf-8")
    (repo / "test_subject.py").write_text(case["tests"], encoding="utf-8")
    commit(repo, "Start")
    commit_candidate(repo, "subject.py", case["after"])
    run(UV, "venv", "--quiet", "--no-project", "--python", sys.executable, repo / ".venv")
    run(UV, "pip", "install", "--quiet", "--python", repo / ".venv", "pytest")


def ask(command: list[str], repo: Path) -> Report:
    """Run one command and return its report, whose verdict must agree with the exit status."""
    try:
        done = subprocess.run(
            [*command, "--json"],
            env={**os.environ, "OUROBOROS_HOME": str(repo.with_name("home"))},
            capture_output=True,
            text=True,
            timeout=CASE_TIMEOUT_S,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoAnswer(str(error)) from error
    try:
        report: Report = json.loads(done.stdout)
        answer = report["verdict"]
    except (ValueError, KeyError, TypeError) as error:
        raise NoAnswer(f"exit {done.returncode}: {done.stderr.strip()[-200:]}") from error
    if EXIT_CODES.get(answer, 0) != done.returncode:
        raise NoAnswer(f"{answer} with exit {done.returncode}")
    return report


def passes(repo: Path, ref: str, test: str) -> bool:
    run("git", "-C", repo, "checkout", "--quiet", ref, "--", ".")
    (repo / "test_counterexample.py").write_text(test, encoding="utf-8")
    pytest = (repo / ".venv/bin/python", "-B", "-m", "pytest", "-o", "addopts=")
    try:
        done = subprocess.run(
            [*pytest, "test_counterexample.py"],
            cwd=repo,
            capture_output=True,
            timeout=TEST_TIMEOUT_S,
            check=False,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (TEST_MEMORY_BYTES,) * 2),
        )
    except subprocess.TimeoutExpired:
        return False
    return done.returncode == 0


def reproduces(repo: Path, report: Report) -> bool:
    """Whether some emitted test passes on the base and fails on the candidate."""
    found = (function.get("counterexample") or {} for function in report.get("functions", ()))
    tests = filter(None, (counterexample.get("test") for counterexample in found))
    return any(passes(repo, "main", t) and not passes(repo, "candidate", t) for t in tests)


def try_case(case: Case, repo: Path, alone: bool) -> tuple[Report, bool, float]:
    """Return the report, whether its counterexample reproduces, and the seconds it took."""
    build_trap(case, repo)
    arguments = ["verify", str(repo), "--base", "main", "--candidate", "candidate"]
    command = [sys.executable, strategies.__file__] if alone else [str(OUROBOROS)]
    started = time.monotonic()
    try:
        report = ask([*command, *arguments], repo)
    except NoAnswer as error:
        report = {"verdict": f"no answer: {error}"}
    seconds = time.monotonic() - started
    return report, report["verdict"] == "diverged" and reproduces(repo, report), seconds


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="*", help="a glob over case names")
    parser.add_argument("--caught", type=float, default=0.93, help="least share caught")
    parser.add_argument("--accepted", type=float, default=0.9, help="least share accepted")
    parser.add_argument("--alone", action="store_true", help=strategies.ALONE)
    parser.add_argument("--keep", action="store_true", help="leave the repositories")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    paths = sorted(TRAPS.glob(f"{args.only}.toml"))
    if not paths:
        sys.exit(f"no cases match {args.only!r} in {TRAPS}")
    tally: Counter[str] = Counter()
    seconds, reports = [], []
    for path in paths:
        case = tomllib.loads(path.read_text(encoding="utf-8"))
        with tempfile.TemporaryDirectory(prefix="judge-") as scratch:
            repo = Path(tempfile.mkdtemp(prefix="judge-") if args.keep else scratch, "repo")
            report, reproduced, taken = try_case(case, repo, args.alone)
        verdict = report["verdict"]
        reports.append(report)
        seconds.append(taken)
        outcome = OUTCOMES.get((case["label"], verdict), "ERROR")
        tally.update((case["label"], outcome))
        tally["reproduced"] += reproduced and outcome == "caught"
        where = f"  {repo}" if args.keep else ""
        print(f"{outcome:12}{seconds[-1]:6.1f} s  {path.stem}: {verdict}{where}", flush=True)
    strategies.print_table(reports)
    print(
        f"caught {tally['caught']}/{tally['changed']} ({tally['reproduced']} reproduced), "
        f"escaped {tally['ESCAPED']}, "
        f"accepted {tally['accepted']}/{tally['same']}, false alarms {tally['FALSE ALARM']}, "
        f"errors {tally['ERROR']}, median {median(seconds):.1f} s"
    )
    return int(
        tally["ESCAPED"] + tally["FALSE ALARM"] + tally["ERROR"] > 0
        or tally["caught"] < args.caught * tally["changed"]
        or tally["reproduced"] < LEAST_REPRODUCED * tally["caught"]
        or tally["accepted"] < args.accepted * tally["same"]
    )


if __name__ == "__main__":
    sys.exit(main())
