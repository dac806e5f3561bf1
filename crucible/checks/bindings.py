"""A changed variable passes only if its value is the same, or all its readers are judged."""

import ast

from crucible.change.annotations import meaning
from crucible.change.classes import head
from crucible.change.conventions import is_type_variable
from crucible.change.obligations import Change, ObligationKind
from crucible.change.toplevel import impurity
from crucible.change.users import hidden_user, is_only_called, users_of
from crucible.checks.definitions import A_LIBRARY, Definitions
from crucible.checks.results import Result, ResultBuilder
from crucible.checks.surfaces import Surfaces
from ouroboros.records.reasons import Reason
from ouroboros.syntax.names import dotted
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.source import is_private


class Bindings:
    def __init__(self, change: Change, surfaces: Surfaces, definitions: Definitions) -> None:
        self.change, self.surfaces, self.definitions = change, surfaces, definitions
        self.codes = change.old, change.new

    def binding(self, answer: ResultBuilder) -> Result | None:
        path, qualname = answer.obligation.path, answer.obligation.qualname
        if any(qualname in code.outline(path).classes for code in self.codes):
            return self.definitions.class_(answer)
        old, new = (code.outline(path).bindings.get(qualname) for code in self.codes)
        if pair := self.change.matching.counterparts(Symbol(path, qualname)):
            return self._moved(answer, *pair) if pair[0] == (path, qualname) else None
        if qualname == "__all__":
            return None  # the contract check answers for it
        if (
            old != new
            and answer.obligation.kind is ObligationKind.BINDING
            and not self._is_quiet(Symbol(path, qualname))
        ):
            for source in filter(None, (impurity(code, path, qualname) for code in self.codes)):
                what = f"It is computed anew from `{source[:60]}`"
                return answer.not_run(Reason.ACTS_AT_IMPORT, what=what)
        values = (code.outline(path).values.get(qualname) for code in self.codes)
        if self._is_respelt(path, qualname) or all(map(is_type_variable, values)):
            return None
        if self.change.matching.leads_to_the_same(Symbol(path, qualname)):
            return None
        if old == new and self._imports_a_private_function(path, qualname):
            return None
        name = self.surfaces.name_of(path, qualname)
        if name in self.surfaces.shared and (why := self._why_unsure(path, qualname, old != new)):
            return answer.not_run(Reason.INCOMPARABLE, why=why)
        if outside := self.surfaces.may_vary(path, qualname):
            what = f"What it is computed from changed, and it also depends on `{outside[:60]}`"
            return answer.not_run(Reason.ACTS_AT_IMPORT, what=what)
        if self.surfaces.is_equal(path, qualname):
            return None
        if not (old and new) and (result := self.definitions.comes_or_goes(answer, added=not old)):
            return result
        if (old or name in self.surfaces.old) and (reader := self._unjudged_reader(answer)):
            return answer.not_run(Reason.HIDDEN_READER, what="Its value", reader=reader)
        return None

    def _imports_a_private_function(self, path: str, name: str) -> bool:
        """That has obligations of its own, and so have its users here."""
        for code in self.codes:
            meant = code.resolve(path, name) if code.outline(path).is_import(name) else None
            function = meant and code.definitions(meant.path).get(meant.qualname)
            if not (function and function.private and is_only_called(code, function)):
                return False
        return True

    def _moved(self, answer: ResultBuilder, old: Symbol, new: Symbol) -> Result | None:
        """If its value is another now, its readers are changed functions."""
        matching = self.change.matching
        if old.qualname in self.change.old.functions(old.path):
            return None
        if not matching.are_alike(old, new):
            for source in filter(None, map(impurity, self.codes, *zip(old, new, strict=True))):
                what = f"It is computed anew from `{source[:60]}`"
                return answer.not_run(Reason.ACTS_AT_IMPORT, what=what)
            if self.surfaces.name_of(*old) not in self.surfaces.shared:
                return answer.not_run(Reason.INCOMPARABLE, why="could not be read")
            if why := self._why_unsure(*old, is_rebound=False):
                return answer.not_run(Reason.INCOMPARABLE, why=why)
        is_copied = not old.owner.qualname and matching.is_at_old_place(old)
        if is_copied and (line := next(self.change.new.rebinders(new), None)):
            why = f"is set at {line}, and the copy under its old name does not follow"
            return answer.not_run(Reason.INCOMPARABLE, why=why)
        return self.definitions.left_its_place(answer)

    def _why_unsure(self, path: str, qualname: str, is_rebound: bool) -> str | None:
        """For a name that both versions have."""
        if why := self.surfaces.why_incomparable(path, qualname):
            return why
        if self.change.old.is_private(path, qualname):
            return None
        if not self.surfaces.is_equal(path, qualname):
            return "is another object, which outsiders may use"
        is_variable = not any(code.outline(path).is_import(qualname) for code in self.codes)
        if is_rebound and is_variable and self.surfaces.is_alias(path, qualname):
            return "may be shared with another name in one version only"
        return None

    def _unjudged_reader(self, answer: ResultBuilder) -> str | None:
        """Of a private value that is gone, or is another."""
        path, qualname, code = answer.obligation.path, answer.obligation.qualname, self.change.old
        owner, _, name = qualname.rpartition(".")
        is_own = answer.obligation.kind is ObligationKind.BINDING or is_private(name)
        if is_own and (reader := hidden_user(code, path, qualname)):
            return reader
        users = [*users_of(code, path, qualname)]
        if owner and self.definitions.stays(path, owner):
            is_declared = not is_private(name) and code.outline(path).is_read_by_library(owner)
            if is_declared or not users:
                return A_LIBRARY
        edited = {each.definition.key for each in self.change.reach.changed if each.is_edited}
        edited.update(self.change.matching.gone)
        unedited = (user.name for user in users if user.key not in edited)
        return next((f"`{user}`, which was not rewritten with it," for user in unedited), None)

    def _is_quiet(self, variable: Symbol) -> bool:
        """Whether it only read something and is gone, or names the same things in another way."""
        outlines = [code.outline(variable.path) for code in self.codes]
        values = [each.values.get(variable.qualname) for each in outlines]
        if (
            values[0]
            and variable.qualname not in outlines[1].assigned | outlines[1].bindings.keys()
        ):
            return not any(isinstance(each, ast.Call) for each in ast.walk(values[0]))
        origins = [each.origins for each in outlines]
        heads = (
            value and dotted(head(value), own) for value, own in zip(values, origins, strict=True)
        )
        is_a_hint = any(str(each).startswith("typing.") for each in heads)
        is_a_type = is_a_hint and len({*map(meaning, values, origins)}) == 1
        return is_a_type or self.change.matching.are_alike(variable, variable)

    def _is_respelt(self, path: str, name: str) -> bool:
        """As `typing.Sequence` is by `collections.abc.Sequence`."""
        old, new = (code.outline(path).origins for code in self.codes)
        same = meaning(ast.Name(name), old) == meaning(ast.Name(name), new)
        return same and old.get(name) != new.get(name)
