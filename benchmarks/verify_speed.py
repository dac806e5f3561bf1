"""The cost of a verdict on real projects, beside the full suite and `mutmut run`.

    python benchmarks/verify_speed.py [NAME...] [--folder DIR]

The rules rewrite one function of each project. That is judged by `ouroboros verify` with proofs
off, and by what a team would script: the full suite, then `mutmut run` on that function alone.
"""

import argparse
import ast
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

from costs import Cost, commit_rewrite, measured, suite_cost, timed, verify_cost
from projects import Project, check_out

import crucible
from crucible.change.marks import swappable
from crucible.checks import mutation
from crucible.compare.mutation import Mutant
from forge.document import functions_in
from ouroboros.records import Unit, Version
from ouroboros.settings import Settings
from ouroboros.syntax.trees import header_only
from ouroboros.target import Target, open_clone, open_target

HUMANIZE = ("freezegun", "pytest-benchmark", "pytest-codspeed")
CASES = {
    Project("isodate", "0.7.2"): "src/isodate/isoduration.py::parse_duration",
    Project("humanize", "4.17.0", HUMANIZE, ("--benchmark-disable",)): (
        "src/humanize/time.py::naturaldelta"
    ),
    Project("schedule", "1.2.2", ("pytz",)): "schedule/__init__.py::Job.at",
}
MUTMUT_KILLED = (1, 3, -24, 36)  # a test failed, pytest crashed, or time ran out


def timing(function: Callable[..., Any], costs: list[tuple[Cost, Any]]) -> Callable[..., Any]:
    def timed_function(*arguments: Any) -> Any:
        with measured() as cost:
            result = function(*arguments)
        costs.append((cost, result))
        return result

    return timed_function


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
    target: Target, old: Version, new: Version, sources: list[str]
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
    ):
        crucible.judge(target, old, new)
    return costs[0][0], {mutant.diff: mutant.killed for mutant in mutants}


def compare(project: Project, unit: Unit, folder: Path) -> None:
    repo = check_out(project, folder, "mutmut==3.10.0")
    rewritten = commit_rewrite(repo, unit)
    suite = suite_cost(project, repo)
    verify, verdict = verify_cost(project, repo)
    clone = open_clone(repo)
    old = Version(base=clone.fetch("main"))
    given = {"pytest_args": project.pytest_args, "crucible": {"mutation_score": 1, "proofs": False}}
    target = open_target(clone, old.base, Settings.model_validate(given))
    mutmut, by_mutmut = run_mutmut(repo, target, unit)
    shutil.rmtree(target.home / "inputs", ignore_errors=True)
    hunt, by_us = hunt_the_same(target, old, old.plus({unit.path: rewritten}), [*by_mutmut])
    missed = [text for text, killed in by_mutmut.items() if killed and not by_us[text]]
    # We swap bodies only: a changed default is for the contract to find.
    signature = ast.dump(functions_in(rewritten.decode())[unit.qualname].node.args)
    defaults = sum(ast.dump(ast.parse(text).body[0].args) != signature for text in missed)

    baseline = suite + mutmut
    print(f"{project.name} {project.version}, {unit.qualname}: {verdict}")
    print(f"  suite {suite.wall:.1f} s, mutmut run {mutmut.wall:.1f} s, verify {verify.wall:.1f} s")
    print(f"  verify is {baseline.wall / verify.wall:.1f} times as fast as the baseline")
    print(f"  CPU on {len(by_mutmut)} mutants: mutmut {mutmut.cpu:.1f} s, we {hunt.cpu:.1f} s")
    print(f"  our mutation step is {mutmut.cpu / hunt.cpu:.1f} times as fast")
    killed = sum(by_mutmut.values()), sum(by_us.values()), len(missed), defaults
    print("  killed: {} by mutmut, {} by us, {} by mutmut alone ({} in defaults)".format(*killed))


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
