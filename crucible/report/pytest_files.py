"""Making a pytest file that stands alone, and running it as a user would."""

import ast
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from ouroboros.redact import redact
from ouroboros.syntax.names import mentions
from ouroboros.target import Copy, sandbox

FILE = "test_ouroboros_emitted.py"
TIMEOUT_S = 180
SHOWS_A_DIFFERENCE = "Passes before the change and fails after it."


@dataclass(frozen=True)
class Ran:
    output: str

    @property
    def passed(self) -> set[str]:
        """The names of those tests, without `test_`."""
        return set(re.findall(r"^PASSED \S+::(?:test_)?(\w+)", self.output, re.MULTILINE))

    @property
    def is_green(self) -> bool:
        return bool(self.passed) and not re.search(r"^FAILED \S+::", self.output, re.MULTILINE)


def run(text: str, copy: Copy, *options: str, like_the_suite: bool = False) -> Ran:
    """Only a test that is built on one of the project's gets what the suite is granted."""
    file = copy.tree / FILE
    file.write_text(text, encoding="utf-8")
    command = [str(copy.target.environment.python), "-m", "pytest", *copy.target.runner.arguments]
    command += ["-o", "addopts=", "-q", "-rpf", "--tb=no", "--color=no", "--disable-warnings"]
    profile = copy.test_profile() if like_the_suite else copy.profile()
    try:
        return Ran(sandbox.run([*command, *options, FILE], copy.tree, profile, TIMEOUT_S).output)
    finally:
        file.unlink(missing_ok=True)


def run_in_each(text: str, copies: Sequence[Copy], like_the_suite: bool = False) -> list[Ran]:
    at_once = copies[0].target.jobs if like_the_suite else len(copies)
    with ThreadPoolExecutor(at_once) as pool:
        return [*pool.map(partial(run, text, like_the_suite=like_the_suite), copies)]


def with_helpers(
    about: str, code: str, standard: Iterable[str], imports: Iterable[str], files: tuple[Path, ...]
) -> str:
    """A whole file: imports, what the code needs from these files of the probe, and the code."""
    helpers, needed = _helpers(code, files)
    first = sorted({*standard, *needed}, key=lambda line: (line.startswith("from"), line))
    head = [f'"""{about}"""', "\n".join(first), "\n".join(i for i in imports if i not in first)]
    if helpers:
        head.insert(1, "from __future__ import annotations")
        head.append("# Helpers come first. The test is at the end.")
    parts = ["\n\n".join(filter(None, head)), *helpers, code.rstrip()]
    return redact("\n\n\n".join(parts) + "\n", None)


def _helpers(code: str, files: tuple[Path, ...]) -> tuple[list[str], list[str]]:
    """The probe's definitions that this code needs, each after its own, and their imports."""
    definitions, imports = _available(files)
    needed: dict[str, None] = {}
    visited, used = set[str](), set[str]()

    def visit(text: str) -> None:
        tree = ast.parse(text)
        nodes = [node for top in tree.body if hasattr(top, "body") for node in ast.walk(top)]
        stored = (n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
        words = mentions(tree) - {*stored, *(n.arg for n in nodes if isinstance(n, ast.arg))}
        used.update(words)
        for name in sorted(words & definitions.keys() - visited):
            if name not in visited:
                visited.add(name)
                visit(definitions[name])
                needed[definitions[name]] = None

    visit(code)
    return [*needed], sorted({line for name, line in imports if name in used})


@cache
def _available(files: tuple[Path, ...]) -> tuple[dict[str, str], list[tuple[str, str]]]:
    definitions, imports = {}, []
    for file in files:
        source = file.read_text(encoding="utf-8")
        for node in ast.parse(source).body:
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            text = "\n".join(source.splitlines()[first - 1 : node.end_lineno])
            match node:
                case ast.Import(names=[alias]):
                    imports.append((alias.name.partition(".")[0], ast.unparse(node)))
                case ast.ImportFrom(module=module, level=0) if module != "__future__":
                    imports += (
                        (a.asname or a.name, f"from {module} import {ast.unparse(a)}")
                        for a in node.names
                    )
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    definitions[node.name] = text
                case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                    definitions |= dict.fromkeys(mentions(target), text)
    return definitions, imports
