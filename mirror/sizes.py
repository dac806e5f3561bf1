"""`ouroboros.metrics.measure` for many modules with one ruff process, and for each function."""

import ast
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from complexipy import code_complexity

from mirror.facts import Facts
from ouroboros import metrics
from ouroboros.errors import CannotRun
from ouroboros.syntax import source
from ouroboros.syntax.ruff import run_ruff


def bare(tree: ast.Module) -> str:
    """The module's source without comments and docstrings. It changes `tree`."""
    for node in (tree, *_definitions(tree)):
        if ast.get_docstring(node, clean=False) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    return ast.unparse(tree)


def formatted(texts: Sequence[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.py") for number in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            file.write_bytes(text.encode())
        done = run_ruff("format", *map(str, files)) if files else None
        # ruff leaves a file that it cannot parse as it is, which is near enough for a size.
        if done and done.returncode and b"Failed to parse" not in done.stderr:
            cause = f"ruff could not format the sources: {done.stderr.decode().strip()}"
            raise CannotRun(cause, "Check that the temporary folder has room.")
        return [file.read_bytes().decode() for file in files]


def add_sizes(facts: Facts, text: str) -> None:
    """Measure a module's formatted source. A function is measured where it stands."""
    tree = source.parse(text)
    counted = [bool(line.strip()) for line in source.lines_of(text)]
    scores = code_complexity(text, with_plans=False).functions
    cognitive = {score.line_end: score.complexity for score in scores}
    excess = 0
    for qualname, function in source.functions(tree).items():
        known = facts["functions"][qualname]
        inner = (n for n in _definitions(function.node) if isinstance(n, source.FunctionNode))
        branches = (known["cyclomatic"], *map(metrics.cyclomatic, inner))
        known["size"] = {
            "sloc": sum(counted[function.first_line - 1 : function.last_line]),
            "cognitive": cognitive.get(function.last_line, 0),
            "excess": sum(max(0, count - metrics.COMPLEXITY_ALLOWED) for count in branches),
        }
        excess += known["size"]["excess"]
    facts["size"] = {"sloc": sum(counted), "cognitive": sum(cognitive.values()), "excess": excess}


def _definitions(parent: ast.AST) -> Iterator[source.FunctionNode | ast.ClassDef]:
    for field in ("body", "handlers", "cases", "orelse", "finalbody"):
        for node in getattr(parent, field, ()):
            if isinstance(node, source.FunctionNode | ast.ClassDef):
                yield node
            yield from _definitions(node)
