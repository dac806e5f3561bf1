"""Reading Python source: its encoding, and the functions that can be units."""

import ast
import functools
import io
import threading
import tokenize
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ouroboros.syntax.ruff import run_ruff

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
JUMPS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
MAX_SOURCE_BYTES = 2_000_000  # a larger file is generated data, and slow to parse
# Whatever walks a tree, `ast.unparse` and LibCST too, takes several frames for each level of it.
MAX_DEPTH = 150
TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"
UNPARSED = "does not parse"


class Unreadable(Exception):
    """A source file cannot be read as Python. The message says why."""


@dataclass(frozen=True)
class Function:
    """A function or method. Closures belong to the function that holds them."""

    qualname: str
    """A repeated name (a setter, an overload) ends in `#2`, `#3` and so on."""
    node: FunctionNode
    classes: tuple[str, ...]

    @property
    def first_line(self) -> int:
        """Decorators included, as in `co_firstlineno`."""
        return min(node.lineno for node in (self.node, *self.node.decorator_list))

    @property
    def last_line(self) -> int:
        return self.node.end_lineno or self.node.lineno


def encoding_of(source: bytes) -> str:
    return tokenize.detect_encoding(io.BytesIO(source).readline)[0]


def decode(source: bytes) -> str:
    """The text with its line endings as they are, and without a BOM."""
    try:
        return source.decode(encoding_of(source))
    except (SyntaxError, UnicodeDecodeError) as error:
        raise Unreadable(f"cannot be decoded: {error}") from error


def lines_of(text: str) -> list[str]:
    """Split as the parser does: `str.splitlines` also splits at form feeds."""
    return io.StringIO(text, newline="").readlines()


def parse(source: bytes | str) -> ast.Module:
    """The target's code, as a tree that is safe to walk by recursion. Raises `Unreadable`."""
    if len(source) > MAX_SOURCE_BYTES:
        raise Unreadable(f"is larger than {MAX_SOURCE_BYTES:,} bytes")
    try:
        module: ast.Module = tree_of(source)
    except SyntaxError as error:
        if "too many nested" in error.msg:
            raise Unreadable(TOO_DEEP) from error
        raise Unreadable(f"{UNPARSED}: {error.msg} (line {error.lineno})") from error
    except (RecursionError, MemoryError) as error:
        raise Unreadable(TOO_DEEP) from error
    except ValueError as error:
        raise Unreadable(f"{UNPARSED}: {error}") from error
    if _is_too_deep(module):
        raise Unreadable(TOO_DEEP)
    return module


@functools.lru_cache(maxsize=48)
def shared_tree(source: bytes | str) -> ast.Module:
    """As `parse`, for those who only read. The same text gives the very same tree."""
    return parse(source)


def _is_too_deep(module: ast.Module) -> bool:
    level: list[ast.AST] = [module]
    for levels_left in range(MAX_DEPTH, -1, -1):
        # Each level takes a character at least, which rules out nearly every statement at once.
        long = (node for node in level if _width(node) >= levels_left)
        level = [child for node in long for child in ast.iter_child_nodes(node) if child._fields]
        if not level:
            return False
    return True


def _width(node: Any) -> int:
    is_on_one_line = hasattr(node, "lineno") and node.lineno == node.end_lineno
    return int(node.end_col_offset - node.col_offset) if is_on_one_line else MAX_DEPTH


# Invalid escapes and the like in a target are its own business.
warnings.filterwarnings("ignore", module="<target>")
_parsing = threading.RLock()


def tree_of(source: bytes | str, mode: str = "exec", python: tuple[int, int] | None = None) -> Any:
    """`ast.parse`, for a program with threads. Raises `SyntaxError`.

    Before 3.11.8, Python counts a tree's depth in state that threads share, and raises SystemError
    if another thread parsed meanwhile. The lock keeps ours apart. A library's does not take it.
    """
    with _parsing:
        try:
            return ast.parse(source, "<target>", mode, feature_version=python)
        except SystemError:
            return ast.parse(source, "<target>", mode, feature_version=python)


def functions(module: ast.Module) -> dict[str, Function]:
    """Every function and method by its qualname, in the order of the file."""
    seen = Counter[str]()
    found = {}
    for node, classes in _definitions(module, ()):
        name = ".".join((*classes, node.name))
        seen[name] += 1
        qualname = name if seen[name] == 1 else f"{name}#{seen[name]}"
        found[qualname] = Function(qualname, node, classes)
    return found


def _definitions(
    parent: ast.AST, classes: tuple[str, ...]
) -> Iterator[tuple[FunctionNode, tuple[str, ...]]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, FunctionNode):
            yield node, classes
        elif isinstance(node, ast.ClassDef):
            yield from _definitions(node, (*classes, node.name))
        elif isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case):
            yield from _definitions(node, classes)


def ends_in_jump(block: Sequence[ast.stmt]) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return ends_in_jump(last.body) and ends_in_jump(last.orelse)
    return isinstance(last, JUMPS)


def stored_names(*trees: ast.AST) -> list[str]:
    """Every name that is assigned to anywhere in them."""
    nodes = (node for tree in trees for node in ast.walk(tree))
    return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


def is_private(name: str) -> bool:
    return name.startswith("_") and not (name.startswith("__") and name.endswith("__"))


def formatted(text: str, *options: str) -> str:
    done = run_ruff("format", *options, "-", code=text.encode())
    if done.returncode:
        raise Unreadable(f"cannot be formatted: {done.stderr.decode().strip()}")
    return done.stdout.decode()
