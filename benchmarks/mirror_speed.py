"""Mirror's speed, memory and import graph on a large package, beside radon and grimp.

    python benchmarks/mirror_speed.py PATH/TO/PACKAGE [--runs N] [--copies N]

The package is copied first, and the copy is committed to a repository of its own.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import grimp

BIN = Path(sys.executable).parent


class Cost(NamedTuple):
    wall: float
    cpu: float
    mebibytes: float
    """Of the largest process."""


def timed(*command: object, home: Path) -> Cost:
    started = time.perf_counter()
    env = {**os.environ, "OUROBOROS_HOME": str(home)}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed tool has its bytecode, as radon has
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=env)
    _, status, used = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command[:2]} failed")
    return Cost(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def make_repository(package: Path, repo: Path, copies: int) -> None:
    """Each further copy is renamed throughout, so that it shares no content with the first."""
    names = [package.name, *(f"{package.name}{number}" for number in range(1, copies))]
    for file in package.rglob("*.py"):
        code = file.read_bytes()
        for name in names:
            copy = repo / name / file.relative_to(package)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(re.sub(rb"\b%s\b" % package.name.encode(), name.encode(), code))
    (repo / "ouroboros.toml").write_text(f"sources = {json.dumps(names)}\n")
    git = (
        "git",
        "-c",
        "user.name=Benchmark",
        "-c",
        "user.email=b@example.invalid",
        "-c",
        "gc.auto=0",
    )
    for command in (("init", "-q"), ("add", "."), ("commit", "-qm", "Start")):
        subprocess.run([*git, *command], cwd=repo, check=True)


def mirror(repo: Path, *, cold: bool) -> Cost:
    home = repo.with_suffix(".home")
    if cold:
        shutil.rmtree(home, ignore_errors=True)
    return timed(BIN / "ouroboros", "mirror", repo, "--out", repo.with_suffix(".out"), home=home)


def one_round(repo: Path) -> dict[str, Cost]:
    """Side by side, so that a loaded machine slows all alike."""
    cc, raw = (timed(BIN / "radon", measure, repo, home=repo) for measure in ("cc", "raw"))
    radon = Cost(cc.wall + raw.wall, cc.cpu + raw.cpu, max(cc.mebibytes, raw.mebibytes))
    cold = mirror(repo, cold=True)
    by_size = sorted(repo.rglob("*.py"), key=lambda file: file.stat().st_size)
    with by_size[len(by_size) * 3 // 4].open("a") as edited:
        edited.write(f"\n\ndef added_{time.time_ns()}(x):\n    return x or 1\n")
    return {"radon cc + raw": radon, "cold": cold, "one file edited": mirror(repo, cold=False)}


def compare_imports(repo: Path, package: str) -> None:
    modules = json.loads((repo.with_suffix(".out") / "spec.json").read_bytes())["modules"]
    ours = {(module["name"], imported) for module in modules for imported in module["imports"]}
    sys.path.insert(0, str(repo))
    graph = grimp.build_graph(package, cache_dir=None)
    theirs = {(a, b) for a in graph.modules for b in graph.find_modules_directly_imported_by(a)}
    described = {module["name"] for module in modules}

    def why(importer: str, imported: str) -> str:
        if importer == imported:
            return "grimp counts a module that imports from itself"
        if importer not in described:
            return f"Mirror takes {importer} for a test"
        if not {importer, imported} <= graph.modules:
            return "grimp does not enter a folder without __init__.py"
        return f"unexplained: {importer} -> {imported}"

    both, either = len(ours & theirs), len(ours | theirs)
    print(f"\nImports: {both} of {either} edges agree with grimp ({both / either:.2%})")
    for reason, count in Counter(why(*edge) for edge in sorted(ours ^ theirs)).most_common():
        print(f"{count:6} {reason}")


def show(name: str, cost: Cost, beside: Cost, other: str) -> None:
    figures = f"{cost.wall:6.2f} s wall {cost.cpu:6.2f} s CPU {cost.mebibytes:5.0f} MiB"
    ratios = f"{cost.wall / beside.wall:.3f} and {cost.cpu / beside.cpu:.3f} times {other}"
    print(f"{name:16} {figures}   {ratios}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("--runs", type=int, default=3, help="rounds to take the median of")
    parser.add_argument("--copies", type=int, default=10, help="size of the run on more code")
    given = parser.parse_args()
    package = given.package.resolve()
    if not (package / "__init__.py").is_file() or given.runs < 1:
        parser.error("name the folder of a package, and at least one run")
    with tempfile.TemporaryDirectory() as folder:
        one, many = Path(folder, "one"), Path(folder, "many")
        make_repository(package, one, 1)
        lines = [file.read_bytes().count(b"\n") for file in one.rglob("*.py")]
        print(f"{len(lines)} files, {sum(lines):,} lines; load {os.getloadavg()[0]:.1f}")
        rounds = [one_round(one) for _ in range(given.runs)]
        medians = {
            name: Cost(*map(statistics.median, zip(*(each[name] for each in rounds), strict=True)))
            for name in rounds[0]
        }
        for name, cost in medians.items():
            show(name, cost, medians["radon cc + raw"], "radon")
        if given.copies > 1:
            make_repository(package, many, given.copies)
            show(f"{given.copies} copies, cold", mirror(many, cold=True), medians["cold"], "one")
        compare_imports(one, package.name)


if __name__ == "__main__":
    main()
