"""What the modules of both versions offer once they are imported."""

import ast
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial

from crucible.change.code import Code
from crucible.change.lineages import only_lends
from crucible.change.obligations import Change
from crucible.change.toplevel import Name, called_at_import, impurity
from crucible.values.comparison import Likeness, compare
from crucible.values.nodes import Kind, walk
from ouroboros.syntax.names import is_special
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.trees import running
from probe.messages import Entry, Loaded

Surface = Mapping[str, Entry]
"""What the probe saw of each `module:qualname`."""


class Surfaces:
    def __init__(
        self, change: Change, old: Surface, new: Surface, again: Callable[[], Loaded]
    ) -> None:
        """`again` loads the incumbent in another process. What differs there is noise."""
        new = {**_under_old_names(change, new), **new}
        self.change, self.shared = change, old.keys() & new.keys()
        comparable = partial(_without_lone_bases, counts=cache(self._counts_as_a_base))
        old = self.old = comparable(old)
        self.new = comparable(new)
        suspects = sorted(
            name for name in self.shared if _facts(old[name]) != _facts(self.new[name])
        )
        self._load_again = cache(again)
        self.again = comparable(self._load_again()["surface"] or {}) if suspects else old
        self.noisy = {
            n for n in suspects if old[n]["digest"] != self.again.get(n, {}).get("digest")
        }
        self.differing = [
            name for name in suspects if name not in self.noisy or self._differs_steadily(name)
        ]

    def name_of(self, path: str, qualname: str) -> str:
        return f"{self.change.old.layout.module_name(path)}:{qualname}"

    def place_of(self, name: str) -> Name:
        module, _, qualname = name.partition(":")
        return self.change.old.paths.get(module) or self.change.new.paths.get(module, ""), qualname

    def can_compare(self, name: str) -> bool:
        """Whether both versions gave a steady digest. Two that are missing are not equal."""
        digests = (each[name]["digest"] for each in (self.old, self.new) if name in each)
        return name not in self.noisy and None not in digests

    def why_incomparable(self, path: str, qualname: str) -> str | None:
        """For a name that both versions have: why equal digests would not show equal values."""
        name = self.name_of(path, qualname)
        old, new = self.old[name], self.new[name]
        if name in self.noisy:
            return "differs at every import"
        if not self.can_compare(name):
            return "is too large to compare"
        nodes = [node for each in self._expressions(path, qualname) for node in running(each)]
        is_made = old["kind"] != "value" and any(
            isinstance(n, ast.Call | ast.Attribute) for n in nodes
        )
        if (
            is_made
            or any(isinstance(node, ast.Lambda) for node in nodes)
            or old.get("closures") != new.get("closures")
        ):
            return "holds a function that only a call could compare"
        return None if old["plain"] and new["plain"] else "holds something that cannot be inspected"

    def is_equal(self, path: str, qualname: str) -> bool:
        name = self.name_of(path, qualname)
        if (
            name not in self.shared
            or name in self.differing
            or self.why_incomparable(path, qualname)
        ):
            return False
        return self.old[name].get("identity") == self.new[name].get("identity")

    def informed(self, is_proved: Callable[[Change], bool]) -> Change:
        """The change, with what importing it has shown.

        Proved functions do the same at import too, unless they need a name that is bound later.
        """
        change = self.change
        values = {
            self.place_of(name) for name in self.differing if self.old[name]["kind"] == "value"
        }
        values |= {*self._other_functions()}
        equal = {n for n in change.reach.names if self.is_equal(*n) and not self.may_vary(*n)}
        ordered = (name for name in equal if not name[1].endswith(".__slots__"))
        same = {name for name in ordered if not self.is_alias(*name)}
        for names in (equal, same):
            names.update([change.matching.now(Symbol(*each)) for each in names])
        if values or equal:
            change = replace(change, differing=values, same=same, equal=equal)
        if not change.reach.names and is_proved(change):
            return change
        unsure = {*self._unsure()}
        return replace(change, differing=values | unsure) if unsure else change

    def may_vary(self, path: str, qualname: str) -> str | None:
        """If its statement is as it was: what in that may give another value elsewhere."""
        old, new = (each.outline(path).bindings for each in (self.change.old, self.change.new))
        is_kept = qualname in old and old[qualname] == new.get(qualname)
        return impurity(self.change.new, path, qualname) if is_kept else None

    def _other_functions(self) -> Iterator[Name]:
        """Names that lead to another function, although no statement that binds them changed."""
        change = self.change
        edited = {side.definition.key for each in change.reach.changed for side in each.sides}
        for name in self.shared:
            if self.old[name].get("identity") != self.new[name].get("identity"):
                place = Symbol(*self.place_of(name))
                holders = {place, place.owner, *change.old.meanings(place.path, place.qualname)}
                if holders.isdisjoint((*edited, *change.reach.names, *change.matching.gone)):
                    yield place

    def _unsure(self) -> Iterator[Name]:
        """Values that cannot be compared, and that a changed function may have helped to make."""
        changed = {each.definition.key for each in self.change.reach.changed}
        for name in sorted(self.shared):
            entry, (path, qualname) = self.old[name], self.place_of(name)
            is_sure = (
                entry.get("plain")
                and name not in self.noisy
                and entry.get("closures") == self.new[name].get("closures")
            )
            if is_sure and "<" not in entry.get("identity", ""):
                continue
            if changed and self._may_be_made_by(changed, name):
                if not self._may_run_at_import():
                    return
                yield path, qualname

    def _may_be_made_by(self, functions: Collection[Name], name: str) -> bool:
        entry, (path, qualname) = self.old[name], self.place_of(name)
        outline = self.change.new.outline(path)
        is_declared = qualname in outline.nodes or "." not in qualname
        is_variable = entry["kind"] == "value" and is_declared and qualname not in outline.origins
        if not (is_variable or qualname in outline.values):
            return False
        if not self.can_compare(name):
            return True  # it may not be compared at all, and any call may have filled it
        called = called_at_import(self.change.new, path, qualname)
        return called is None or any(each.key in functions for each in called)

    def _may_run_at_import(self) -> bool:
        """Until a changed function is entered, both versions do the same.

        A new one is entered only from those that name it, which are changed too, or by Python.
        """
        changed, entered = self.change.reach.changed, self._load_again()["entered"]
        if entered is None or any(is_special(c.definition.node.name) for c in changed if not c.old):
            return True
        places = {tuple(place) for place in entered}
        return any(each.old.definition.place in places for each in changed if each.old)

    def is_alias(self, path: str, qualname: str) -> bool:
        """Whether it may share a list or the like with another name, which equal values hide."""
        symbol, change = Symbol(path, qualname), self.change
        versions = (
            (change.old, self.old, symbol),
            (change.new, self.new, change.matching.now(symbol)),
        )
        return _is_mutable(self.old[self.name_of(*symbol)]) and any(
            self._takes_a_mutable(*each) for each in versions
        )

    def _takes_a_mutable(self, code: Code, surface: Surface, symbol: Symbol) -> bool:
        """From another name, be it by way of the functions that make it."""
        outline, called = code.outline(symbol.path), called_at_import(code, *symbol)
        if outline.is_import(symbol.qualname) or called is None:
            return True
        read = [(symbol.path, word) for word in outline.reads.get(symbol.qualname, ())]
        read += ((each.path, word) for each in called for word in each.mentions)
        entries = (surface.get(self.name_of(*name)) for name in read)
        return any(_is_mutable(each) for each in entries if each)

    def _expressions(self, path: str, qualname: str) -> list[ast.expr]:
        outlines = self.change.old.outline(path), self.change.new.outline(path)
        nodes = (node for each in outlines for node in each.nodes.get(qualname, ()))
        return [value for node in nodes if (value := getattr(node, "value", None))]

    def _counts_as_a_base(self, name: str) -> bool:
        """One that only lends its members, or that only one version has, is judged by what its
        heirs find in it. `ABC` is by its metaclass, and `Generic` by the class's type variables."""
        if not self.change.old.is_ours(name.partition(":")[0]):
            return name not in ("abc:ABC", "typing:Generic")
        return name in self.shared and not only_lends(self.change.new, Symbol(*self.place_of(name)))

    def _differs_steadily(self, name: str) -> bool:
        old, new = self.old[name], self.new[name]
        ours, theirs, again = (each.get("facts") for each in (old, new, self.again.get(name, {})))
        if old["kind"] != new["kind"] or not (ours and theirs and again):
            return old["kind"] != new["kind"]
        return compare(ours, theirs, [again]) is Likeness.DIFFERENT


def _is_mutable(entry: Entry) -> bool:
    facts = str(entry.get("facts", "'list'"))
    kinds = ("list", "dict", "set", "object", "call")
    is_a_hint = facts.startswith("['hint'")
    return (
        entry["kind"] == "value" and not is_a_hint and any(f"'{kind}'" in facts for kind in kinds)
    )


def _facts(entry: Entry) -> tuple[str, str | None]:
    return entry["kind"], entry["digest"]


def _under_old_names(change: Change, new: Surface) -> Surface:
    """What moved, unless it was public and its old name no longer leads to it."""
    matching, found = change.matching, dict[str, Entry]()

    def name_of(symbol: Symbol) -> str:
        return f"{change.old.module_name(symbol.path)}:{symbol.qualname}"

    for was, now in matching.became.items():
        top = Symbol(was.path, was.qualname.partition(".")[0])
        if change.old.is_private(*top) or name_of(top) in new:
            members = (name for name in new if f"{name}.".startswith(f"{name_of(now)}."))
            found |= {name_of(was) + name.removeprefix(name_of(now)): new[name] for name in members}
    return found


def _without_lone_bases(surface: Surface, counts: Callable[[str], bool]) -> Surface:
    found = dict(surface)
    for name, entry in surface.items():
        if entry["kind"] == "class" and "facts" in entry:
            leaves = (node for _, node in walk(entry["facts"]) if not node.children)
            bases = [each for each in leaves if each.kind != Kind.NAME or counts(each.data)]
            found[name] = {**entry, "digest": str(bases)}
    return found
