"""Time a second `ouroboros verify`, after a small further edit to a change of several functions.

The change is the first few sound rewrites of `traps/`, each in a module of one project. Each
further edit gives the last `return` of one module a temporary variable.
"""

import argparse
import ast
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from judge_traps import OUROBOROS, TRAPS, UV, ask, commit, run


def with_temporary(text: str) -> str:
    returns = (n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Return) and n.value)
    last, lines = max(returns, key=lambda node: node.lineno), text.splitlines(keepends=True)
    indent = " " * last.col_offset
    edited = f"{indent}answer = {ast.unparse(last.value)}\n{indent}return answer\n"
    return "".join([*lines[: last.lineno - 1], edited, *lines[last.end_lineno :]])


def timed(repo: Path, what: str, first: float | None = None) -> float:
    started = time.monotonic()
    report = ask([str(OUROBOROS), "verify", str(repo)], repo)
    seconds, found = time.monotonic() - started, report["functions"]
    reused = sum(each["reused"] for each in found)
    share = f"{seconds / first:4.0%}" if first else "    "
    print(f"{seconds:5.1f} s {share}  {what}: {report['verdict']}, {reused} of {len(found)} reused")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modules", type=int, default=8)
    parser.add_argument("--edits", type=int, default=3)
    options = parser.parse_args()
    traps = {f.stem.replace("-", "_"): tomllib.loads(f.read_text()) for f in TRAPS.glob("*.toml")}
    sound = [(name, traps[name]) for name in sorted(traps) if traps[name]["label"] == "same"]
    cases = dict(sound[: options.modules])
    with tempfile.TemporaryDirectory() as folder:
        repo = Path(folder, "project")
        run("git", "init", "--quiet", repo)
        for name, case in cases.items():
            (repo / f"{name}.py").write_text(case["before"])
            (repo / f"test_{name}.py").write_text(case["tests"].replace("subject", name))
        commit(repo, "Start")
        run(UV, "venv", "--quiet", "--no-project", "--python", sys.executable, repo / ".venv")
        install = (UV, "pip", "install", "--quiet", "--compile-bytecode", "pytest")
        subprocess.run(install, cwd=repo, check=True)
        for name, case in cases.items():
            (repo / f"{name}.py").write_text(case["after"])
        first = timed(repo, "the first run")
        timed(repo, "no edit", first)
        for name in [*cases][: options.edits]:
            (repo / f"{name}.py").write_text(with_temporary(cases[name]["after"]))
            timed(repo, f"an edit to {name}", first)


if __name__ == "__main__":
    main()
