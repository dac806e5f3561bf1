"""One version of a project as a whole: what its names mean, and who may use or rebind them.

Nothing is imported. A file is parsed when a question first needs it, and most questions begin with
a search of the bytes for a word, so the cost follows the question and not the project's size.
Answers about who *may* do something err towards more. A file that is `unreadable` counts as empty
in them, so whoever relies on an answer being complete asks `unreadable_with` too.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from ouroboros.syntax import source
from ouroboros.syntax.names import IMPORTS, Lookup, last_name, lookups, mentions, spelling
from ouroboros.syntax.outline import Outline, outline_of
from ouroboros.syntax.resolution import Namespace, Resolver, Symbol, imports_of, namespace_of
from ouroboros.syntax.trees import all_statements, classes_of
from ouroboros.syntax.writes import Write, writes_in

__all__ = ["Line", "Parsed", "Program", "Symbol"]

OLDEST_PYTHON = (3, 9)
DEFINED = re.compile(rb"(?:def|class)(?=[\s\\]+(\w+))")
COMPUTED_WRITE = re.compile(rb"setattr|delattr|patch|__dict__|vars\(")

Respell = Callable[[ast.Module, bytes], None]
"""Edits the tree of a file with this content, before anything else reads it."""


class Line(NamedTuple):
    path: str
    number: int

    def __str__(self) -> str:
        return f"{self.path}:{self.number}"


class _File:
    """What one file says by itself."""

    def __init__(self, content: bytes, package: list[str], respell: Respell | None) -> None:
        self.content, self.package, self.respell = content, package, respell
        self.unreadable: str | None = None
        try:
            self.module = source.parse(content)
        except source.Unreadable as error:
            self.module, self.unreadable = ast.Module([], []), str(error)
        if respell:
            respell(self.module, content)

    @cached_property
    def outline(self) -> Outline:
        return outline_of(self.module, self.package)

    @cached_property
    def namespace(self) -> Namespace:
        return namespace_of(self.module, self.package)

    @cached_property
    def functions(self) -> dict[str, source.Function]:
        return source.functions(self.module)

    @cached_property
    def classes(self) -> dict[str, ast.ClassDef]:
        return dict(classes_of(self.module))

    @cached_property
    def writes(self) -> list[Write]:
        return writes_in(self.module)

    @cached_property
    def imports(self) -> dict[str, list[tuple[str, str]]]:
        """Also those inside functions."""
        found = defaultdict(list)
        for node in (each for each in all_statements(self.module) if isinstance(each, IMPORTS)):
            for name, origin in imports_of(node, self.package):
                found[name].append(origin)
        return dict(found)

    @cached_property
    def assigned(self) -> dict[str, list[ast.expr]]:
        """What each variable is set to, in any scope."""
        found = defaultdict(list)
        for node in all_statements(self.module):
            match node:
                case ast.Assign([ast.Name(name)], value):
                    found[name].append(value)
                case ast.For(ast.Name(name), ast.Tuple(values) | ast.List(values)):
                    found[name] += values
        return dict(found)


Parsed = dict[str, _File]
"""The file that was last read at each path, which one version can hand on to the next."""


class Program(Resolver):
    def __init__(
        self,
        files: Mapping[str, bytes],
        module_name: Callable[[str], str],
        python: tuple[int, ...] = OLDEST_PYTHON,
        parsed: Parsed | None = None,
        respell: Respell | None = None,
    ) -> None:
        """`files` is by path. `module_name` gives the dotted name under which one is imported."""
        self.files, self.module_name, self.python = files, module_name, python
        self._parsed = {} if parsed is None else parsed
        self._file, self._respell = cache(self._read), respell
        self._paths_with: dict[str, list[str]] = {}
        self._heirs: dict[Symbol, list[Symbol]] = {}
        self._lookups = cache(lambda node: [*lookups(node)])
        paths = {module_name(path): path for path in files}
        super().__init__(paths, lambda path: self._file(path).namespace)

    def _read(self, path: str) -> _File:
        parts = self.module_name(path).split(".") if path else []
        facts = self.files.get(path, b""), parts if is_package(path) else parts[:-1], self._respell
        file = self._parsed.get(path)
        if file is None or (file.content, file.package, file.respell) != facts:
            file = self._parsed[path] = _File(*facts)
        return file

    # Files

    def module(self, path: str) -> ast.Module:
        """Empty if the file is missing, or is `unreadable`."""
        return self._file(path).module

    def unreadable(self, path: str) -> str | None:
        """Why a file cannot be read as Python, if so."""
        return self._file(path).unreadable

    def outline(self, path: str) -> Outline:
        return self._file(path).outline

    def functions(self, path: str) -> dict[str, source.Function]:
        return self._file(path).functions

    def classes(self, path: str) -> dict[str, ast.ClassDef]:
        return self._file(path).classes

    def writes(self, path: str) -> list[Write]:
        return self._file(path).writes

    def mentions(self, function: Symbol) -> frozenset[str]:
        return mentions(self.functions(function.path)[function.qualname].node)

    def lookups(self, function: Symbol) -> list[Lookup]:
        return self._lookups(self.functions(function.path)[function.qualname].node)

    def paths_with(self, word: str) -> Iterator[str]:
        """The files that may hold a text."""
        if word not in self._paths_with:
            needle = word.encode() if word.isascii() else b""
            self._paths_with[word] = [path for path, text in self.files.items() if needle in text]
        return iter(self._paths_with[word])

    def spells(self, path: str, word: str) -> bool:
        """Whether it stands in a file as a whole word, be that in a string or a comment."""
        start = "" if word.startswith("__") else r"\b"  # a mangled name ends in it
        whole = rf"{start}{re.escape(word)}\b".encode() if word.isascii() else b""
        return bool(re.search(whole, self.files[path]))

    def unreadable_with(self, word: str) -> list[str]:
        """The files that spell a name, and of which nothing else is known."""
        return [p for p in self.paths_with(word) if self.spells(p, word) and self.unreadable(p)]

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

    # Names

    @cached_property
    def packages(self) -> set[str]:
        return {name.partition(".")[0] for name in self.paths}

    def is_ours(self, origin: str) -> bool:
        """Whether a dotted name leads into the project."""
        return origin.partition(".")[0] in self.packages

    def dotted_name(self, symbol: Symbol) -> str:
        module = self.module_name(symbol.path) if symbol.path else ""
        return ".".join(filter(None, (module, symbol.qualname)))

    def candidates(self, path: str, name: str | ast.expr) -> list[Symbol]:
        """All that a dotted name may be anywhere in a file, unless a local variable hides it."""
        dotted = name if isinstance(name, str) else spelling(name)
        if not dotted:
            return []
        first, *rest = dotted.split(".")
        origins = self._file(path).imports.get(first, ())
        inner = self.follow([each for origin in origins for each in self.imported(*origin)], rest)
        return [*dict.fromkeys((*self.meanings(path, dotted), *inner))]

    def resolve(self, path: str, name: str | ast.expr) -> Symbol | None:
        """Where in the project a name such as `config.LIMIT` is defined, if it is."""
        return next((each for each in self.candidates(path, name) if each.path), None)

    def holders(self, path: str, node: ast.expr | None) -> list[Symbol]:
        """As `candidates`, and for the likes of `sys.modules[__name__]` or a name for that."""
        assigned = self._file(path).assigned.get(getattr(node, "id", ""), ())
        return [each for value in (node, *assigned) for each in self._holders(path, value)]

    def _holders(self, path: str, node: ast.expr | None) -> list[Symbol]:
        match node:
            case None | ast.Name("__name__"):
                return [Symbol(path, "")]
            case ast.Constant(str(dotted)):
                first, *rest = dotted.split(".")
                return [self.module_named(dotted), *self.follow([self.module_named(first)], rest)]
            case ast.Subscript(table, name) if last_name(table) == "modules":
                return self._holders(path, name)
            case ast.Call(function, [name]) if last_name(function) == "import_module":
                return self._holders(path, name)
        return self.candidates(path, node)

    # Classes

    def members(self, kind: Symbol) -> list[str]:
        """What the body of a class binds."""
        namespace = self.namespace(kind.path)
        names = (name.rpartition(".") for name in (*namespace["defined"], *namespace["imports"]))
        return [name for owner, _, name in names if owner == kind.qualname]

    def attributes(self, kind: Symbol) -> list[Write]:
        """Where the methods of a class set something on `self` or `cls`."""
        node = self.classes(kind.path)[kind.qualname]
        lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
        own = (each for each in self.writes(kind.path) if each.line in lines and each.holder)
        return [each for each in own if getattr(each.holder, "id", "") in ("self", "cls")]

    def lineage(self, kind: Symbol) -> list[Symbol]:
        """A class, and those of its ancestors that the project defines. Empty if it is none."""
        return [each for each in self.mro(kind) if self.is_class(each)]

    def heirs(self, kind: Symbol) -> list[Symbol]:
        """Its subclasses at any depth, but for those that a function defines."""
        if kind not in self._heirs:
            self._heirs[kind] = self._find_heirs(kind) if self.is_class(kind) else []
        return self._heirs[kind]

    def _find_heirs(self, kind: Symbol) -> list[Symbol]:
        found, names = [kind], [kind.name]
        for name in names:
            for path in self.paths_with(name):
                namespace = self.namespace(path)
                for other in (Symbol(path, each) for each in namespace["bases"]):
                    if other not in found and self._may_inherit(other, found):
                        found.append(other)
                # An heir in another file may know it only by an alias from this one.
                aliases = {*namespace["aliases"], *namespace["imports"], *namespace["bases"]}
                meant = (a for a in sorted(aliases) if {*self._values_of(path, a)} & {*found})
                names += (n for n in (a.rpartition(".")[2] for a in meant) if n not in names)
        return found[1:]

    def _values_of(self, path: str, name: str) -> Iterator[Symbol]:
        return (value for each in self.meanings(path, name) for value in self.values(each))

    def _may_inherit(self, other: Symbol, known: Collection[Symbol]) -> bool:
        """Also through a base that has several meanings, or as in `with_metaclass(Meta, Base)`."""
        bases = self.classes(other.path)[other.qualname].bases
        given = (each for base in bases for each in (base, *getattr(base, "args", ())))
        meant = (each for base in given for each in self._values_of(other.path, spelling(base)))
        return any(each in known for each in (*self.mro(other), *meant))

    def family(self, kind: Symbol) -> list[Symbol]:
        """Where an instance may find a member: its lineage, its heirs, and all their bases."""
        lineages = map(self.lineage, (kind, *self.heirs(kind)))
        return [*dict.fromkeys(each for lineage in lineages for each in lineage)]

    # Uses

    def may_use(self, path: str, name: str) -> Iterator[Symbol]:
        """The functions that may mean the global or the member `name` which `path` defines."""
        for other in self.paths_with(name):
            aliases = {name} if other == path else self._imported_as(other, name)
            for function in (Symbol(other, each) for each in self.functions(other)):
                if self.mentions(function) & {f".{name}", *aliases}:
                    yield function

    def _imported_as(self, path: str, name: str) -> set[str]:
        imports = self._file(path).imports
        aliases = {a for a, origins in imports.items() if any(name == n for _, n in origins)}
        return aliases | {name} if "*" in imports else aliases

    def rebinders(self, symbol: Symbol, computed: bool = False) -> Iterator[Line]:
        """Where a name of a module or a class may be bound from outside that body.

        That is by `global`, `module.name = ...`, `setattr`, `globals()`, `exec` or a patch. With
        `computed`, only those that do not spell the name.
        """
        holder = symbol.owner
        # Parsing every file that names the module would cost too much in a large project.
        near = self.paths_with(self.dotted_name(holder).rpartition(".")[2])
        computing = (path for path in near if COMPUTED_WRITE.search(self.files[path]))
        spelling_it = self.paths_with(f".{symbol.name}")
        assigns = re.compile(rf"\.{symbol.name}\b(?![(.\[])".encode())
        assigning = (path for path in spelling_it if assigns.search(self.files[path]))
        for path in filter(None, dict.fromkeys((symbol.path, *assigning, *computing))):
            for write in (each for each in self.writes(path) if each.may_bind(symbol.name)):
                if computed and write.spells(symbol.name):
                    continue
                if holder in self.holders(path, write.holder):
                    yield Line(path, write.line)


def is_package(path: str) -> bool:
    return path.rpartition("/")[2] == "__init__.py"
