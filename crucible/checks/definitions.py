"""What a function or a class may change by coming or going, or by what it relies on."""

import ast
from collections.abc import Iterable, Iterator

from crucible.change import classes
from crucible.change.changed import Changed
from crucible.change.code import Code, Definition
from crucible.change.configuration import changed_by
from crucible.change.lineages import class_difference, is_converted
from crucible.change.obligations import Change, ObligationKind
from crucible.change.toplevel import impurity, readers_at_import
from crucible.change.users import (
    computed_user,
    computing,
    hidden_user,
    keyword_forwarder,
    users_of,
)
from crucible.checks.decorators import other_decorators
from crucible.checks.results import Result, ResultBuilder
from crucible.checks.surfaces import Surfaces
from crucible.doubts.bodies import Bodies
from crucible.doubts.surroundings import is_pickled
from ouroboros.records.reasons import Reason
from ouroboros.syntax.frames import moved_frames
from ouroboros.syntax.names import is_special
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.reflection import Hazard, noticing
from ouroboros.syntax.source import is_private
from ouroboros.syntax.trees import running

A_LIBRARY = "a library that is given its class"
MODULE_HOOKS = ("__getattr__", "__dir__", "__path__")
GENERATED = ("__eq__", "__hash__", "__lt__", "__repr__", "__setattr__", "__slots__")


class Definitions:
    def __init__(self, change: Change, surfaces: Surfaces) -> None:
        self.change, self.surfaces = change, surfaces
        self.codes, self.matching = (change.old, change.new), change.matching

    def function(self, answer: ResultBuilder) -> Result | None:
        changed = answer.obligation.function
        assert changed is not None
        versions = self._versions(changed)
        if result := other_decorators(versions, answer):
            return result
        definitions = [each for _, each in versions]
        if len(definitions) == 2 and (user := keyword_forwarder(self.change.old, *definitions)):
            reader = f"`{user.name}`, which passes its caller's keywords on,"
            return answer.not_run(Reason.HIDDEN_READER, what="A parameter's name", reader=reader)
        for default in () if changed.only_moved else _unsteady_defaults(versions):
            return answer.not_run(Reason.INCOMPARABLE, why=f"comes from `{default}`")
        for name in () if changed.only_moved else self._varying_reads(changed):
            return answer.not_run(Reason.EFFECT_UNSEEN, swap=name)
        if len(versions) == 2 and versions[0][1].key == versions[1][1].key:
            hazards = moved_frames(*self.codes, Symbol(*changed.definition.key))
            if result := _first_plain(answer, hazards):
                return result
        if len(versions) == 2 and changed.comparable:
            return self.left_its_place(answer)
        return self.comes_or_goes(answer, added=changed.old is None)

    def class_(self, answer: ResultBuilder) -> Result | None:
        symbol = Symbol(answer.obligation.path, answer.obligation.qualname)
        old, new = self.matching.counterparts(symbol) or (symbol, symbol)
        if not (self.change.old.is_class(old) and self.change.new.is_class(new)):
            added = self.change.new.is_class(symbol)
            if actor := classes.registrar(self.codes[added], symbol):
                what = f"A class with `{actor}` came or went"
                return answer.not_run(Reason.ACTS_AT_IMPORT, what=what)
            return self.comes_or_goes(answer, added)
        if symbol != old:
            return None  # its old name answers for it
        if why := class_difference(self.matching, old) or self._newly_generated(old):
            return answer.not_run(Reason.CLASS_CHANGED, name=old.qualname, why=why)
        if self.matching.is_at_old_place(old):
            return None
        if is_pickled(Bodies(self.change.old), old):
            condition = f"`{old.name}` is pickled, and is gone from the place that stored ones name"
            remedy = "import it there under its old name"
            return answer.not_run(Reason.STORED_OBJECTS, condition=condition, remedy=remedy)
        return self.left_its_place(answer)

    def _newly_generated(self, kind: Symbol) -> str | None:
        prefix = f"{self.surfaces.name_of(*kind)}."
        for name in GENERATED if is_converted(self.matching, kind) else ():
            if (prefix + name in self.surfaces.old) != (prefix + name in self.surfaces.new):
                return f"only one version has `{name}`"
        return None

    def left_its_place(self, answer: ResultBuilder) -> Result | None:
        """For a definition that moved: whether a string or a computed name still aims there."""
        symbol = Symbol(answer.obligation.path, answer.obligation.qualname.partition("#")[0])
        if symbol.owner.qualname or self.matching.is_at_old_place(symbol):
            return None
        if reader := self._hidden_user(self.change.old, symbol):
            return answer.not_run(Reason.HIDDEN_READER, what="Its place", reader=reader)
        return None

    def _hidden_user(self, code: Code, symbol: Symbol) -> str | None:
        """A string that named it may have gone with it."""
        if code is self.change.old and not self.change.new.named_in(symbol.path, symbol.name):
            return computed_user(code, *symbol)
        is_new = code is self.change.new and is_private(symbol.name) and not is_special(symbol.name)
        if is_new and not code.named_in(symbol.path, symbol.name):
            return computing(code.may_compute_new(symbol.path, symbol.name))
        return hidden_user(code, *symbol)

    def _is_part_of_a_dataclass(self, member: Symbol) -> bool:
        """A field, or a method that only one version writes out."""
        owner = (self.matching.counterparts(member.owner) or [member.owner])[0]
        if not (member.owner.qualname and is_converted(self.matching, owner)):
            return False
        outlines = (code.outline(member.path) for code in self.codes)
        own = (each for each in outlines if member.owner.qualname in each.classes)
        is_field = any(member.name in each.fields(member.owner.qualname) for each in own)
        is_generated = self.surfaces.name_of(*member) in self.surfaces.shared
        return is_field or is_generated or member.name == "__post_init__"

    def comes_or_goes(self, answer: ResultBuilder, added: bool) -> Result | None:
        path, qualname = answer.obligation.path, answer.obligation.qualname.partition("#")[0]
        code, (owner, _, key) = self.codes[added], qualname.rpartition(".")
        if not (self.stays(path, owner) if owner else all(path in c.files for c in self.codes)):
            return None  # it came or went with its class or its file
        if self._is_part_of_a_dataclass(Symbol(path, qualname)) or key in ("__all__", "__module__"):
            return None
        surface = self.surfaces.new if added else self.surfaces.old
        overrides = surface.get(self.surfaces.name_of(path, qualname), {}).get("overrides")
        is_only_imported = answer.obligation.kind is ObligationKind.IMPORT and not owner
        if overrides or (key in MODULE_HOOKS if is_only_imported else is_special(key)):
            how = "new" if added else "gone or called in another way"
            return answer.not_run(Reason.OVERRIDES, how=how)
        if answer.obligation.kind is not ObligationKind.IMPORT and code.is_private(path, qualname):
            is_in_both = all(qualname in c.namespace(path)["defined"] for c in self.codes)
            hazards = () if is_in_both else noticing(code, Symbol(path, qualname))
            if result := _first_plain(answer, hazards):
                return result
        reader = (
            None
            if answer.obligation.kind is ObligationKind.IMPORT
            else self._hidden_user(code, Symbol(path, qualname))
        )
        if owner and (heir := classes.overrider(code, Symbol(path, owner), key)):
            reader = f"`{heir}`, which has a member of that name,"
        hook = classes.forwarder(code, Symbol(path, owner)) if owner else None
        if hook and not is_private(key):
            reader = f"`{hook.qualname}.__getattr__`, which answers for missing names,"
        if added and not (owner or is_private(key)) and _may_answer(self.change.old, path, key):
            reader = "the module's `__getattr__`, which answers for missing names,"
        if owner and not any(readers_at_import(code, path, qualname)):
            wrappers = classes.wrappers(code, code.lineage(Symbol(path, owner)))
            has_foreign_base = any(classes.may_register(code, *each) for each in wrappers)
            is_dead = code.is_private(path, qualname) and not has_foreign_base and not added
            if not (is_dead or any(users_of(code, path, qualname))) or (
                has_foreign_base and not is_private(key)
            ):
                reader = reader or A_LIBRARY
        what = "What the name means"
        return answer.not_run(Reason.HIDDEN_READER, what=what, reader=reader) if reader else None

    def stays(self, path: str, owner: str) -> bool:
        is_matched = self.matching.counterparts(Symbol(path, owner)) is not None
        return is_matched or all(owner in code.outline(path).classes for code in self.codes)

    def _versions(self, changed: Changed) -> list[tuple[Code, Definition]]:
        sides = zip(self.codes, (changed.old, changed.new), strict=True)
        return [(code, side.definition) for code, side in sides if side]

    def _varying_reads(self, changed: Changed) -> Iterator[str]:
        """What only one version reads, and a subclass, a setter or another machine may vary."""
        lone = [each for each in self.change.reach.changed if len(each.sides) == 1]
        related = [changed, *(self.change.reach.changed if changed in lone else lone)]
        for code, definition in self._versions(changed):
            others = (d for each in related for c, d in self._versions(each) if c is not code)
            theirs = {word for each in others for word in each.mentions}
            path, owner = definition.path, ".".join(definition.function.classes)
            for node in running(definition.node):
                match node:
                    case ast.Attribute(ast.Name("self" | "cls"), name) if f".{name}" not in theirs:
                        if owner and classes.overrider(code, Symbol(path, owner), name):
                            yield ast.unparse(node)
                    case ast.Name(name, ast.Load()) if name not in theirs:
                        if self._varies(code, path, node):
                            yield name
                    case ast.Attribute(ast.Name(), name, ast.Load()) if f".{name}" not in theirs:
                        if self._varies(code, path, node):
                            yield ast.unparse(node)

    def _varies(self, code: Code, path: str, node: ast.expr) -> bool:
        there, name = code.resolve(path, node) or ("", "")
        if not there or not all(name in each.outline(there).assigned for each in self.codes):
            return False
        is_set = any(name in changed_by(each) for each in code.definitions(there).values())
        is_set = is_set or any(code.rebinders(Symbol(there, name)))
        return is_set or bool(impurity(code, there, name))


def _may_answer(code: Code, path: str, name: str) -> bool:
    """Whether the module's `__getattr__` spells the name, or looks up whatever it is asked for."""
    hook = code.definitions(path).get("__getattr__")
    return bool(hook and ("getattr" in hook.mentions or name in code.outline(path).strings))


def _first_plain(answer: ResultBuilder, hazards: Iterable[Hazard]) -> Result | None:
    """No search can be relied on to show these. The others only cost a proof."""
    plain = (answer.not_run(Reason.NOTICED, what=each.what) for each in hazards if each.is_plain)
    return next(plain, None)


def _unsteady_defaults(versions: list[tuple[Code, Definition]]) -> Iterator[str]:
    """The defaults that only one version has, and whose value here says nothing of elsewhere."""
    defaults = [
        {
            ast.unparse(node): node
            for node in (*d.node.args.defaults, *d.node.args.kw_defaults)
            if node
        }
        for _, d in versions
    ]
    for (code, definition), ours, theirs in zip(versions, defaults, defaults[::-1], strict=True):
        for text, node in ours.items():
            is_unsteady = isinstance(node, ast.Lambda) or impurity(code, definition.path, "", node)
            if text not in theirs and is_unsteady:
                yield text
