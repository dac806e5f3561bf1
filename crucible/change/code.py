"""The source of one version, parsed as it is needed."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from ouroboros import source
from ouroboros.target.layout import Layout

Place = tuple[str, str, int]
"""How the probe knows a function: its path, its name and its first line."""


@dataclass(frozen=True, eq=False)
class Definition:
    """A function or method in one version."""

    path: str
    module: str
    function: source.Function

    @property
    def node(self) -> source.FunctionNode:
        return self.function.node

    @property
    def key(self) -> tuple[str, str]:
        return self.path, self.function.qualname

    @property
    def name(self) -> str:
        return f"{self.module}.{self.function.qualname}"

    @property
    def place(self) -> Place:
        return self.path, self.node.name, self.function.first_line

    @property
    def private(self) -> bool:
        return any(map(source.is_private, (*self.function.classes, self.node.name)))

    @cached_property
    def decorators(self) -> list[str]:
        return [ast.unparse(decorator) for decorator in self.node.decorator_list]

    @cached_property
    def mentions(self) -> frozenset[str]:
        return mentions(self.node)

    @property
    def uses_sets(self) -> bool:
        displays = any(isinstance(node, ast.Set | ast.SetComp) for node in ast.walk(self.node))
        return displays or bool(self.mentions & {"set", "frozenset"})

    @cached_property
    def may_hand_out_closure(self) -> bool:
        """Whether a function that it defines is ever used other than by calling it."""
        inner = list(ast.walk(self.node))[1:]
        names = {node.name for node in inner if isinstance(node, source.FunctionNode)}
        called = {node.func for node in inner if isinstance(node, ast.Call)}
        keys = {node.value for node in inner if isinstance(node, ast.keyword) and node.arg == "key"}
        used_here = called | keys
        passed = (node for node in inner if node not in used_here)
        return any(isinstance(n, ast.Lambda) or getattr(n, "id", None) in names for n in passed)


class Code:
    def __init__(self, files: Mapping[str, bytes], layout: Layout) -> None:
        self.files = files
        self.layout = layout
        self._modules: dict[str, ast.Module] = {}
        self._definitions: dict[str, dict[str, Definition]] = {}
        self._paths_with: dict[str, list[str]] = {}

    def module(self, path: str) -> ast.Module:
        """Empty if the file is missing or cannot be read."""
        if path not in self._modules:
            try:
                self._modules[path] = source.parse(self.files.get(path, b""))
            except source.Unreadable:
                self._modules[path] = ast.Module([], [])
        return self._modules[path]

    def definitions(self, path: str) -> dict[str, Definition]:
        if path not in self._definitions:
            name = self.layout.module_name(path)
            found = source.functions(self.module(path))
            self._definitions[path] = {key: Definition(path, name, f) for key, f in found.items()}
        return self._definitions[path]

    def at(self, place: Place) -> Definition | None:
        return next((d for d in self.definitions(place[0]).values() if d.place == place), None)

    def paths_with(self, word: str) -> Iterator[str]:
        """Kept, as a search asks for the same class with each input that it varies."""
        if word not in self._paths_with:
            needle = word.encode() if word.isascii() else b""
            self._paths_with[word] = [path for path, text in self.files.items() if needle in text]
        return iter(self._paths_with[word])

    def users(self, path: str, name: str) -> Iterator[Definition]:
        """The functions that may mean the `name` which `path` defines. It errs towards more."""
        for other in self.paths_with(name):
            aliases = {name} if other == path else _imported_as(self.module(other), name)
            for definition in self.definitions(other).values():
                if definition.mentions & {f".{name}", *aliases}:
                    yield definition

    def class_named(self, name: str) -> tuple[str, ast.ClassDef] | None:
        for path in self.paths_with(f"class {name}"):
            for node in self.module(path).body:
                if isinstance(node, ast.ClassDef) and node.name == name:
                    return path, node
        return None


def mentions(node: ast.AST) -> frozenset[str]:
    """Names as they are, and attributes with a dot in front. A string may name an attribute."""
    found = set()
    for inner in ast.walk(node):
        match inner:
            case ast.Name(id=name) | ast.alias(name=name):
                found.add(name)
            case ast.Attribute(attr=name):
                found.add(f".{name}")
            case ast.Call(func=ast.Name("getattr" | "hasattr"), args=[_, ast.Constant(name), *_]):
                found.add(f".{name!s}")
    return frozenset(found)


def _imported_as(module: ast.Module, name: str) -> set[str]:
    imports = (node for node in ast.walk(module) if isinstance(node, ast.ImportFrom))
    aliases = (alias for node in imports for alias in node.names)
    return {alias.asname or name for alias in aliases if alias.name in (name, "*")}
