"""Following references across modules. What cannot be followed is unknown, never guessed.

The `Resolver` says where a name is defined. This adds the types of values and of results.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ouroboros.syntax.effects.block import CALL
from ouroboros.syntax.effects.outline import ModuleOutline, Role
from ouroboros.syntax.resolution import UNKNOWN_BASE, Resolver, Symbol

# Bases that bring no methods which could hide those of a later base.
PLAIN_BASES = {"abc.ABC", "typing.Generic", "typing.Protocol"}
LONGEST_ALIAS = 40  # also what ends a cycle of imports


class Referent(NamedTuple):
    sort: Literal["module", "class", "instance", "super", "function", "method", "outside", "?"]
    module: str = ""
    name: str = ""
    """A qualname in `module`, or the dotted name of something outside the target."""
    state: str = ""
    """The module's or class's variable through which it was reached."""
    runs: tuple[str, str] | None = None
    """The function, by module and qualname, that the last step to it runs or hands on."""


UNKNOWN = Referent("?")


class Names:
    def __init__(self, outlines: Iterable[ModuleOutline]) -> None:
        self.modules = {outline["name"]: outline for outline in outlines}
        # Here a module goes by its name, in place of a path.
        self.resolver = Resolver(
            {name: name for name in self.modules}, lambda name: self.outline(name)["namespace"]
        )
        self._depth = 0
        self.forget()

    def forget(self) -> None:
        """Start afresh, so that `consulted` names all that the next answers depend on."""
        self._things: dict[str, Referent] = {"": UNKNOWN}
        self.resolver.forget()
        self.consulted = set[str]()

    def outline(self, module: str) -> ModuleOutline:
        self.consulted.add(module)
        return self.modules[module]

    def find(self, reference: str) -> Referent:
        if thing := self._things.get(reference):
            return thing
        if reference[0] == "?" or self._depth > LONGEST_ALIAS:
            return UNKNOWN
        self._things[reference] = UNKNOWN  # what a circular alias finds
        self._depth += 1
        owner, _, last = reference.rpartition(".")
        thing = self._step(self.find(owner), last) if owner else self._module(last)
        self._depth -= 1
        self._things[reference] = thing
        return thing

    def lineage(self, module: str, name: str) -> list[Referent]:
        """A class and its ancestors, in the order in which attributes are looked up."""
        order = self.resolver.mro(Symbol(module, name))
        return [self._referent(each) for each in order if each.qualname not in PLAIN_BASES]

    def _module(self, root: str) -> Referent:
        return self._referent(self.resolver.module_named(root[1:].replace("/", ".")))

    def _referent(self, symbol: Symbol) -> Referent:
        module, name = symbol
        if not name or (not module and name in self.resolver.importable):
            return Referent("module", module or name)
        if not module:
            return UNKNOWN if symbol == UNKNOWN_BASE else Referent("outside", "", name)
        entry = self.outline(module)["names"].get(name)
        return self._defined(module, name, *entry) if entry else UNKNOWN

    def _step(self, owner: Referent, part: str) -> Referent:
        if owner.sort == "outside":
            state = "" if part == CALL else owner.state  # a result is a value of its own
            return Referent("outside", "", f"{owner.name}.{part}", state)
        if part == CALL:
            return self._call(owner)
        if owner.sort == "module":
            return self._in_module(owner.module, part)
        if owner.sort == "class" and part == "super":
            return Referent("super", owner.module, owner.name)
        if owner.sort in ("class", "instance", "super"):
            return self._in_class(owner, part)
        return Referent("?", state=owner.state) if owner.state else UNKNOWN

    def _call(self, callee: Referent) -> Referent:
        if callee.sort == "class":
            constructor = self._in_class(callee, "__init__")
            return Referent("instance", callee.module, callee.name, "", constructor.runs)
        if callee.sort == "instance":
            return Referent("?", runs=self._in_class(callee, "__call__").runs)
        if callee.sort in ("function", "method"):
            result = self.find(self.outline(callee.module)["names"][callee.name][1])
            return Referent(*result[:3], "", (callee.module, callee.name))
        return callee if callee.sort == "super" else UNKNOWN

    def _in_module(self, module: str, name: str) -> Referent:
        meanings = self.resolver.imported(module, name)
        if not meanings or (module not in self.modules and not self._is_ours(meanings[0])):
            return UNKNOWN
        if (own := Symbol(module, name)) in meanings:  # its outline knows whether its values agree
            return self._referent(own)
        return self._referent(meanings[0]) if len(meanings) == 1 else UNKNOWN

    def _is_ours(self, symbol: Symbol) -> bool:
        return bool(symbol.path) or symbol.qualname in self.resolver.importable

    def _in_class(self, owner: Referent, name: str) -> Referent:
        for ancestor in self.lineage(owner.module, owner.name)[owner.sort == "super" :]:
            if ancestor.sort != "class":
                break
            qualname = f"{ancestor.name}.{name}"
            if entry := self.outline(ancestor.module)["names"].get(qualname):
                thing = self._defined(ancestor.module, qualname, *entry)
                on_instance = thing.sort == "function" and owner.sort != "class"
                sort = "method" if on_instance else thing.sort
                return Referent(
                    sort, thing.module, thing.name, owner.state or thing.state, thing.runs
                )
        if owner.sort == "class":
            return Referent("?", state=f"{owner.module}.{owner.name}.{name}")
        return Referent("?", state=owner.state)

    def _defined(self, module: str, name: str, role: Role, value: str) -> Referent:
        if role == "class":
            return Referent("class", module, name)
        if role == "function":
            return Referent("function", module, name, "", (module, name))
        thing = self.find(value)
        if role == "import":
            return thing
        if role == "property":
            return Referent(*thing[:3], "", (module, name))
        if thing.sort in ("module", "class", "function", "method"):
            return thing  # an alias
        shared = f"{module}.{name}" if role == "variable" else ""
        return Referent(*thing[:3], thing.state or shared)
