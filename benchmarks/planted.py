"""How many slips that nobody chose get past the Crucible.

    python benchmarks/planted.py FOLDER [--seed N] [--count N]

Slips are planted in the public functions of real projects, rewritten by the rules where that can
be proved. One is kept if it passes the tests and witnesses.py finds an input on which it differs.
FOLDER keeps the checkouts and the slips that were found, for another run.
"""

import argparse
import ast
import json
import os
import random
import re
import shutil
import subprocess
import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import strategies
from projects import Project, check_out
from proofs import candidates
from slips import slips

import crucible
from crucible.change.code import Code, Definition
from crucible.proof import prove
from ouroboros.records import Baseline, Judgement, Parity, Version
from ouroboros.settings import Settings
from ouroboros.syntax import source
from ouroboros.target import Target, open_clone, open_target
from ouroboros.target.parity import measure_baseline

HUMANIZE = ("freezegun", "pytest-benchmark", "pytest-codspeed")
PROJECTS = (
    Project("boltons", "25.0.0", ("pytest<9",), ("tests",)),
    Project("humanize", "4.17.0", HUMANIZE, ("--benchmark-disable",)),
    Project("inflection", "0.5.1"),
    Project("isodate", "0.7.2"),
    Project("pathspec", "0.12.1"),
    Project("rfc3986", "2.0.0", ("idna",)),
    Project("schedule", "1.2.2", ("pytz",)),
    Project("semver", "3.2.2", ("pytest-cov",)),
    Project("validators", "0.34.0"),
    Project("w3lib", "2.3.1", (), ("tests",)),
)
# Of a large project, only the files whose functions mostly take plain values.
FILES = {"boltons": r".*/(format|iter|math|stats|str|time|url)utils\.py"}
OUTCOMES = {"diverged": "caught", "unproven": "held back", "preserved": "ESCAPED"}
Slip = dict[str, Any]


def planted(target: Target, version: Version) -> Iterator[Slip]:
    code = Code(target.read_sources(version), target.layout)
    for path, content in code.files.items():
        if not re.fullmatch(FILES.get(target.repo.name, ".*"), path):
            continue
        text = source.decode(content)
        rewritten = {
            name: excerpt.file_with(taken[-1].code)
            for name, excerpt, taken, _ in candidates(target.repo / path, text)
        }
        for name, definition in code.definitions(path).items():
            sound = rewritten.get(name, text)
            tree = source.parse(sound)
            has_helpers = source.functions(tree).keys() != code.definitions(path).keys()
            if sound != text and (has_helpers or not prove(code.module(path), tree, name)):
                sound, tree = text, code.module(path)
            if not definition.private and isinstance(definition.node, ast.FunctionDef):
                yield from in_function(target, definition, sound, source.functions(tree)[name])


def in_function(
    target: Target, definition: Definition, text: str, function: source.Function
) -> Iterator[Slip]:
    lines = source.lines_of(text)
    for number, (kind, line, node) in enumerate(slips(function.node)):
        written = textwrap.indent(
            ast.unparse(node), lines[function.node.lineno - 1][: function.node.col_offset]
        )
        if ast.get_docstring(node) != ast.get_docstring(function.node):
            continue
        yield {
            "id": f"{definition.name}:{line}#{number}",
            "kind": kind,
            "path": definition.path,
            "place": [str(target.repo / definition.path), definition.place[2], node.name],
            "source": alone(definition, node),
            "file": "".join(
                [*lines[: function.first_line - 1], written, "\n", *lines[function.last_line :]]
            ),
        }


def alone(definition: Definition, node: ast.AST) -> str:
    """Inside its class, which mangles its private names. The witness takes its code object."""
    text = ast.unparse(node)
    for name in definition.function.classes[-1:]:
        text = f"class {name}:\n{textwrap.indent(text, ' ')}"
    return text


def witnessed(target: Target, version: Version, folder: Path) -> list[Slip]:
    kept = folder / f"{target.repo.name}.json"
    if not kept.exists():
        everything, exchange = [*planted(target, version)], folder / "exchange.json"
        exchange.write_text(json.dumps([{**each, "file": ""} for each in everything]))
        env = {**os.environ, "SLIPS": str(exchange), "PYTHONPATH": str(folder / "plugin")}
        command = [target.environment.python, "-m", "pytest", "-q", "-p", "witnesses"]
        command += target.settings.pytest_args
        if target.repo.name == "semver":
            command.append("--no-cov")
        done = subprocess.run(command, cwd=target.repo, env=env, capture_output=True, text=True)
        if not isinstance(found := json.loads(exchange.read_text()), dict):
            sys.exit(f"No witnesses were sought in {target.repo.name}:\n{done.stdout}{done.stderr}")
        chosen = [
            {**each, "witness": found[each["id"]]} for each in everything if each["id"] in found
        ]
        print(f"{target.repo.name}: {len(chosen)} of {len(everything)} slips kept", flush=True)
        kept.write_text(json.dumps(chosen))
    return json.loads(kept.read_text())


def judged(target: Target, version: Version, baseline: Baseline, slip: Slip) -> Judgement:
    shutil.rmtree(target.home / "inputs", ignore_errors=True)  # no search may learn from another
    challenger = version.plus({slip["path"]: slip["file"].encode()})
    tests = Parity(passed=len(baseline.passing))  # the witness's search ran those that enter it
    return crucible.judge(target, version, challenger, baseline, tests=tests)


def verdict_without(judge: Callable[[], Judgement], strategy: str) -> str:
    with strategies.without(strategy):
        return judge().verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--seed", type=int, default=0, help="chooses the slips, and the search's inputs"
    )
    parser.add_argument("--count", type=int, default=150)
    parser.add_argument("--only", default="", help="a part of the ids of the slips to judge")
    parser.add_argument("--alone", action="store_true", help=strategies.ALONE)
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    (folder / "plugin").mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).with_name("witnesses.py"), folder / "plugin")
    os.environ["OUROBOROS_HOME"] = str(folder / "home")
    pool = []
    for project in PROJECTS:
        clone = open_clone(check_out(project, folder))
        version = Version(base=clone.fetch("HEAD"))
        given = {"pytest_args": project.pytest_args, "crucible": {"seed": arguments.seed}}
        target = open_target(clone, version.base, Settings.model_validate(given))
        pool += ((target, version, slip) for slip in witnessed(target, version, folder))
    chosen = random.Random(arguments.seed).sample(pool, min(arguments.count, len(pool)))
    tally, baselines, reports = Counter[str](), {}, []
    for target, version, slip in (each for each in chosen if arguments.only in each[2]["id"]):
        if version.base not in baselines:
            baselines[version.base] = measure_baseline(target, version)
        judge = partial(judged, target, version, baselines[version.base], slip)
        judgement = judge()
        report = judgement.model_dump(mode="json")
        if arguments.alone:
            report = strategies.with_needs(report, partial(verdict_without, judge))
        reports.append(report)
        outcome = OUTCOMES.get(judgement.verdict, "fails a test")
        if outcome in OUTCOMES.values():
            tally[outcome] += 1
        print(f"{outcome:10} {slip['id']} ({slip['kind']}): {judgement.code}", flush=True)
        if outcome == "ESCAPED":
            print(f"    {judgement.functions[0].swaps}\n    {slip['witness']}", flush=True)
    strategies.print_table(reports)
    print(f"{tally.total()} slips of {len(pool)}: {dict(tally)}")
    return int(tally["ESCAPED"] >= 0.02 * tally.total())


if __name__ == "__main__":
    sys.exit(main())
