"""The contract: public names, signatures, defaults, decorators and values are as they were."""

import ast
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from crucible.change.code import Code
from crucible.change.files import unjudged
from crucible.change.outline import imported_names, loop_variables
from crucible.change.reach import Changed
from crucible.change.toplevel import Name
from crucible.inputs.scripts import Test
from crucible.values.comparison import Likeness, compare
from crucible.values.display import shown
from crucible.values.nodes import walk
from ouroboros.records import Counterexample, Finding
from ouroboros.source import is_private

Surface = Mapping[str, Mapping[str, Any]]
"""What the probe saw of each `module:qualname` after import."""


@dataclass(frozen=True)
class Breach:
    name: str
    """`module:qualname`."""
    counterexample: Counterexample
    test: Test | None = None
    certain: bool = True
    """Otherwise it counts only if its test shows it: a missing member may now be inherited."""


class Contract:
    def __init__(
        self, code: Code, old: Surface, new: Surface, again: Surface | None = None
    ) -> None:
        """`again` is the incumbent in another process. What differs there is noise."""
        self.code, self.old, self.new = code, old, new
        self.again = old if again is None else again
        self.paths = {code.layout.module_name(path): path for path in code.files}
        self.shared = old.keys() & new.keys()
        self.noisy = {n for n in old if old[n]["digest"] != self.again.get(n, {}).get("digest")}
        self.differing = sorted(filter(self._differs, self.shared))

    def changed_values(self) -> list[Name]:
        values = (name for name in self.differing if self.old[name]["kind"] == "value")
        return [(self.path_of(name), name.partition(":")[2]) for name in values]

    def path_of(self, name: str) -> str:
        return self.paths.get(name.partition(":")[0], "")

    def breaches(self, changed: Sequence[Changed]) -> list[Breach]:
        missing = (name for name in self.old.keys() - self.new.keys() if not self._has_moved(name))
        names = sorted(filter(self._is_public, (*missing, *self.differing)))
        outermost = [name for name in names if name.rpartition(".")[0] not in names]
        found = {name: self._breach(name) for name in outermost}
        for each in changed:
            if each.old and each.new and not each.definition.private:
                old, new = each.old.definition, each.new.definition
                name = f"{old.module}:{old.function.qualname}"
                heads = [
                    [*(f"@{d}" for d in v.decorators), type(v.node).__name__] for v in (old, new)
                ]
                if heads[0] != heads[1] and name not in found:
                    before, after = (_head(head) for head in heads)
                    found[name] = Breach(name, _difference(name, "its declaration", before, after))
                before, after = (f"({ast.unparse(v.node.args)})" for v in (old, new))
                if name in self.noisy and before != after and name not in found:
                    difference = _difference(name, "its signature", before, after)
                    found[name] = Breach(name, difference, certain=False)
        return list(found.values())

    def additions(self) -> Iterator[Finding]:
        """New members that Python itself, or a base class, may call."""
        for name in sorted(self.new.keys() - self.old.keys()):
            owner, _, key = name.replace(":", ":.").rpartition(".")
            special = key.startswith("__") and key.endswith("__") and key != "__all__"
            existed = owner.endswith(":") or owner.replace(":.", ":") in self.old
            known = self.path_of(name) and any(
                n.startswith(owner.partition(":")[0] + ":") for n in self.old
            )
            if known and existed and (special or self.new[name].get("overrides")):
                reason = (
                    "It is new, and overrides what was inherited or changes how Python treats it."
                )
                yield unjudged(name.replace(":", "."), self.path_of(name), reason)

    def rebindings(self, names: Collection[Name]) -> Iterator[Finding]:
        """Public names that are bound anew to something whose behaviour a digest does not show."""
        for path, qualname in sorted(names):
            name = f"{self.code.layout.module_name(path)}:{qualname}"
            is_function = qualname in self.code.definitions(path)
            if name not in self.shared or is_function or any(map(is_private, qualname.split("."))):
                continue
            old, new = self.old[name], self.new[name]
            same_function = "<" not in old.get("identity", "<") and old["identity"] == new.get(
                "identity"
            )
            comparable = old.get("plain") and new.get("plain") and name not in self.noisy
            if not same_function and not comparable:
                reason = "It is bound in a new way, to something that cannot be compared by value."
                yield unjudged(name.replace(":", "."), path, reason)

    def _differs(self, name: str) -> bool:
        old, new = self.old[name], self.new[name]
        if name not in self.noisy or old["kind"] != new["kind"]:
            return _facts(old) != _facts(new)
        ours, theirs, again = (each.get("facts") for each in (old, new, self.again.get(name, {})))
        if ours is None or theirs is None or again is None:
            return False
        return compare(ours, theirs, [again]) is Likeness.DIFFERENT

    def _has_moved(self, name: str) -> bool:
        """A member of a class that lives in another file now is described there."""
        module, _, qualname = name.partition(":")
        if "." not in qualname or f"{module}:{qualname.partition('.')[0]}" not in self.new:
            return False
        elsewhere = (n for n in self.new.keys() - self.old.keys() if n.endswith(f":{qualname}"))
        return any(_facts(self.new[other]) == _facts(self.old[name]) for other in elsewhere)

    def _is_public(self, name: str) -> bool:
        module, _, qualname = name.partition(":")
        if any(map(is_private, qualname.split("."))):
            return False
        if qualname in loop_variables(self.code.module(self.path_of(name))):
            return False
        declared = self.old.get(f"{module}:__all__", {}).get("facts")
        if declared and any(node[:2] == ["str", qualname] for _, node in walk(declared)):
            return True
        is_package = self.path_of(name).endswith("__init__.py")
        entry = self.old[name]
        if "." not in qualname and self._is_imported(name):
            # A package's imports of its own names are its interface. Other imports are details.
            return (
                is_package
                and not declared
                and not entry.get("borrowed")
                and entry["kind"] != "module"
            )
        hidden = any(map(is_private, module.split(".")))
        return entry["kind"] != "module" and (not hidden or "." in qualname or name in self.new)

    def _is_imported(self, name: str) -> bool:
        return name.partition(":")[2] in imported_names(self.code.module(self.path_of(name)))

    def _breach(self, name: str) -> Breach:
        old, new = self.old[name], self.new.get(name)
        module, _, qualname = name.partition(":")
        owner, _, key = qualname.rpartition(".")
        holder = f"sys.modules[{module!r}]" + f".{owner}" * bool(owner)
        if new is None:
            aspect, before, after = "a public name", f"a {old['kind']}", "missing"
            check = f"hasattr({holder}, {key!r})"
        elif old["kind"] != new["kind"]:
            aspect, before, after = "what it is", f"a {old['kind']}", f"a {new['kind']}"
            check = f"type(vars({holder})[{key!r}]).__name__ == {old['kind']!r}"
        elif "signature" in old:
            aspect, before, after = (
                "its signature",
                old["signature"],
                new.get("signature", "unknown"),
            )
            check = f"str(inspect.signature({holder}.{key})) == {before!r}"
        else:
            aspect = "its value" if old["kind"] == "value" else "its metaclass and bases"
            before, after = (shown(each.get("facts")) for each in (old, new))
            check = f"repr({holder}.{key}) == repr({before})"
        test = Test("contract", (f"import {module}",), (f"assert {check}",))
        certain = new is not None and (old["kind"] != "value" or bool(old.get("plain")))
        return Breach(
            name, _difference(name, aspect, before, after), test, certain and name not in self.noisy
        )


def changed_imports(old: Collection[str], new: Collection[str], ours: Collection[str]) -> list[str]:
    """Modules that only one version loads, and whose import may do anything."""
    tops = {name.partition(".")[0] for name in ours}
    lost = (
        {*old}
        - {*new}
        - {name for name in old if name.partition(".")[0] in tops and name not in ours}
    )
    gained = {name for name in {*new} - {*old} if name.partition(".")[0] not in tops}
    return sorted(n for n in lost | gained if n.lstrip("_").partition(".")[0] not in _standard())


def _standard() -> set[str]:
    return {name.lstrip("_") for name in sys.stdlib_module_names}


def _facts(entry: Mapping[str, Any]) -> tuple[str, str | None]:
    return entry["kind"], entry["digest"]


def _head(parts: list[str]) -> str:
    return " ".join((*parts[:-1], "async def" if parts[-1].startswith("Async") else "def"))


def _difference(name: str, aspect: str, before: str, after: str) -> Counterexample:
    return Counterexample(
        call=name.replace(":", "."), aspect=aspect, incumbent=before, challenger=after
    )
