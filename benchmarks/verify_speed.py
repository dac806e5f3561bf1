"""The cost of a verdict on real projects, beside the full suite and `mutmut run`.

    python benchmarks/verify_speed.py [NAME...] [--folder DIR]

For one function of each project the Forge makes a rewrite. That is judged by `ouroboros verify`,
and by what a team would script: the full suite, then `mutmut run` on that function alone.
"""

import argparse
import ast
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
from projects import Project, check_out, git

import crucible
import forge
from crucible import checklist
from crucible.change.marks import swappable
from crucible.change.statements import header_only
from crucible.checks import mutation
from crucible.replay.mutation import Mutant
from forge.document import functions_in
from forge.gate import Gate
from ouroboros.records import Baseline, Unit, Version
from ouroboros.settings import Settings
from ouroboros.spec import Spec
from ouroboros.target import Target, open_clone, open_target
from ouroboros.target.parity import measure_baseline

HUMANIZE = ("freezegun", "pytest-benchmark", "pytest-codspeed")
CASES = {
    Project("isodate", "0.7.2"): "src/isodate/isoduration.py::parse_duration",
    Project("humanize", "4.17.0", HUMANIZE, ("--benchmark-disable",)): (
        "src/humanize/time.py::naturaldelta"
    ),
    Project("schedule", "1.2.2", ("pytz",)): "schedule/__init__.py::Job.at",
}
MUTMUT_KILLED = (1, 3, -24, 36)  # a test failed, pytest crashed, or time ran out


@dataclass
class Cost:
    wall: float = 0
    cpu: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.wall + other.wall, self.cpu + other.cpu)

    def __str__(self) -> str:
        return f"{self.wall:.1f} s ({self.cpu:.1f} CPU)"

    def times(self, other: "Cost") -> str:
        return f"{self.wall / other.wall:.1f}x ({self.cpu / other.cpu:.1f}x CPU)"


def machine_cpu() -> float:
    """Of the whole machine, as a sandbox that is killed reports none. So keep it quiet."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


@contextmanager
def measured() -> Iterator[Cost]:
    cost, wall, cpu = Cost(), time.perf_counter(), machine_cpu()
    yield cost
    cost.wall, cost.cpu = time.perf_counter() - wall, machine_cpu() - cpu


def timed(*command: object, cwd: Path) -> tuple[Cost, str]:
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with measured() as cost:
        done = subprocess.run([*map(str, command)], cwd=cwd, env=env, capture_output=True)
    return cost, done.stdout.decode()


def timing(function: Callable[..., Any], costs: list[tuple[Cost, Any]]) -> Callable[..., Any]:
    def timed_function(*arguments: Any) -> Any:
        with measured() as cost:
            result = function(*arguments)
        costs.append((cost, result))
        return result

    return timed_function


def with_settings(target: Target, **more: object) -> Target:
    given = {"pytest_args": target.settings.pytest_args, **more}
    return replace(target, settings=Settings.model_validate(given))


def contest(
    target: Target, version: Version, baseline: Baseline, unit: Unit
) -> tuple[Any, float | None]:
    """The winner, and the median seconds at the gate of each candidate after the first.

    Rivals are the rules again, each without one that the winner used.
    """
    winner = forge.hold_contest(target, version, unit, Spec(), baseline).ranked[0]
    rivals = [{"name": s, "kind": "rules", "skip": [s]} for s in dict.fromkeys(winner.steps)]
    agents = [{"name": "rules", "kind": "rules"}, *rivals]
    waiting: list[tuple[Gate, Any]] = []
    costs: list[tuple[Cost, Any]] = []
    checked = timing(Gate._checked, costs)

    def after_all_have_proposed(turns: Any, seats: Any) -> Any:
        """So that no agent's thinking is counted as the gate's time."""
        with patch.object(Gate, "_checked", lambda *given: waiting.append(given) or given[1]):
            offers = offers_from(turns, seats)
        for given in waiting:
            checked(*given)
        return offers

    offers_from = forge.turns.Turns.offers_from
    with patch.object(forge.turns.Turns, "offers_from", after_all_have_proposed):
        forge.hold_contest(with_settings(target, agents=agents), version, unit, Spec(), baseline)
    further = [cost.wall for cost, candidate in costs if candidate.tests][1:]
    return winner, statistics.median(further) if further else None


def run_mutmut(repo: Path, target: Target, unit: Unit) -> tuple[Cost, dict[str, bool]]:
    """The source of each of its mutants, and whether it was killed."""
    module = target.layout.module_name(unit.path)
    mangled = (
        f"xǁ{unit.qualname.replace('.', 'ǁ')}" if "." in unit.qualname else f"x_{unit.qualname}"
    )
    with (repo / "pyproject.toml").open("a") as file:
        print("\n[tool.mutmut]", file=file)
        print(f"source_paths = {json.dumps(target.layout.sources)}", file=file)
        print(f"only_mutate = {json.dumps([unit.path])}", file=file)
        print(f"pytest_add_cli_args = {json.dumps(target.settings.pytest_args)}", file=file)
        print('also_copy = ["README.md", "tox.ini", "scripts"]', file=file)
    pattern, cores = f"{module}.{mangled}__mutmut_*", os.cpu_count()
    cost, output = timed(
        repo / ".venv/bin/mutmut", "run", "--max-children", cores, pattern, cwd=repo
    )
    exits = json.loads((repo / f"mutants/{unit.path}.meta").read_text())["exit_code_by_key"]
    ran = {key.rpartition(".")[2]: code for key, code in exits.items() if code is not None}
    if not ran:
        sys.exit(f"mutmut ran nothing:\n{output[-2000:]}")
    killed = {}
    for node in ast.walk(ast.parse((repo / "mutants" / unit.path).read_text())):
        if isinstance(node, ast.FunctionDef) and node.name in ran:
            status, node.name = ran[node.name], unit.qualname.rpartition(".")[2]
            killed[ast.unparse(node)] = status in MUTMUT_KILLED
    shutil.rmtree(repo / "mutants")
    return cost, killed


def headers(function: ast.AST) -> list[tuple[ast.AST, str]]:
    statements = (node for node in ast.walk(function) if isinstance(node, ast.stmt))
    return [(node, ast.dump(header_only(node))) for node in statements if node is not function]


def hunt_the_same(
    target: Target, old: Version, new: Version, baseline: Baseline, sources: list[str]
) -> tuple[Cost, dict[str, bool]]:
    """Our mutation step on mutmut's mutants. Every survivor goes to the tests."""
    mutants: list[Mutant] = []

    def theirs(changed: Any, *_: object) -> list[Mutant]:
        if changed.old is None:
            return []
        definition, marked = changed.new.definition, changed.new.marked
        for text in sources:
            function: Any = ast.parse(text).body[0]
            pairs = zip(headers(definition.node), headers(function), strict=False)
            node = next((node for (node, ours), (_, other) in pairs if ours != other), None)
            marks = [marked.statements[node]] if node in marked.statements else marked.marks
            orders = {"place": definition.place, "source": swappable(definition, function)}
            mutants.append(Mutant(changed, orders.copy, frozenset(marks), text))
        return mutants

    costs: list[tuple[Cost, Any]] = []
    with (
        patch.object(mutation, "mutants_of", theirs),
        patch.object(mutation.MutationCheck, "_run", timing(mutation.MutationCheck._run, costs)),
        patch.object(checklist, "proofs_of", lambda *_: {}),
    ):
        crucible.judge(with_settings(target, crucible={"mutation_score": 1}), old, new, baseline)
    return costs[0][0], {mutant.diff: mutant.killed for mutant in mutants}


def compare(project: Project, unit: Unit, folder: Path) -> None:
    repo = check_out(project, folder, "mutmut==3.10.0")
    git(repo, "switch", "--force", "main")
    config = folder / f"{project.name}.toml"
    config.write_text(f"pytest_args = {json.dumps(project.pytest_args)}\n")
    clone = open_clone(repo)
    old = Version(base=clone.fetch("main"))
    target = open_target(clone, old.base, Settings(pytest_args=project.pytest_args))
    baseline = measure_baseline(target, old)
    winner, further = contest(target, old, baseline, unit)
    git(repo, "switch", "--force-create", "candidate")
    (repo / unit.path).write_bytes(winner.edits[unit.path])
    git(repo, "commit", "--all", "--message", "Simplify")

    pytest = (repo / ".venv/bin/python", "-m", "pytest", "-q", *project.pytest_args)
    suite = min((timed(*pytest, cwd=repo)[0] for _ in range(2)), key=lambda cost: cost.wall)
    command = (Path(sys.executable).with_name("ouroboros"), "verify", "--config", config, "--json")
    verify, report = timed(*command, "--base", "main", "--candidate", "candidate", cwd=repo)
    mutmut, by_mutmut = run_mutmut(repo, target, unit)
    shutil.rmtree(target.home / "inputs", ignore_errors=True)
    hunt, by_us = hunt_the_same(target, old, old.plus(winner.edits), baseline, [*by_mutmut])
    missed = [text for text, killed in by_mutmut.items() if killed and not by_us[text]]
    # We swap bodies only: a changed default is for the contract to find.
    signature = ast.dump(functions_in(winner.edits[unit.path].decode())[unit.qualname].node.args)
    defaults = sum(ast.dump(ast.parse(text).body[0].args) != signature for text in missed)

    print(f"{project.name} {project.version}, {unit.qualname}: {json.loads(report)['verdict']}")
    print(f"  suite {suite}, mutmut run {mutmut}, verify {verify}, our mutation step {hunt}")
    print(f"  mutation: {mutmut.times(hunt)} as fast, on {len(by_mutmut)} mutants")
    killed = sum(by_mutmut.values()), sum(by_us.values()), len(missed), defaults
    print("    killed: {} by mutmut, {} by us, {} by mutmut alone ({} in defaults)".format(*killed))
    print(f"  verify: {(suite + mutmut).times(verify)} as fast as the baseline")
    print(f"    and {verify.times(suite + suite)} the floor")
    if further is not None:
        print(f"  a further candidate: {further:.2f} s, {further / suite.wall:.2f} of the suite")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="projects (default: all)")
    parser.add_argument("--folder", type=Path, help="where checkouts are kept between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["OUROBOROS_HOME"] = f"{scratch}/home"
        folder = (arguments.folder or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for project, unit in CASES.items():
            if project.name in (arguments.names or [project.name]):
                compare(project, Unit.parse(unit), folder)


if __name__ == "__main__":
    main()
