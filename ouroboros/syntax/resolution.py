"""What a name means across a project, and in which order a class finds its members.

Each module is first reduced to a `Namespace`: plain data that needs no other file, and so can be
cached. The `Resolver` follows a dotted name through these, one part at a time, as the interpreter
would: through imports, re-exports, stars and a class's bases. Nothing is run, so a name that is
bound in several ways has several meanings, and one that only running code binds has none.
"""

import ast
import builtins
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypedDict, TypeVar

from ouroboros.syntax.names import IMPORTS, bindings_in, bound_by, source_module, spelling
from ouroboros.syntax.trees import (
    DEFINITIONS,
    all_statements,
    classes_of,
    header_only,
    own_statements,
)

T = TypeVar("T")


class Symbol(NamedTuple):
    """Where something is defined."""

    path: str
    """Empty outside the project."""
    qualname: str
    """Empty for the module itself. Outside the project it is all of the dotted name."""

    @property
    def name(self) -> str:
        return self.qualname.rpartition(".")[2]

    @property
    def owner(self) -> "Symbol":
        """The class or the module that holds it."""
        return Symbol(self.path, self.qualname.rpartition(".")[0])

    def member(self, name: str) -> "Symbol":
        return Symbol(self.path, f"{self.qualname}.{name}" if self.qualname else name)


UNKNOWN_BASE = Symbol("", "?")
OBJECT = Symbol("", "builtins.object")


class Namespace(TypedDict):
    """The names of a module and of its classes, by qualname."""

    defined: list[str]
    """Its functions, classes and variables."""
    imports: dict[str, list[tuple[str, str]]]
    """Each way in which a name is imported: the module, and the name taken from it if any."""
    aliases: dict[str, list[str]]
    """The dotted names that a variable is set to, as in `Base = models.Model`."""
    bases: dict[str, list[str]]
    """Of each class, as they are spelt. Empty for one that is computed."""
    stars: dict[str, list[str]]
    """The modules that it imports `*` from, each with the names that are bound only before."""
    exported: list[str] | None
    """`__all__`, if it is written out in full."""


def namespace_of(module: ast.Module, package: Sequence[str]) -> Namespace:
    """`package` is where its relative imports start."""
    found = Namespace(
        defined=[], imports={}, aliases={}, bases={}, stars={}, exported=_exported(module)
    )
    classes = dict(classes_of(module))
    for prefix, scope in (("", module), *((f"{q}.", node) for q, node in classes_of(module))):
        for node in own_statements(scope):
            names = _add(found, node, prefix, package)
            for earlier in found["stars"].values():
                earlier[:] = (name for name in earlier if name not in names)
    for qualname, node in classes.items():
        generic = (base.value if isinstance(base, ast.Subscript) else base for base in node.bases)
        found["bases"][qualname] = [*map(spelling, generic)]
    declarations = (node for node in all_statements(module) if isinstance(node, ast.Global))
    declared = (name for node in declarations for name in node.names)
    found["defined"] = [*dict.fromkeys((*found["defined"], *declared))]
    return found


def _add(found: Namespace, node: ast.stmt, prefix: str, package: Sequence[str]) -> list[str]:
    """Gives the names that the statement binds."""
    if isinstance(node, IMPORTS):
        taken = [(prefix + name, origin) for name, origin in imports_of(node, package)]
        for name, origin in taken:
            if name == "*":
                found["stars"][origin[0]] = [*found["defined"], *found["imports"]]
            else:
                found["imports"].setdefault(name, []).append(origin)
        return [name for name, _ in taken]
    if isinstance(node, ast.Delete):
        return []
    bound = [node.name] if isinstance(node, DEFINITIONS) else bindings_in(header_only(node))
    names = [prefix + name for name in bound]
    found["defined"] += names
    match node:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if value:
            if other := spelling(value):
                found["aliases"].setdefault(prefix + name, []).append(other)
    return names


def imports_of(
    node: ast.Import | ast.ImportFrom, package: Sequence[str]
) -> Iterator[tuple[str, tuple[str, str]]]:
    """Each name that it binds, with the module and the name that it takes from there."""
    for alias in node.names:
        name = bound_by(alias) or ""
        if isinstance(node, ast.ImportFrom):
            yield name, (source_module(node, package), alias.name)
        else:
            yield name, (alias.name if alias.asname else name, "")


def _exported(module: ast.Module) -> list[str] | None:
    found: list[str] | None = None
    for node in own_statements(module):
        match node:
            case (
                ast.Assign([ast.Name("__all__")], value)
                | ast.AugAssign(ast.Name("__all__"), value=value)
                | ast.AnnAssign(ast.Name("__all__"), value=value)
                | ast.Expr(ast.Call(ast.Attribute(ast.Name("__all__"), "extend"), [value]))
            ):
                if not isinstance(value, ast.List | ast.Tuple):
                    return None
                listed = [str(each.value) for each in value.elts if isinstance(each, ast.Constant)]
                if len(listed) < len(value.elts):
                    return None
                found = [*(found or ()), *listed]
            case ast.Expr(ast.Call(ast.Attribute(ast.Name("__all__")))):
                return None
    return found


class Resolver:
    def __init__(self, paths: Mapping[str, str], namespace: Callable[[str], Namespace]) -> None:
        """`paths` is by module name, and `namespace` takes one of them."""
        self.paths, self.namespace = paths, namespace
        self._names = {path: name for name, path in paths.items()}
        self._following: set[tuple[str, Symbol]] = set()
        self._orders: dict[Symbol, list[Symbol]] = {}

    @cached_property
    def importable(self) -> set[str]:
        """Its modules, and the packages that are known only by the modules inside them."""
        return {name.rsplit(".", up)[0] for name in self.paths for up in range(name.count(".") + 1)}

    def forget(self) -> None:
        """So that the next answers ask for every namespace that they depend on."""
        self._orders.clear()

    def module_named(self, name: str) -> Symbol:
        return Symbol(self.paths[name], "") if name in self.paths else Symbol("", name)

    def meanings(self, path: str, dotted: str) -> list[Symbol]:
        """What a name such as `config.LIMIT` may be at the top of a file, the likeliest first."""
        first, *rest = dotted.split(".")
        found = self._bound(Symbol(path, ""), first)
        if not found and hasattr(builtins, first):
            found = [Symbol("", f"builtins.{first}")]
        return self.follow(found, rest)

    def follow(self, owners: Sequence[Symbol], attributes: Sequence[str]) -> list[Symbol]:
        for name in attributes:
            owners = [each for owner in owners for each in self.attribute(owner, name)]
        return [*dict.fromkeys(owners)]

    def imported(self, module: str, name: str) -> list[Symbol]:
        return self.follow([self.module_named(module)], [name] if name else [])

    def attribute(self, owner: Symbol, name: str) -> list[Symbol]:
        if not owner.path:  # also a package that has no file, and holds modules of ours
            return [self.module_named(f"{owner.qualname}.{name}")]
        if not owner.qualname:
            inner = f"{self._names.get(owner.path)}.{name}"
            submodule = [self.module_named(inner)] if inner in self.importable else []
            return self._bound(owner, name) or submodule
        for ancestor in self.mro(owner):
            if ancestor.path and (found := self._bound(ancestor, name)):
                return found
        return [owner.member(name)]

    def values(self, symbol: Symbol) -> list[Symbol]:
        """Itself, or what it stands for if it is only another name, as after `open_ = open`."""
        others = self.namespace(symbol.path)["aliases"].get(symbol.qualname) if symbol.path else []
        if not others or self.is_class(symbol):
            return [symbol]
        meant = (each for other in others for each in self._beside(symbol, other))
        found = self._unless_circular("value", symbol, (v for m in meant for v in self.values(m)))
        return found or [symbol]

    def is_class(self, symbol: Symbol) -> bool:
        """Whether it is a class that the project defines."""
        return bool(symbol.path) and symbol.qualname in self.namespace(symbol.path)["bases"]

    def is_error(self, kind: Symbol) -> bool:
        ancestors = (each for each in self.mro(kind) if not each.path)
        return any(each.name.endswith(("Error", "Exception", "Warning")) for each in ancestors)

    def bases(self, kind: Symbol) -> list[Symbol]:
        """One for each that its `class` statement names."""

        def base(spelt: str) -> Symbol:
            meant = (v for each in self._beside(kind, spelt) for v in self.values(each))
            return next((each for each in meant if each != kind), UNKNOWN_BASE)

        spellings = self.namespace(kind.path)["bases"][kind.qualname]
        return self._unless_circular("bases", kind, (base(each) for each in spellings))

    def mro(self, kind: Symbol) -> list[Symbol]:
        """A class and its ancestors but `object`, in the order in which members are looked up.

        A base that is no class of the project stands for its own ancestors too.
        """
        if kind not in self._orders:
            self._orders[kind] = [kind]  # what a class that inherits from itself finds
            bases = [b for b in self.bases(kind) if b != OBJECT] if self.is_class(kind) else []
            orders = [[each for each in self.mro(base) if each != kind] for base in bases]
            self._orders[kind] = [kind, *_merged([*orders, bases])]
        return self._orders[kind]

    def offered(self, path: str) -> set[str]:
        """What `import *` takes from a file, as far as the project shows."""
        namespace = self.namespace(path)
        if namespace["exported"] is not None:
            return {*namespace["exported"]}
        own = (*namespace["defined"], *namespace["imports"])
        stars = (self.paths[star] for star in namespace["stars"] if star in self.paths)
        more = (name for star in stars for name in self.offered(star))
        names = (*own, *self._unless_circular("offer", Symbol(path, ""), more))
        return {name for name in names if "." not in name and not name.startswith("_")}

    def _beside(self, symbol: Symbol, dotted: str) -> list[Symbol]:
        """What a name means in the module or class that holds the symbol."""
        first, *rest = dotted.split(".")
        members = [each for each in self._bound(symbol.owner, first) if each != symbol]
        if symbol.owner.qualname and members:
            return self.follow(members, rest)
        return self.meanings(symbol.path, dotted) if first else []

    def _bound(self, holder: Symbol, name: str) -> list[Symbol]:
        """What a module or a class itself binds the name to."""
        symbol, namespace = holder.member(name), self.namespace(holder.path)
        origins = namespace["imports"].get(symbol.qualname, ())
        own = [symbol] if symbol.qualname in namespace["defined"] else []

        def starred() -> Iterator[Symbol]:
            for star, earlier in reversed(namespace["stars"].items()):
                may_replace = name in earlier or not (own or origins)
                if may_replace and star in self.paths and name in self.offered(self.paths[star]):
                    yield from self.imported(star, name)

        # `try: from fast import f` usually succeeds, and the last binding stays.
        taken = [*self._unless_circular("star", symbol, starred())] if not holder.qualname else []
        named = (each for origin in origins for each in self.imported(*origin))
        taken += self._unless_circular("import", symbol, named)
        return [*dict.fromkeys((*own, *taken) if self.is_class(symbol) else (*taken, *own))]

    def _unless_circular(self, question: str, symbol: Symbol, answers: Iterable[T]) -> list[T]:
        """Takes the answers, which are lazy, unless the same question is already being asked."""
        if (question, symbol) in self._following:
            return []
        self._following.add((question, symbol))
        try:
            return [*answers]
        finally:
            self._following.remove((question, symbol))


def _merged(orders: list[list[Symbol]]) -> Iterator[Symbol]:
    """Python's C3 order: the first head that stands behind nothing goes next."""
    while orders := [order for order in orders if order]:
        heads = (order[0] for order in orders)
        free = (head for head in heads if not any(head in order[1:] for order in orders))
        first = next(free, orders[0][0])  # `Generic[T]` may stand where Python would drop it
        yield first
        orders = [[each for each in order if each != first] for order in orders]
