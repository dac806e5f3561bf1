"""Reading Python source: its encoding, and the functions that can be units."""

import ast
import contextlib
import io
import threading
import tokenize
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
JUMPS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
MAX_SOURCE_BYTES = 2_000_000  # a larger file is generated data, and slow to parse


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
    if len(source) > MAX_SOURCE_BYTES:
        raise Unreadable(f"is larger than {MAX_SOURCE_BYTES:,} bytes")
    try:
        return ast.parse(source, filename="<target>")
    except SyntaxError as error:
        raise Unreadable(f"does not parse: {error.msg} (line {error.lineno})") from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise Unreadable(f"does not parse: {error}") from error


# Invalid escapes and the like in a target are its own business.
warnings.filterwarnings("ignore", module="<target>")

_parsing = threading.RLock()


@contextlib.contextmanager
def _alone() -> Iterator[None]:
    with _parsing:
        yield


# Python 3.11.7 counts a tree's depth in state that threads share, and raises SystemError when two
# parse at once. Libraries parse too, so the lock goes around `ast.parse` itself.
ast.parse = _alone()(ast.parse)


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
