"""The source of one version, parsed as it is needed."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property

from ouroboros.syntax import source
from ouroboros.syntax.names import ANYTHING, Lookup, is_special, lookups, mentions
from ouroboros.syntax.outline import PLAIN_DECORATORS, Outline, outline_of
from ouroboros.target.layout import Layout, is_under
from probe.messages import Place

TEMPLATES = (".html", ".jinja", ".jinja2", ".j2", ".mako")
DEFINED = re.compile(rb"(?:def|class)(?=[\s\\]+(\w+))")


@dataclass(frozen=True, eq=False)
class Definition:
    """A function or method in one version."""

    path: str
    module: str
    function: source.Function
    private: bool = False
    """Whether only the target's own code can call it."""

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

    @cached_property
    def decorators(self) -> list[str]:
        return [ast.unparse(decorator) for decorator in self.node.decorator_list]

    @cached_property
    def mentions(self) -> frozenset[str]:
        return mentions(self.node)

    @cached_property
    def lookups(self) -> list[Lookup]:
        return [*lookups(self.node)]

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
    def __init__(
        self,
        files: Mapping[str, bytes],
        layout: Layout,
        public: Collection[str] | None = None,
        others: Callable[[], Mapping[str, bytes]] = dict,
    ) -> None:
        """`public` is the setting. `others` reads the scripts, templates and settings beside it."""
        self.files, self.layout, self.public, self.others = files, layout, public, cache(others)
        self._unreadable: dict[str, str] = {}
        self._modules: dict[str, ast.Module] = {}
        self._definitions: dict[str, dict[str, Definition]] = {}
        self._paths_with: dict[str, list[str]] = {}
        self._outlines: dict[str, Outline] = {}

    def outline(self, path: str) -> Outline:
        if path not in self._outlines:
            package = self.layout.module_name(path).split(".")
            package = package if path.endswith("__init__.py") else package[:-1]
            self._outlines[path] = outline_of(self.module(path), package)
        return self._outlines[path]

    @cached_property
    def paths(self) -> dict[str, str]:
        """By module name."""
        return {self.layout.module_name(path): path for path in self.files}

    def is_ours(self, origin: str) -> bool:
        """Whether a dotted name leads into the target."""
        return origin.partition(".")[0] in self.packages

    @cached_property
    def packages(self) -> set[str]:
        return {name.partition(".")[0] for name in self.paths}

    def is_private(self, path: str, qualname: str) -> bool:
        parts = qualname.partition("#")[0].split(".")
        if any(map(source.is_private, parts)):
            return True
        if self.public is None or self._is_public_file(path):
            return False
        return not self._is_reached(path, parts)

    def _is_public_file(self, path: str) -> bool:
        return any(fnmatchcase(path, glob) or is_under(path, glob) for glob in self.public or ())

    def _is_reached(self, path: str, parts: list[str]) -> bool:
        """Whether a decorator, a string, an entry point or a public package hands a name out."""
        function = source.functions(self.module(path)).get(".".join(parts))
        decorators = {*map(ast.unparse, function.node.decorator_list)} if function else set()
        if decorators - PLAIN_DECORATORS or is_special(parts[-1]):
            return True
        if parts[0] in self.outline(path).classes and self.outline(path).is_read_by_library(
            parts[0]
        ):
            return True
        packages = (p for p in self.paths_with(parts[0]) if p.endswith("__init__.py"))
        exported = any(
            self._is_public_file(p) and parts[0] in self.outline(p).origins for p in packages
        )
        return exported or bool(self.named_in(path, parts[-1]))

    def named_in(self, path: str, name: str) -> str | None:
        """A file that spells out a name of `path`, where no import or call shows it."""
        for other in self.paths_with(name):
            if name in self.outline(other).strings:
                return other
        module = self.layout.module_name(path).rpartition(".")[2].encode()
        word = re.compile(rb"\b%b\b" % re.escape(name.encode()))
        for other, text in self.others().items():
            if word.search(text) and (module in text or other.endswith(TEMPLATES)):
                return other
        return None

    def module(self, path: str) -> ast.Module:
        """Empty if the file is missing, or is `unreadable`."""
        if path not in self._modules:
            try:
                self._modules[path] = source.parse(self.files.get(path, b""))
            except source.Unreadable as error:
                self._modules[path], self._unreadable[path] = ast.Module([], []), str(error)
        return self._modules[path]

    def unreadable(self, path: str) -> str | None:
        """Why a file cannot be read as Python, if so."""
        self.module(path)
        return self._unreadable.get(path)

    def definitions(self, path: str) -> dict[str, Definition]:
        if path not in self._definitions:
            name = self.layout.module_name(path)
            found = source.functions(self.module(path))
            self._definitions[path] = {
                key: Definition(path, name, each, self.is_private(path, key))
                for key, each in found.items()
            }
        return self._definitions[path]

    def at(self, place: Place) -> Definition | None:
        return next(
            (d for d in self.definitions(place[0]).values() if d.place == tuple(place)), None
        )

    def paths_with(self, word: str) -> Iterator[str]:
        """Kept, as a search asks for the same class with each input that it varies."""
        if word not in self._paths_with:
            needle = word.encode() if word.isascii() else b""
            self._paths_with[word] = [path for path, text in self.files.items() if needle in text]
        return iter(self._paths_with[word])

    def paths_defining(self, name: str) -> Collection[str]:
        """The files that may have a function or a class of that name."""
        return self._defined.get(name.encode(), ()) if name.isascii() else self.files

    @cached_property
    def _defined(self) -> Mapping[bytes, set[str]]:
        found = defaultdict(set)
        for path, text in self.files.items():
            for name in DEFINED.findall(text):
                found[name].add(path)
        return found

    def users(self, path: str, name: str) -> Iterator[Definition]:
        """The functions that may mean the `name` which `path` defines. It errs towards more."""
        for other in self.paths_with(name):
            aliases = {name} if other == path else _imported_as(self.module(other), name)
            for definition in self.definitions(other).values():
                if definition.mentions & {f".{name}", *aliases}:
                    yield definition

    def computing(self, path: str, name: str) -> Iterator[Definition]:
        """The functions that may arrive at it by the likes of `getattr(self, f"do_{verb}")`."""
        is_global = name in {*self.definitions(path), *self.outline(path).bindings}
        for other in {path: None, **dict.fromkeys(self.paths_with("getattr("))}:
            for definition in self.definitions(other).values():
                if any(
                    _may_read(each, name, other == path, is_global) for each in definition.lookups
                ):
                    yield definition

    def class_named(self, name: str) -> tuple[str, ast.ClassDef] | None:
        for path in sorted(self.paths_defining(name)):
            for node in self.module(path).body:
                if isinstance(node, ast.ClassDef) and node.name == name:
                    return path, node
        return None


def _imported_as(module: ast.Module, name: str) -> set[str]:
    imports = (node for node in ast.walk(module) if isinstance(node, ast.ImportFrom))
    aliases = (alias for node in imports for alias in node.names)
    return {alias.asname or name for alias in aliases if alias.name in (name, "*")}


def _may_read(lookup: Lookup, name: str, is_near: bool, is_global: bool) -> bool:
    """A name of which no part is known is looked for only in the file that defines it."""
    if lookup.tool != "getattr":
        return is_near and lookup.tool in ("globals", "eval", "getmembers")
    if lookup.pattern != ANYTHING:
        return lookup.may_reach(name)
    holder = ast.unparse(lookup.holder) if lookup.holder else ""
    on_self = holder in ("self", "cls", "type(self)")
    return is_near and ("module" in holder or (on_self and not is_global))
