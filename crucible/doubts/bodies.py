"""What a piece of code reads, writes and calls outside its own variables.

A value that outlives a call is kept in a `Place`: a variable of a module, an attribute of `self`
or of an argument, or somewhere outside the project, such as the environment. Reading `config.a.b`
reads what `config`, `config.a` and `config.a.b` are bound to, and then the contents of the last.
Each of these can change by itself, so each is a place.
"""

import ast
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cache, cached_property

from crucible.change.code import Code, Definition
from ouroboros.syntax.effects.catalogue import (
    CHANGES_FIRST_ARGUMENT,
    CHANGES_RECEIVER,
    PATH_METHODS,
    Kind,
    effect_of,
)
from ouroboros.syntax.names import IMPORTS, bound_anywhere, last_name, parameters, spelling
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.source import FunctionNode
from ouroboros.syntax.trees import running

MOST_CALLEES = 150  # followed from one function, nearest first
CACHES = {"cache", "lru_cache", "cached_property", "cached", "cachedmethod", "memoize", "memoized"}
CHANGERS = {*CHANGES_RECEIVER, "set", "put", "write", "truncate", "subtract", "rotate"}
FILES = "the files"
OUTSIDE = {
    Kind.ENVIRONMENT: "the environment",
    Kind.CLOCK: "the clock",
    Kind.RANDOMNESS: "randomness",
    Kind.FILES: FILES,
    Kind.NETWORK: "the network",
    Kind.PROCESSES: "another process",
}
REBOUND_OUTSIDE = ("sys.stdin", "sys.stdout", "sys.stderr", "sys.argv", "django.conf.settings.")
CURRENT = (
    *("decimal.getcontext", "gettext.gettext", "gettext.ngettext", "locale.localeconv"),
    *("shutil.get_terminal_size", "tempfile.gettempdir", "time.localtime", "time.gmtime"),
    *("django.utils.timezone.", "django.utils.translation.get", "flask.current_app."),
)
"""These answer with what is in force at the moment."""
LOG_LEVELS = ("isEnabledFor", "getEffectiveLevel")


class Root(Enum):
    MODULE = auto()
    SELF = auto()
    ARGUMENT = auto()
    OUTSIDE = auto()


@dataclass(frozen=True)
class Place:
    root: Root
    names: tuple[str, ...]
    """The variable or the parameter, and then attributes. For `self`, only the attributes."""
    is_contents: bool = False
    """What is inside the value, as opposed to which value the last name is bound to."""
    home: Symbol = field(default=Symbol("", ""), compare=False)
    """The variable, or the class of `self`. It is not compared, as definitions may move."""

    @property
    def variable(self) -> "Place":
        return replace(self, names=self.names[:1], is_contents=False)

    def parts(self) -> Iterator["Place"]:
        """All that is read on the way to its contents."""
        first = 2 if self.root is Root.ARGUMENT else 1
        for end in range(first, len(self.names) + 1):
            yield replace(self, names=self.names[:end], is_contents=False)
        if self.root in (Root.MODULE, Root.SELF):
            yield replace(self, is_contents=True)

    def __str__(self) -> str:
        dotted = ".".join(("self", *self.names) if self.root is Root.SELF else self.names)
        return dotted if " " in dotted or dotted in OUTSIDE.values() else f"`{dotted}`"


@dataclass(frozen=True, eq=False)
class Use:
    place: Place
    node: ast.expr
    is_write: bool = False
    is_imported: bool = False
    """Whether it goes through a copy that a `from` import made when its module was loaded."""


class Body:
    """A function, or an expression at the top of a module or a class."""

    def __init__(self, bodies: "Bodies", path: str, owner: str, node: ast.AST) -> None:
        self.bodies, self.code, self.path, self.node = bodies, bodies.code, path, node
        self.owner = Symbol(path, owner) if owner in self.code.classes(path) else None
        self.function = node if isinstance(node, FunctionNode) else None
        self.nodes = [*running(node)]
        self.parents = {inner: each for each in self.nodes for inner in ast.iter_child_nodes(each)}
        self.parameters = [each.arg for each in parameters(self.function)] if self.function else []
        is_method = self.owner and self.parameters and "staticmethod" not in self.decorators
        self.receiver = self.parameters.pop(0) if is_method else None
        self.uses: list[Use] = []
        self.callees: dict[ast.expr, Definition] = {}
        self.members: dict[ast.expr, str] = {}
        """What it looks up on `self`."""
        for each in self.nodes:
            if isinstance(each, ast.Name | ast.Attribute):
                self._read(each)

    @property
    def name(self) -> str:
        return self.function.name if self.function else ""

    @cached_property
    def decorators(self) -> set[str]:
        given = self.function.decorator_list if self.function else ()
        return {last_name(getattr(each, "func", each)) for each in given}

    @property
    def is_cached(self) -> bool:
        return not CACHES.isdisjoint(self.decorators)

    @cached_property
    def local_imports(self) -> set[str]:
        imports = (each for each in self.nodes if isinstance(each, IMPORTS))
        return {name for each in imports for name in bound_anywhere(each)}

    @cached_property
    def locals(self) -> set[str]:
        declared = {n for each in self.nodes if isinstance(each, ast.Global) for n in each.names}
        return {*bound_anywhere(self.node)} - declared - self.local_imports - {self.name}

    @cached_property
    def aliases(self) -> dict[str, list[str]]:
        """Locals that only stand for a dotted name, and arguments that a constructor keeps."""
        found, counts = {}, bound_anywhere(self.node)
        for node in self.nodes:
            match node:
                case ast.Assign([ast.Name(name)], ast.Attribute() as value) if counts[name] == 1:
                    if (
                        name in self.locals
                        and value.attr != "__class__"
                        and (spelt := spelling(value))
                    ):
                        found[name] = spelt.split(".")
                case ast.Assign([target], ast.Name(name)) | ast.AnnAssign(
                    target, _, ast.Name(name)
                ):
                    is_kept = spelling(getattr(target, "value", target)) == self.receiver
                    if self.name == "__init__" and name in self.parameters and is_kept:
                        found.setdefault(name, spelling(target).split("."))
        return found

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """The nodes that hold it, innermost first."""
        while node in self.parents:
            node = self.parents[node]
            yield node

    def statement(self, node: ast.AST) -> ast.AST:
        return next((each for each in self.around(node) if isinstance(each, ast.stmt)), self.node)

    def is_called(self, node: ast.AST) -> bool:
        return getattr(self.parents.get(node), "func", None) is node

    def _read(self, node: ast.Name | ast.Attribute) -> None:
        names = self._dotted(node)
        if self.is_called(node) and last_name(node) in PATH_METHODS:
            self.uses.append(Use(Place(Root.OUTSIDE, (FILES,)), node))
        if self.is_called(node) and last_name(node) in LOG_LEVELS:
            self.uses.append(Use(Place(Root.OUTSIDE, ("the level of logging",)), node))
        if not names or isinstance(self.parents.get(node), ast.Attribute):
            return
        if names[0] in self.aliases and (len(names) > 1 or isinstance(node.ctx, ast.Load)):
            names = [*self.aliases[names[0]], *names[1:]]
        if names[0] in (self.receiver, "super()") and self.owner:
            self._read_member(node, self.owner, names)
        elif names[0] in self.parameters:
            self._add(node, Place(Root.ARGUMENT, (*names,)))
        elif names[0] not in self.locals:
            self._read_global(node, names)

    def _dotted(self, node: ast.expr) -> list[str]:
        """`type(self).x` is read as `self.x`. Empty for what is no dotted name."""
        match node:
            case ast.Name(name):
                return [name]
            case ast.Call(ast.Name("type"), [holder]) | ast.Attribute(holder, "__class__"):
                return self._dotted(holder) if spelling(holder) == self.receiver else []
            case ast.Call(ast.Name("super")):
                return ["super()"]
            case ast.Attribute(holder, name) if start := self._dotted(holder):
                return [*start, name]
        return []

    def _read_member(self, node: ast.expr, owner: Symbol, names: list[str]) -> None:
        if len(names) < 2:
            return
        is_super = names[0] == "super()"
        if not is_super:
            self.members[node] = names[1]
        # A mixin finds in its heirs what it does not have.
        lineage = self.code.lineage(owner)[1:] if is_super else self.code.family(owner)
        if method := self.bodies.method(lineage, names[1]):
            self.callees[node] = method
        else:
            self._add(node, Place(Root.SELF, (*names[1:],), home=owner))

    def _read_global(self, node: ast.expr, names: list[str]) -> None:
        holder = Symbol(self.path, "")
        for end in range(1, len(names) + 1):
            symbol = next(iter(self.code.candidates(self.path, ".".join(names[:end]))), None)
            if symbol is None or (symbol.qualname and symbol.path):
                break
            holder, is_outside = (symbol, False) if symbol.path else (holder, True)
            if is_outside and end == len(names):
                self._read_outside(node, symbol.qualname)
        if symbol is None or not (symbol.path and symbol.qualname):
            return
        rest, definitions = names[end:], self.code.definitions(symbol.path)
        lineage = self.code.lineage(symbol) if rest else []
        if callee := definitions.get(symbol.qualname) or self.bodies.method(lineage, *rest[:1]):
            self.callees[node] = callee
        else:
            is_imported = symbol.path != holder.path and names[0] not in self.local_imports
            self._add(node, Place(Root.MODULE, (symbol.name, *rest), home=symbol), is_imported)

    def _read_outside(self, node: ast.expr, dotted: str) -> None:
        kind, _ = effect_of(dotted) or (None, "")
        is_used = self.is_called(node) or isinstance(self.parents.get(node), ast.Subscript)
        if dotted.startswith(REBOUND_OUTSIDE):
            name = ".".join(dotted.split(".")[: 4 if dotted.startswith("django") else 2])
            is_imported = isinstance(node, ast.Name) and node.id not in self.local_imports
            self.uses.append(Use(Place(Root.OUTSIDE, (name,)), node, is_imported=is_imported))
        elif dotted.startswith(CURRENT) and not dotted.endswith("_lazy") and is_used:
            self.uses.append(Use(Place(Root.OUTSIDE, (dotted,)), node))
        elif kind in OUTSIDE and (is_used or not self._is_only_named(node)):
            self.uses.append(Use(Place(Root.OUTSIDE, (OUTSIDE[kind],)), node))

    def _is_only_named(self, node: ast.expr) -> bool:
        """As in `now = time.time`, or a default of `os.environ`."""
        parent = self.parents.get(node)
        return parent is None or isinstance(parent, ast.Assign | ast.AnnAssign | ast.arguments)

    def _add(self, node: ast.expr, place: Place, is_imported: bool = False) -> None:
        parent, method = self.parents.get(node), ""
        if self.is_called(node) and len(place.names) > 1:
            place, method = replace(place, names=place.names[:-1]), place.names[-1]
        is_bound = not isinstance(getattr(node, "ctx", None), ast.Load)
        if is_bound:
            self.uses.append(Use(place, node, is_write=True))
        if method in CHANGERS or self._is_changed(node, parent):
            self.uses.append(Use(replace(place, is_contents=True), node, is_write=True))
        if not is_bound or isinstance(parent, ast.AugAssign):
            self.uses += (
                Use(part, node, is_imported=is_imported and part == place.variable)
                for part in place.parts()
            )

    def _is_changed(self, node: ast.expr, parent: ast.AST | None) -> bool:
        match parent:
            case ast.Subscript(value, _, ast.Load()) if value is node:
                outer = self.parents.get(parent)
                return getattr(outer, "attr", "") in CHANGERS or self._is_changed(parent, outer)
            case ast.Subscript(value) | ast.AugAssign(value):
                return value is node
            case ast.Call(function, [first, *_]) if first is node:
                return any(last_name(function) == n.split(".")[1] for n in CHANGES_FIRST_ARGUMENT)
        return False


class Reach:
    """Some bodies, and what they do together."""

    def __init__(self, bodies: Iterable[Body]) -> None:
        self.bodies = [*bodies]
        owner = self.bodies[0].owner if self.bodies else None
        family = self.bodies[0].code.family(owner) if owner else []
        self.uses = [
            (body, use)
            for body in self.bodies
            for use in body.uses
            if use.place.root is not Root.SELF or body.owner in family
        ]
        self.reads = dict.fromkeys(use.place for _, use in self.uses if not use.is_write)
        self.writes = dict.fromkeys(use.place for _, use in self.uses if use.is_write)
        self.names = {body.name for body in self.bodies}

    def changes(self, variable: Place) -> bool:
        return any(place.variable == variable for place in self.writes)


class Bodies:
    """Those of one version, each read once."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.at = cache(lambda path, owner, node: Body(self, path, owner, node))

    def of(self, definition: Definition) -> Body:
        body: Body = self.at(
            definition.path, ".".join(definition.function.classes), definition.node
        )
        return body

    def method(self, lineage: Iterable[Symbol], name: str = "") -> Definition | None:
        found = (self.code.definitions(c.path).get(f"{c.qualname}.{name}") for c in lineage)
        return next(filter(None, found), None)

    def methods(self, kind: Symbol) -> Iterator[Definition]:
        """Its own and those that it inherits from the project."""
        for ancestor in self.code.lineage(kind):
            for each in self.code.definitions(ancestor.path).values():
                if ".".join(each.function.classes) == ancestor.qualname:
                    yield each

    def reach(self, start: Body, without: Collection[str] = ()) -> Reach:
        """A body and all that it may call, but for the public functions with these names."""
        found = [start]
        for body in found:
            for callee in body.callees.values():
                is_wanted = callee.private or callee.node.name not in without
                if is_wanted and len(found) < MOST_CALLEES and self.of(callee) not in found:
                    found.append(self.of(callee))
        return Reach(found)
