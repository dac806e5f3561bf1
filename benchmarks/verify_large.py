"""The cost of a searched verdict where the code is large, and how it grows.

    python benchmarks/verify_large.py [NAME...] [--folder DIR]

The rules rewrite a central method of each project. Under the name `growth`, a made-up project
gets ten times the changed functions, the tests or the size of the arguments.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from costs import commit_rewrite, suite_cost, verify_cost
from projects import Project, check_out, git

from ouroboros.records import Unit

CASES = {
    Project("jinja2", "3.1.6", ("trio",)): "src/jinja2/parser.py::Parser.parse_compare",
    Project("mistune", "3.1.3"): "src/mistune/inline_parser.py::InlineParser.parse_emphasis",
    Project("pycodestyle", "2.10.0", (), ("testsuite",)): "pycodestyle.py::Checker.check_all",
}
SMALL = {"functions": 1, "tests": 10, "items": 20}
BEFORE = """
def total{n}(prices, limit):
    found = 0
    for price in prices:
        if price > limit:
            found += price - {n}
    return found
"""
AFTER = """
def total{n}(prices, limit):
    return sum(price - {n} for price in prices if price > limit)
"""
TESTS = """
import pytest, shop
@pytest.mark.parametrize("limit", range({tests}))
def test_totals(limit):
    for n in range({functions}):
        assert getattr(shop, f"total{{n}}")([*range(-5, {items} - 5)], limit - 5) is not None
"""


def judge_real(project: Project, unit: Unit, folder: Path) -> None:
    repo = check_out(project, folder)
    commit_rewrite(repo, unit)
    suite = suite_cost(project, repo)
    cost, verdict = verify_cost(project, repo)
    print(f"{project.name} {project.version}, {unit.qualname}: {verdict} in {cost.wall:.1f} s,")
    print(f"  {cost.wall / suite.wall:.1f} runs of the suite, {cost.mib - suite.mib:.0f} MiB more")


def judge_made_up(folder: Path, sizes: dict[str, int]) -> None:
    repo = Path(tempfile.mkdtemp(dir=folder))
    (repo / "test_shop.py").write_text(TESTS.format(**sizes))
    git(repo, "init", "--initial-branch=start")
    for branch, text in (("main", BEFORE), ("candidate", AFTER)):
        git(repo, "switch", "--create", branch)
        (repo / "shop.py").write_text("".join(text.format(n=n) for n in range(sizes["functions"])))
        git(repo, "add", "--all")
        git(repo, "commit", "--message", "Write the shop")
    cost, verdict = verify_cost(Project("shop", "0"), repo, sys.executable)
    print(f"{sizes}: {verdict} in {cost.wall:.1f} s, {cost.mib:.0f} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="projects, or `growth` (default: all)")
    parser.add_argument("--folder", type=Path, help="where checkouts are kept between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["OUROBOROS_HOME"] = f"{scratch}/home"
        folder = (arguments.folder or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for project, unit in CASES.items():
            if project.name in (arguments.names or [project.name]):
                judge_real(project, Unit.parse(unit), folder)
        if "growth" in (arguments.names or ["growth"]):
            for larger in ({}, *({name: 10 * size} for name, size in SMALL.items())):
                judge_made_up(Path(scratch), SMALL | larger)


if __name__ == "__main__":
    main()
