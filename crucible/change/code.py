"""The model of one version, with what the Crucible takes to be private in it."""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property

from crucible.change.conventions import Conventions
from crucible.change.spelling import Spelling
from ouroboros.syntax import source
from ouroboros.syntax.names import (
    ANYTHING,
    BY_NAME,
    UPPER_CASE,
    Lookup,
    Mentions,
    is_special,
    mentions,
)
from ouroboros.syntax.outline import PLAIN_DECORATORS
from ouroboros.syntax.program import OLDEST_PYTHON, Line, Parsed, Program, Symbol
from ouroboros.syntax.trees import header_only
from ouroboros.target.layout import Layout, is_under
from probe.messages import Place

TEMPLATES = (".html", ".jinja", ".jinja2", ".j2", ".mako")
DATACLASS = ("dataclass", "dataclasses.dataclass")
# These call no member of their heirs that has an ordinary name.
IDLE_BASES = ("builtins.object", "abc.ABC", "typing.")


@dataclass(frozen=True, eq=False)
class Definition:
    """A function or method in one version."""

    path: str
    module: str
    function: source.Function
    private: bool = False
    """Whether only the target's own code can call it."""
    may_use_click: bool = False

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
    def words(self) -> Mentions:
        return Mentions.of(self.node)

    @cached_property
    def in_header(self) -> frozenset[str]:
        """What its defaults and decorators mention. There a method sees its class's members."""
        return mentions(header_only(self.node))

    @property
    def is_command(self) -> bool:
        """Whether click has made a command of it. typer leaves a function as it is."""
        outermost = self.decorators[0] if self.decorators else ""
        return self.may_use_click and bool(re.match(r"(\w+\.)*(command|group)\(", outermost))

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


class Code(Program):
    def __init__(
        self,
        files: Mapping[str, bytes],
        layout: Layout,
        public: Collection[str] | None = None,
        others: Callable[[], Mapping[str, bytes]] = dict,
        python: tuple[int, ...] = OLDEST_PYTHON,
        docs: Callable[[], Mapping[str, bytes]] | None = None,
        parsed: Parsed | None = None,
        oldest: tuple[int, int] = (3, 0),
    ) -> None:
        """`public` is the setting. `others` reads the scripts, templates and settings beside it.

        With `docs`, which reads those, Python's conventions decide what else is private. `oldest`
        is the first Python that is supported.
        """
        super().__init__(files, layout.module_name, python, parsed, Spelling(oldest))
        self.layout, self.public, self.others = layout, public, cache(others)
        self.oldest = oldest
        self._conventions = docs and Conventions(self, cache(lambda: {**others(), **docs()}))
        self._definitions: dict[str, dict[str, Definition]] = {}

    def is_private(self, path: str, qualname: str) -> bool:
        parts = qualname.partition("#")[0].split(".")
        if any(map(source.is_private, parts)):
            return not self._is_inherited_in_public(Symbol(path, ".".join(parts)))
        if self.public is not None:
            return not self._is_public_file(path) and not self._is_reached(path, parts)
        # A special method is as internal as its class.
        called = parts[:-1] if len(parts) > 1 and is_special(parts[-1]) else parts
        if not self._conventions or not qualname or self._is_framework_called(path, called):
            return False
        return self._conventions.is_internal(Symbol(path, ".".join(parts)))

    def may_be_set(self, variable: Symbol) -> bool:
        """By a caller. `__all__` is no guide to that, as `import *` gives only a copy."""
        if self._conventions and self.public is None and not source.is_private(variable.name):
            return not self._conventions.is_hidden(variable.path) or not self.is_private(*variable)
        return not self.is_private(*variable)

    def is_private_variable(self, name: str) -> bool:
        """As the probe names it."""
        module, _, qualname = name.partition(":")
        if module not in self.paths:
            return source.is_private(qualname.rpartition(".")[2])
        return self.is_private(self.paths[module], qualname)

    def _is_inherited_in_public(self, member: Symbol) -> bool:
        """A private base gives its public methods to its public heirs."""
        if source.is_private(member.name) or member.qualname not in self.functions(member.path):
            return False
        heirs = self.heirs(member.owner)
        finding = (each for each in heirs if self.provider(each, member.name) == member.owner)
        return not all(self.is_private(*each.member(member.name)) for each in finding)

    def _is_public_file(self, path: str) -> bool:
        return any(fnmatchcase(path, glob) or is_under(path, glob) for glob in self.public or ())

    def _is_framework_called(self, path: str, parts: list[str]) -> bool:
        """Whether Python, a decorator or a library's base class may hand a name out."""
        function = self.functions(path).get(".".join(parts))
        given = function.node.decorator_list if function else []
        decorators = {ast.unparse(each) for each in given if not self._is_internal(path, each)}
        if decorators - PLAIN_DECORATORS or is_special(parts[-1]):
            return True
        classes = self.lineage(Symbol(path, parts[0])) if len(parts) > 1 else []
        headers = (self.classes(each.path)[each.qualname] for each in classes)
        bases = (base for each in classes for base in self.bases(each))
        wrappers = (each for node in headers for each in (*node.decorator_list, *node.keywords))
        return any(not ast.unparse(each).startswith(DATACLASS) for each in wrappers) or any(
            not (self.is_class(base) or base.qualname.startswith(IDLE_BASES)) for base in bases
        )

    def _is_internal(self, path: str, decorator: ast.expr) -> bool:
        """One that outsiders cannot use keeps its functions for the project itself."""
        own = self.resolve(path, getattr(decorator, "func", decorator))
        is_plain = own and own.qualname in self.functions(own.path) and not own.owner.qualname
        return bool(own and is_plain and self._conventions and self._conventions.is_internal(own))

    def _is_reached(self, path: str, parts: list[str]) -> bool:
        """Whether a framework, a string, an entry point or a public package hands a name out."""
        outline = self.outline(path)
        is_declared = parts[0] in outline.classes and outline.is_read_by_library(parts[0])
        if is_declared or self._is_framework_called(path, parts):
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

    def definitions(self, path: str) -> dict[str, Definition]:
        if path not in self._definitions:
            name = self.layout.module_name(path) if path else ""
            found, text = self.functions(path), self.files.get(path, b"")
            has_click = b"click" in text and b"typer" not in text
            self._definitions[path] = {
                key: Definition(path, name, each, self.is_private(path, key), has_click)
                for key, each in found.items()
            }
        return self._definitions[path]

    def at(self, place: Place) -> Definition | None:
        return next(
            (d for d in self.definitions(place[0]).values() if d.place == tuple(place)), None
        )

    def around(self, line: Line) -> Definition | None:
        spans = ((d, d.function) for d in self.definitions(line.path).values())
        return next((d for d, f in spans if f.first_line <= line.number <= f.last_line), None)

    def users(self, path: str, name: str) -> Iterator[Definition]:
        return (self.definitions(each.path)[each.qualname] for each in self.may_use(path, name))

    def computing(self, path: str, name: str) -> Iterator[Definition]:
        """The functions that may arrive at it by the likes of `getattr(self, f"do_{verb}")`."""
        is_global = name in {
            *self.definitions(path),
            *self.namespace(path)["defined"],
            *self.outline(path).bindings,
        }
        classes = (Symbol(path, each) for each in self.classes(path))
        family = {k for each in classes if name in self.members(each) for k in self.family(each)}
        for other in {path: None, **dict.fromkeys(self.paths_with("getattr("))}:
            for definition in self.definitions(other).values():
                symbol = Symbol(*definition.key)
                may_be_on_self = symbol.owner in family if family else not is_global
                places = other == path, is_global, may_be_on_self
                if any(_may_read(each, name, *places) for each in self.lookups(symbol)):
                    yield definition

    def may_compute_new(self, path: str, name: str) -> Iterator[Definition]:
        """For a private name that is new. Nobody passes that, so some text must lead to it."""
        for user in self.computing(path, name):
            lookups = self.lookups(Symbol(*user.key))
            # Nearly every file has a lone underscore somewhere, as a separator.
            outline = self.outline(user.path)
            texts = (each for each in outline.strings if each.strip("_"))
            own = Mentions([*ast.walk(user.node), *outline.values.values()]).strings
            starts = tuple(each for each in (*texts, *own) if each[:1] == "_")
            is_vague = all(e.tool in BY_NAME and e.pattern == ANYTHING for e in lookups)
            if not is_vague or name.startswith(starts):
                yield user

    def provider(self, kind: Symbol, name: str) -> Symbol | None:
        """The project's class in which this one finds a member."""
        return next((each for each in self.lineage(kind) if name in self.members(each)), None)

    def is_set(self, attribute: str) -> bool:
        """Whether any code stores an attribute of that name, on whatever object."""
        writes = (write for path in self.paths_with(attribute) for write in self.writes(path))
        return any(write.spells(attribute) for write in writes)

    def has_foreign_base(self, kind: Symbol) -> bool:
        """One that may have any member, and call it."""
        foreign = (each for each in self.mro(kind) if not self.is_class(each))
        return not all(each.qualname.startswith(IDLE_BASES) for each in foreign)

    def is_always_true(self, kind: Symbol) -> bool:
        """Whether every instance of it is, and of its subclasses in the project."""
        family = self.family(kind)
        members = {name for each in family for name in self.members(each)}
        is_known = not any(map(self.has_foreign_base, family))
        return is_known and members.isdisjoint(("__bool__", "__len__"))

    def class_named(self, name: str) -> tuple[str, ast.ClassDef] | None:
        for path in sorted(self.paths_defining(name)):
            for node in self.module(path).body:
                if isinstance(node, ast.ClassDef) and node.name == name:
                    return path, node
        return None


def _may_read(
    lookup: Lookup, name: str, is_near: bool, is_global: bool, may_be_on_self: bool
) -> bool:
    """A name of which no part is known is looked for only in the file that defines it."""
    if lookup.tool == "globals":
        return is_near and is_global and lookup.may_reach(name)
    if lookup.tool != "getattr":
        return is_near and lookup.tool in ("eval", "getmembers")
    if lookup.pattern not in (ANYTHING, UPPER_CASE) or not lookup.may_reach(name):
        return lookup.may_reach(name)
    holder = ast.unparse(lookup.holder) if lookup.holder else ""
    on_self = holder in ("self", "cls", "type(self)")
    return is_near and (("module" in holder and is_global) or (on_self and may_be_on_self))
