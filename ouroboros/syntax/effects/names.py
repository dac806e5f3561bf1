"""Following references across modules. What cannot be followed is unknown, never guessed."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ouroboros.syntax.effects.block import CALL
from ouroboros.syntax.effects.outline import ModuleOutline, Role

# Bases that bring no methods which could hide those of a later base.
PLAIN_BASES = {"builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol"}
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
        # A namespace package has no file, and is known by the modules inside it.
        self._packages = {
            name.rsplit(".", up)[0] for name in self.modules for up in range(name.count(".") + 1)
        }
        self._depth = 0
        self.forget()

    def forget(self) -> None:
        """Start afresh, so that `consulted` names all that the next answers depend on."""
        self._things: dict[str, Referent] = {"": UNKNOWN}
        self._lineages: dict[tuple[str, str], list[Referent]] = {}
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
        if (module, name) not in self._lineages:
            line = self._lineages[module, name] = [Referent("class", module, name)]
            ancestors: list[Referent] = []
            for base in map(self.find, self.outline(module)["bases"][name]):
                if base.sort == "class":
                    ancestors += self.lineage(base.module, base.name)
                elif base.name not in PLAIN_BASES:
                    ancestors.append(base)
            # A shared ancestor comes after all of its heirs.
            line += reversed(dict.fromkeys(reversed(ancestors)))
        return self._lineages[module, name]

    def _module(self, root: str) -> Referent:
        name = root[1:].replace("/", ".")
        return Referent("module", name) if name in self._packages else Referent("outside", "", name)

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
        outline = self.outline(module) if module in self.modules else None
        entry = outline["names"].get(name) if outline else None
        thing = self._defined(module, name, *entry) if entry else UNKNOWN
        if thing == UNKNOWN and f"{module}.{name}" in self._packages:
            return Referent("module", f"{module}.{name}")
        if entry or not outline:
            return thing
        for star in reversed(outline["stars"]):
            if self._offers(star, name):
                thing = self.find(f"/{star.replace('.', '/')}.{name}")
                if thing != UNKNOWN:
                    break
        return thing

    def _offers(self, module: str, name: str) -> bool:
        if module not in self.modules:
            return False
        exported = self.outline(module)["exported"]
        return not name.startswith("_") if exported is None else name in exported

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
