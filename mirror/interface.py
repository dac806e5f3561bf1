"""What is public: by name, by `__all__`, and by being re-exported from a public module."""

from ouroboros.syntax.effects.block import CALL, root_of
from ouroboros.syntax.effects.names import Names
from ouroboros.syntax.source import is_private


class Interface:
    def __init__(self, names: Names, packages: set[str]) -> None:
        self._names = names
        self._public: dict[str, set[str]] = {module: set() for module in names.modules}
        self.exports: dict[str, dict[str, str]] = {module: {} for module in names.modules}
        for module in names.modules:
            if not any(map(is_private, module.split(".")[1:])):
                self._open(module, module in packages)

    def is_public(self, module: str, qualname: str) -> bool:
        top, _, inner = qualname.partition("#")[0].partition(".")
        return top in self._public[module] and not any(map(is_private, inner.split(".")))

    def constants(self, module: str) -> list[str]:
        """Leaving out the likes of a loop's variable, which nobody meant to offer."""
        outline = self._names.modules[module]
        listed = outline["namespace"]["exported"]
        return sorted(
            name
            for name in self._public[module] - {"TYPE_CHECKING"}
            if outline["names"][name][0] == "variable" and not name.startswith("__")
            if name[0].isupper() or listed or outline["names"][name][1].endswith(CALL)
        )

    def _open(self, module: str, is_package: bool) -> None:
        outline = self._names.modules[module]
        listed = outline["namespace"]["exported"]
        for name in sorted(self._offered(module)):
            role = outline["names"].get(name, ("import",))[0]
            if role != "import":
                self._public[module].add(name)
            elif is_package or listed:
                thing = self._names.find(f"{root_of(module)}.{name}")
                if thing.sort in ("class", "function"):
                    self._public[thing.module].add(thing.name.partition(".")[0])
                    self.exports[module][name] = f"{thing.module}.{thing.name}"
                elif thing.state:
                    self.exports[module][name] = thing.state

    def _offered(self, module: str) -> set[str]:
        """With the likes of `__version__`, which a star import leaves out."""
        outline, offered = self._names.modules[module], self._names.resolver.offered(module)
        if outline["namespace"]["exported"] is not None:
            return offered
        return offered | {n for n in outline["names"] if "." not in n and not is_private(n)}
