"""The contract check: public names, signatures, defaults, decorators and values are as before."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product, starmap

from crucible.change.changed import Changed
from crucible.change.classes import asks_what_is_abstract, own_wrapper
from crucible.change.code import Code, Definition
from crucible.change.conventions import passes_on
from crucible.change.obligations import Change, Obligation, ObligationKind
from crucible.checks.decorators import spelt_out
from crucible.checks.results import Check, Result, ResultBuilder
from crucible.checks.surfaces import Surface, Surfaces
from crucible.compare.pair import Pair
from crucible.inputs.scripts import Test
from crucible.report.emitter import proven
from crucible.values.display import shown, shown_apart
from crucible.values.nodes import NONE, Kind, walk
from ouroboros.records import Counterexample
from ouroboros.records.reasons import Reason
from ouroboros.redact import redact
from ouroboros.syntax.names import mentions
from ouroboros.syntax.outline import loop_variables
from ouroboros.syntax.program import is_package
from ouroboros.syntax.source import is_private
from probe.messages import Entry


@dataclass(frozen=True)
class Breach:
    counterexample: Counterexample
    test: Test | None = None
    certain: bool = True
    """Otherwise it counts only if its test shows it: a missing member may now be inherited."""


def check_contract(change: Change, surfaces: Surfaces, pair: Pair) -> Iterator[Result]:
    breaches = Contract(change, surfaces).breaches()
    claimed = change.of_kind(
        ObligationKind.MODULE,
        ObligationKind.IMPORT,
        ObligationKind.BINDING,
        ObligationKind.FUNCTION,
    )
    # A value may differ although nothing in its file does.
    unforeseen = breaches.keys() - {surfaces.name_of(each.path, each.qualname) for each in claimed}
    claimed += (
        Obligation(ObligationKind.BINDING, *surfaces.place_of(name)) for name in sorted(unforeseen)
    )
    for obligation in claimed:
        answer = ResultBuilder(Check.CONTRACT, obligation)
        if breach := breaches.get(surfaces.name_of(obligation.path, obligation.qualname)):
            example = breach.counterexample.but(test=breach.test and proven(pair, breach.test))
            if example.test or breach.certain:
                yield answer.failed(Reason.CONTRACT, example, aspect=example.aspect)
            else:
                yield answer.not_run(Reason.INHERITED, example, aspect=example.aspect.capitalize())
        else:
            yield answer.passed()


class Contract:
    def __init__(self, change: Change, surfaces: Surfaces) -> None:
        self.change, self.surfaces = change, surfaces
        self.code, self.old, self.new = change.old, surfaces.old, surfaces.new

    def breaches(self) -> dict[str, Breach]:
        """By `module:qualname`."""
        loaded = {name.partition(":")[0] for name in self.new}
        missing = (
            name
            for name in self.old.keys() - self.new.keys()
            # A module that is still there, and that nothing loads now, is the imports check's.
            if (module := name.partition(":")[0]) in loaded
            or self.code.paths.get(module) in self.change.paths
        )
        gone = {*missing}
        whole = (name for name in gone if name.rpartition(".")[0] not in gone)  # or with its class
        names = sorted(filter(self.is_public, (*whole, *self.surfaces.differing)))
        outermost = [name for name in names if name.rpartition(".")[0] not in names]
        declared = dict(
            each for changed in self.change.reach.changed for each in self._declared(changed)
        )
        changed = (name for name in outermost if not self._only_offers_more(name))
        kinds = (self._unhashable, self._other_layouts, self._other_aliases)
        implied = dict(each for kind in (*kinds, self._unlisted, self._unbound) for each in kind())
        return declared | implied | {name: self._breach(name) for name in changed}

    def _only_offers_more(self, name: str) -> bool:
        """As a longer `__all__` does, or a property that keeps its value and can be set."""
        old, new = self.old[name], self.new.get(name)
        if new and name.endswith(":__all__"):
            before, after = (
                {str(n.data) for _, n in walk(e.get("facts", NONE))} for e in (old, new)
            )
            return "facts" in old and before <= after
        return bool(new and (old["kind"], new["kind"]) == ("property", "cached_property"))

    def _unhashable(self) -> Iterator[tuple[str, Breach]]:
        """A class loses its hash when it gains `__eq__`, as a dataclass does by default."""
        for member in sorted(self.new.keys() - self.old.keys()):
            name, _, key = member.rpartition(".")
            if key == "__hash__" and self.new[member].get("facts") == NONE and name in self.old:
                module, _, qualname = name.partition(":")
                check = f"assert sys.modules[{module!r}].{qualname}.__hash__ is not None"
                test = Test("contract", (f"import {module}",), (check,))
                difference = _difference(name, "whether it can be hashed", "it can", "it cannot")
                if self.is_public(name):
                    yield name, Breach(difference, test, certain=False)

    def _other_layouts(self) -> Iterator[tuple[str, Breach]]:
        """One base without `__slots__` gives every instance a dictionary."""
        for name in sorted(self.surfaces.shared):
            old, new = (each[name].get("has_dict") for each in (self.old, self.new))
            if {old, new} == {True, False} and self.is_public(name):
                module, _, qualname = name.partition(":")
                check = f"assert bool(sys.modules[{module!r}].{qualname}.__dictoffset__) is {old}"
                answers = ("they do" if each else "they do not" for each in (old, new))
                difference = _difference(name, "whether its instances take any attribute", *answers)
                yield name, Breach(difference, Test("contract", (f"import {module}",), (check,)))

    def _other_aliases(self) -> Iterator[tuple[str, Breach]]:
        """`except` and `isinstance` see whether two names are of one class."""
        classes = sorted(name for name in self.surfaces.shared if self.old[name]["kind"] == "class")
        old, new = ({n: each[n].get("identity") for n in classes} for each in (self.old, self.new))
        for name, other in product([each for each in classes if old[each] != new[each]], classes):
            were, are = (each[name] == each[other] for each in (old, new))
            if were != are and self.is_public(name) and self.is_public(other):
                what = f"whether it is `{other.partition(':')[2]}` itself"
                yield name, _relation(name, other, "{} is {}", what, were)

    def _unbound(self) -> Iterator[tuple[str, Breach]]:
        """`import *` fails on a name in `__all__` that leads nowhere."""
        for listing in sorted(name for name in self.new if name.endswith(":__all__")):
            module = listing.partition(":")[0]
            before, after = (_listed(each, listing) - each.keys() for each in (self.old, self.new))
            lost = (
                e for e in after - before if e.replace(":", ".") not in self.change.new.importable
            )
            if f"{module}:__getattr__" not in self.new and (name := min(lost, default=None)):
                test = Test("contract", (), (f"exec('from {module} import *', {{}})",))
                lacks = f"it lacks `{name.partition(':')[2]}`"
                difference = _difference(listing, "whether `import *` works", "it does", lacks)
                yield listing, Breach(difference, test, certain=False)

    def _unlisted(self) -> Iterator[tuple[str, Breach]]:
        """A first `__all__` takes from `import *` whatever it leaves out."""
        for listing in sorted(
            n for n in self.new.keys() - self.old.keys() if n.endswith(":__all__")
        ):
            module, listed = listing.partition(":")[0], _listed(self.new, listing)
            own = (
                n for n in self.surfaces.shared - listed if re.fullmatch(rf"{module}:[^\W_]\w*", n)
            )
            if left := next(filter(self.is_public, sorted(own)), None):
                key = left.partition(":")[2]
                check = f"exec('from {module} import *; {key}', {{}})"
                difference = _difference(
                    listing, f"whether `import *` gives `{key}`", "it does", "it does not"
                )
                yield listing, Breach(difference, Test("contract", (), (check,)), certain=False)

    def is_public(self, name: str) -> bool:
        module, (path, qualname) = name.partition(":")[0], self.surfaces.place_of(name)
        if self.code.is_private(path, qualname) or qualname in loop_variables(
            self.code.module(path)
        ):
            return False
        declared = self.old.get(f"{module}:__all__", {}).get("facts")
        if f"{module}:{qualname}" in _listed(self.old, f"{module}:__all__"):
            return True
        entry, hidden = self.old[name], any(map(is_private, module.split(".")))
        if qualname in self.code.outline(path).origins:
            # A package's imports of its own names are its interface. Other imports are details.
            is_own = not entry.get("borrowed") and entry["kind"] != "module"
            is_own &= self.code.is_ours(self.code.outline(path).origins[qualname])
            is_export = is_package(path) or (not hidden and passes_on(self.code, path, qualname))
            return is_export and not declared and is_own
        return entry["kind"] != "module" and (not hidden or "." in qualname or name in self.new)

    def _declared(self, changed: Changed) -> Iterator[tuple[str, Breach]]:
        if not (changed.old and changed.new) or changed.definition.private:
            return
        versions = changed.old.definition, changed.new.definition
        name = self.surfaces.name_of(*versions[0].key)
        before, after = map(_declaration, (self.change.old, self.change.new), versions)
        # Every subclass that could be made before has its own, and still can be.
        concrete = before.replace("@abc.abstractmethod ", "")
        if after != before and (after != concrete or asks_what_is_abstract(self.code)):
            yield name, Breach(_difference(name, "its declaration", before, after))
        before, after = (f"({ast.unparse(each.node.args)})" for each in versions)
        if before != after and not self.surfaces.can_compare(name):
            yield name, Breach(_difference(name, "its signature", before, after), certain=False)

    def _other_public_base(self, name: str) -> Breach | None:
        """`isinstance` and `except` see that, whatever private bases came or went beside it."""
        before, after = (_bases(each[name]) for each in (self.old, self.new))
        for base in (each for each in (*before, *after) if (each in before) != (each in after)):
            if base in self.surfaces.shared and self.is_public(base):
                what = f"whether it is a `{base.partition(':')[2]}`"
                return _relation(name, base, "issubclass({}, {})", what, base in before)
        return None

    def _breach(self, name: str) -> Breach:
        old, new = self.old[name], self.new.get(name)
        module, _, qualname = name.partition(":")
        if new and (breach := self._other_public_base(name)):
            return breach
        owner, _, key = qualname.rpartition(".")
        holder = f"sys.modules[{module!r}].{owner}".removesuffix(".")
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
            check = f"str(signature_of({holder}.{key})) == {before!r}"
        else:
            aspect = "its value" if old["kind"] == "value" else "its metaclass and bases"
            before, after = shown_apart(old.get("facts"), new.get("facts"))
            check = f"repr({holder}.{key}) == repr({shown(old.get('facts'))})"
        test = Test("contract", (f"import {module}",), (f"assert {check}",))
        certain = new is not None and (
            old["kind"] != "value" or bool(old.get("plain") and new.get("plain"))
        )
        difference = _difference(name, aspect, before, after)
        if new and _only_names_its_options(old, new):
            return Breach(difference, certain=False)
        versions = ((self.code, old), (self.change.new, new)) if new else ()
        if "signature" not in old and any(starmap(_names_private_code, versions)):
            return Breach(difference, certain=False)
        return Breach(difference, test, certain and name not in self.surfaces.noisy)


def _relation(name: str, other: str, template: str, aspect: str, held: bool) -> Breach:
    """Between two classes, which holds in one version only."""
    modules, names = zip(*(each.split(":") for each in (name, other)), strict=True)
    check = template.format(*map("sys.modules[{!r}].{}".format, modules, names))
    imports = tuple(f"import {each}" for each in dict.fromkeys(modules))
    difference = _difference(
        name, aspect, *("it is" if e else "it is not" for e in (held, not held))
    )
    return Breach(difference, Test("contract", imports, (f"assert ({check}) is {held}",)), False)


def _listed(surface: Surface, listing: str) -> set[str]:
    """The names in an `__all__`, as a surface spells them."""
    nodes = (node for _, node in walk(surface.get(listing, {}).get("facts", NONE)))
    return {f"{listing.partition(':')[0]}:{each.data}" for each in nodes if each.kind == Kind.STR}


def _declaration(code: Code, definition: Definition) -> str:
    keyword = "async def" if isinstance(definition.node, ast.AsyncFunctionDef) else "def"
    named = zip(definition.node.decorator_list, spelt_out(code, definition), strict=True)
    # Calls show what the project's own wrapper does, and `wraps` keeps the rest.
    own = {
        node: own_wrapper(code, definition.path, node) for node in definition.node.decorator_list
    }
    shown = (text for node, text in named if not _uses_wraps(own[node]))
    decorators = (f"@{text}".replace("functools.cached_property", "property") for text in shown)
    return " ".join((*decorators, keyword))


def _uses_wraps(decorator: ast.AST | None) -> bool:
    return decorator is not None and not mentions(decorator).isdisjoint({"wraps", ".wraps"})


def _only_names_its_options(old: Entry, new: Entry) -> bool:
    """Whether it takes by name what `**options` took. Every call fits as it did."""
    before, after = (each.get("facts", NONE)[2:] for each in (old, new))
    gained = [each for each in after if each not in before]
    are_optional = all(len(each) == 5 and ["str", "KEYWORD_ONLY"] in each for each in gained)
    takes_any = "signature" in old and any(["str", "VAR_KEYWORD"] in each for each in before)
    return takes_any and are_optional and before == [each for each in after if each in before]


def _names_in(entry: Entry) -> list[str]:
    return [node.data for _, node in walk(entry.get("facts", NONE)) if node.kind == Kind.NAME]


def _bases(entry: Entry) -> list[str]:
    return _names_in(entry) if entry["kind"] == "class" else []


def _names_private_code(code: Code, entry: Entry) -> bool:
    """Such a function or base may have been renamed or extracted, which no caller can tell."""
    return any(map(code.is_private_variable, _names_in(entry)))


def _difference(name: str, aspect: str, before: str, after: str) -> Counterexample:
    call = name.replace(":", ".")
    return Counterexample(
        call=call, aspect=aspect, incumbent=redact(before), challenger=redact(after)
    )
