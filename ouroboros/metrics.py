"""What "simpler" means: the one ordering, and the sizes that it is built from."""

import ast
import functools

from complexipy import code_complexity
from radon.visitors import ComplexityVisitor

from ouroboros.records import Size
from ouroboros.syntax import source

COMPLEXITY_ALLOWED = 10  # McCabe's limit: only branches beyond it count as size


def cost(size: Size) -> int:
    """Lower is simpler. A gain is the cost of `before - after`."""
    return size.sloc + size.cognitive + size.excess


def ordering(gain: Size, diff: str) -> tuple[int, int]:
    """The key that sorts rewrites, best first: the larger gain, then the smaller diff."""
    return -cost(gain), sum(line.startswith(("+", "-")) for line in diff.splitlines())


@functools.lru_cache(maxsize=1024)
def measure(code: bytes | str) -> Size:
    """The size of a module in one fixed layout, without comments and docstrings.

    So joining lines or deleting comments earns nothing. Raises `source.Unreadable`.
    """
    module = source.parse(code)
    try:
        text = source.formatted(ast.unparse(_without_docstrings(module)))
        excess = sum(
            max(0, cyclomatic(node) - COMPLEXITY_ALLOWED)
            for node in ast.walk(module)
            if isinstance(node, source.FunctionNode)
        )
    except RecursionError as error:
        raise source.Unreadable("is nested too deeply") from error
    return Size(
        # In this layout radon's SLOC is the lines that are not blank, and counting is far quicker.
        sloc=sum(1 for line in source.lines_of(text) if line.strip()),
        cognitive=sum(function.complexity for function in code_complexity(text).functions),
        excess=excess,
    )


def cyclomatic(function: source.FunctionNode) -> int:
    return int(ComplexityVisitor.from_ast(function).functions[0].complexity)


def _without_docstrings(module: ast.Module) -> ast.Module:
    for node in ast.walk(module):
        documentable = ast.Module | ast.ClassDef | source.FunctionNode
        if isinstance(node, documentable) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    return module
