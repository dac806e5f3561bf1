"""What a piece of code defines and mentions. Mentions err towards more."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ouroboros.syntax import source

NAMES_IN_A_STRING = re.compile(r"[\w.\[\]|]+(?:(?:, | \| )[\w.\[\]]+)*")
"""A name for `getattr`, `__all__` or `__slots__`, or a quoted type hint."""


@dataclass(frozen=True)
class NameUses:
    defined: Mapping[str, str] = field(default_factory=dict)
    """Each name, with what its users rely on: for a function, how it is called."""
    words: frozenset[str] = frozenset()
    """Names as they are, and attributes with a dot in front."""
    written: frozenset[str] = frozenset()
    """The attributes that it assigns."""
    read: frozenset[str] = frozenset()

    @classmethod
    def of(cls, nodes: Iterable[ast.AST]) -> "NameUses":
        nodes = list(nodes)
        inner = [each for node in nodes for each in ast.walk(node)]
        attributes = [node for node in inner if isinstance(node, ast.Attribute)]
        updated = {node.target for node in inner if isinstance(node, ast.AugAssign)}
        stores = {node for node in attributes if not isinstance(node.ctx, ast.Load)}
        return cls(
            defined={name: shape for node in nodes for name, shape in _defined(node)},
            words=frozenset(word for node in inner for word in _words(node)),
            written=frozenset(f".{node.attr}" for node in stores),
            read=frozenset(f".{n.attr}" for n in attributes if n not in stores or n in updated),
        )


def imported_words(module: ast.Module) -> set[str]:
    """The names of the modules that it may import, without their packages."""
    imports = (node for node in ast.walk(module) if isinstance(node, ast.Import | ast.ImportFrom))
    return {word for node in imports for word in re.findall(r"\w+", ast.unparse(node))}


def _defined(node: ast.AST) -> Iterator[tuple[str, str]]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            yield node.name, _interface(node)
        case ast.ClassDef():
            declared = (*node.bases, *node.keywords, *node.decorator_list)
            yield node.name, " ".join(["class", *map(ast.unparse, declared)])
        case ast.Import() | ast.ImportFrom():
            origin = getattr(node, "level", 0), getattr(node, "module", None)
            for alias in node.names:
                name = alias.asname or alias.name.partition(".")[0]
                yield name, repr((origin, alias.name))
        case ast.Assign() | ast.AnnAssign() | ast.AugAssign():
            stored = (n for n in ast.walk(node) if isinstance(getattr(n, "ctx", 0), ast.Store))
            yield from ((n.id, ast.dump(node)) for n in stored if isinstance(n, ast.Name))
        case ast.stmt() | ast.ExceptHandler():
            for child in ast.iter_child_nodes(node):
                yield from _defined(child)


def _interface(node: source.FunctionNode) -> str:
    names = [arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)]
    given = (*node.args.defaults, *node.args.kw_defaults, *node.decorator_list)
    return repr((type(node).__name__, names, [ast.unparse(each) for each in given if each]))


def _words(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(name):
            yield name
        case ast.Attribute(_, name):
            yield f".{name}"
        case ast.ImportFrom(_, aliases):
            yield from (f".{alias.name}" for alias in aliases)
        case ast.Constant(str(text)) if NAMES_IN_A_STRING.fullmatch(text):
            yield from (f"{dot}{word}" for word in re.findall(r"\w+", text) for dot in ("", "."))
