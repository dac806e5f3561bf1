"""The declarations check: what changed outside the bodies of functions is seen by some call.

A changed name passes only if its value is the same, or if all who can read it are judged.
"""

import ast
import builtins
from collections.abc import Iterator

from crucible.change.annotations import meaning
from crucible.change.code import Code, Definition, is_special
from crucible.change.obligations import Change, Kind, Obligation
from crucible.change.outline import PLAIN_DECORATORS
from crucible.change.reach import Changed
from crucible.change.syntax import dotted, first_line
from crucible.change.toplevel import impurity, is_pure, readers_at_import
from crucible.change.users import hidden_user, users_of
from crucible.checks import descriptions
from crucible.checks.results import Answer, Check, Result
from crucible.checks.surfaces import Surfaces
from ouroboros.reasons import Reason
from ouroboros.source import is_private

DESCRIPTIONS = (Kind.DOCSTRING, Kind.ANNOTATION)
# A class of the target's that mentions one of these may take note of its subclasses.
REGISTERING = ("__init_subclass__", "__subclasses__", "metaclass")


def suspects(change: Change) -> set[Definition]:
    """Functions that may read what changed without naming it. A search of them may show that."""
    found: set[Definition] = set()
    for obligation in filter(descriptions.matters, change.of_kind(*DESCRIPTIONS)):
        found.update(descriptions.readers(change, obligation))
    for obligation in change.of_kind(Kind.BINDING):
        path, (owner, _, name) = obligation.path, obligation.qualname.rpartition(".")
        if (
            obligation.qualname in change.old.outline(path).bindings
            and (path, obligation.qualname) not in change.same
        ):
            found.update(change.old.computing(path, name))
            if owner and not any(users_of(change.old, path, obligation.qualname)):
                found.update(users_of(change.old, path, owner))
    return {each for each in found if each.key[1] in change.new.definitions(each.path)}


def check_declarations(change: Change, surfaces: Surfaces) -> Iterator[Result]:
    declarations = _Declarations(change, surfaces)
    ways = {
        Kind.MODULE: declarations.module,
        Kind.ACTION: declarations.action,
        Kind.IMPORT: declarations.binding,
        Kind.BINDING: declarations.binding,
        Kind.FUNCTION: declarations.function,
        **dict.fromkeys(DESCRIPTIONS, declarations.description),
    }
    for obligation in change.of_kind(*ways):
        answer = Answer(Check.DECLARATIONS, obligation)
        yield ways[obligation.kind](answer, obligation) or answer.passed()


class _Declarations:
    """Each method returns what stands against an obligation, if anything does."""

    def __init__(self, change: Change, surfaces: Surfaces) -> None:
        self.change, self.surfaces = change, surfaces
        self.codes = change.old, change.new

    def action(self, answer: Answer, obligation: Obligation) -> Result:
        old, new = obligation.detail
        lone = [each for each in (*new, *old) if old.count(each) != new.count(each)]
        what = (
            f"`{lone[0].splitlines()[0][:60]}` changed"
            if lone
            else "Its statements are in another order"
        )
        return answer.not_run(Reason.ACTS_AT_IMPORT, what=what)

    def module(self, answer: Answer, obligation: Obligation) -> Result | None:
        old, new = (code.outline(obligation.path).order for code in self.codes)
        if _sequence(old, new) != _sequence(new, old):
            return answer.not_run(Reason.ACTS_AT_IMPORT, what="Its statements are in another order")
        for name in sorted(self.change.reach.names):
            if (obligation.path, "") in readers_at_import(self.change.new, *name):
                return answer.not_run(
                    Reason.ACTS_AT_IMPORT, what=f"A statement uses `{name[1]}`, which changed"
                )
        return None

    def description(self, answer: Answer, obligation: Obligation) -> Result | None:
        if reader := descriptions.reader_of(self.change, obligation):
            what = "Its docstring" if obligation.kind is Kind.DOCSTRING else "An annotation"
            return answer.not_run(Reason.HIDDEN_READER, what=what, reader=reader)
        return None

    def function(self, answer: Answer, obligation: Obligation) -> Result | None:
        changed = obligation.function
        assert changed is not None
        definitions = [side.definition for side in changed.sides]
        acting = [
            [
                text
                for text, node in zip(d.decorators, d.node.decorator_list, strict=True)
                if self._acts(code, d.path, node)
            ]
            for code, side in zip(self.codes, (changed.old, changed.new), strict=True)
            if side and (d := side.definition)
        ]
        if any(acting) and (
            len(acting) == 1 or acting[0] != acting[1] or definitions[0].path != definitions[1].path
        ):
            return answer.not_run(
                Reason.ACTS_AT_IMPORT, what=f"`@{(acting[0] or acting[-1])[0]}` came, went or moved"
            )
        if default := self._other_default(changed):
            return answer.not_run(Reason.INCOMPARABLE, why=f"comes from `{default}`")
        if changed.old and changed.new and changed.comparable:
            return None
        return self._comes_or_goes(answer, obligation, added=changed.old is None)

    def binding(self, answer: Answer, obligation: Obligation) -> Result | None:
        path, qualname = obligation.path, obligation.qualname
        name, outlines = (
            self.surfaces.name_of(path, qualname),
            [code.outline(path) for code in self.codes],
        )
        if any(qualname in each.classes for each in outlines):
            return self._class(answer, obligation)
        texts = [each.bindings.get(qualname) for each in outlines]
        impure = next(filter(None, (impurity(code, path, qualname) for code in self.codes)), None)
        if impure and texts[0] != texts[1] and not self._has_moved(obligation):
            return answer.not_run(
                Reason.ACTS_AT_IMPORT, what=f"It is computed anew from `{impure[:60]}`"
            )
        if self.surfaces.is_equal(path, qualname) or self._is_respelt(obligation):
            return None
        if name in self.surfaces.shared and (why := self.surfaces.why_incomparable(path, qualname)):
            return answer.not_run(Reason.INCOMPARABLE, why=why)
        if name in self.surfaces.shared and not self.change.old.is_private(path, qualname):
            return answer.not_run(
                Reason.INCOMPARABLE, why="is another object, which outsiders may use"
            )
        if not all(texts) and (
            result := self._comes_or_goes(answer, obligation, added=not texts[0])
        ):
            return result
        return (
            self._unjudged_reader(answer, obligation)
            if texts[0] or name in self.surfaces.old
            else None
        )

    def _unjudged_reader(self, answer: Answer, obligation: Obligation) -> Result | None:
        """For a private value that is gone, or is another."""
        path, qualname, code = obligation.path, obligation.qualname, self.change.old
        owner, _, name = qualname.rpartition(".")
        edited = {each.definition.key for each in self.change.reach.changed if each.is_edited}
        users = [*users_of(code, path, qualname)]
        reader = (
            None
            if obligation.kind is Kind.IMPORT and not is_private(name)
            else hidden_user(code, path, qualname)
        )
        if owner and self._stays(path, owner) and not (users and is_private(name)):
            reader = reader or (
                "a library that is given its class"
                if not users or code.outline(path).is_read_by_library(owner)
                else None
            )
        if unedited := [user for user in users if user.key not in edited]:
            reader = reader or f"`{unedited[0].name}`, which was not rewritten with it,"
        return (
            answer.not_run(Reason.HIDDEN_READER, what="Its value", reader=reader)
            if reader
            else None
        )

    def _comes_or_goes(self, answer: Answer, obligation: Obligation, added: bool) -> Result | None:
        path, qualname, code = (
            obligation.path,
            obligation.qualname.partition("#")[0],
            self.codes[added],
        )
        owner, _, key = qualname.rpartition(".")
        if not (
            self._stays(path, owner) if owner else all(path in each.files for each in self.codes)
        ):
            return None  # it came or went with its class or its file
        entry = (self.surfaces.new if added else self.surfaces.old).get(
            self.surfaces.name_of(path, qualname), {}
        )
        if entry.get("overrides") or (is_special(key) and (key != "__all__" or not added)):
            return answer.not_run(
                Reason.OVERRIDES, how="new" if added else "gone or called in another way"
            )
        reader = (
            hidden_user(code, path, qualname)
            if obligation.kind is not Kind.IMPORT and key != "__all__"
            else None
        )
        if owner and (
            not any(users_of(code, path, qualname))
            or (not is_private(key) and self._has_foreign_base(code, path, owner))
        ):
            is_read_here = any(readers_at_import(code, path, qualname))
            reader = reader or (None if is_read_here else "a library that is given its class")
        return (
            answer.not_run(Reason.HIDDEN_READER, what="What the name means", reader=reader)
            if reader
            else None
        )

    def _class(self, answer: Answer, obligation: Obligation) -> Result | None:
        path, qualname = obligation.path, obligation.qualname
        declared = [
            (first_line(outline.classes[qualname]), outline.fields(qualname))
            for code in self.codes
            for outline in map(
                code.outline, self.change.paths if self._has_moved(obligation) else [path]
            )
            if qualname in outline.classes
        ]
        if len(declared) == 2:
            is_same = self._has_moved(obligation) and declared[0] == declared[1]
            return None if is_same else answer.not_run(Reason.CLASS_CHANGED)
        added = qualname in self.change.new.outline(path).classes
        code, node = self.codes[added], self.codes[added].outline(path).classes[qualname]
        if qualname in self.codes[not added].outline(path).bindings:
            return answer.not_run(Reason.CLASS_CHANGED)
        for part in (*node.decorator_list, *node.bases, *(each.value for each in node.keywords)):
            if self._acts(code, path, part):
                return answer.not_run(
                    Reason.ACTS_AT_IMPORT, what=f"A class with `{ast.unparse(part)}` came or went"
                )
        return self._comes_or_goes(answer, obligation, added)

    def _acts(self, code: Code, path: str, wrapper: ast.expr) -> bool:
        """Whether a decorator or a base may do more than make the function or class."""
        while isinstance(wrapper, ast.Call | ast.Subscript):
            wrapper = wrapper.func if isinstance(wrapper, ast.Call) else wrapper.value
        text, origin = ast.unparse(wrapper), dotted(wrapper, code.outline(path).origins)
        if origin and not code.is_ours(origin):
            return not is_pure(origin)
        if found := code.class_named(text.rpartition(".")[2]):
            bases = (base for base in found[1].bases if ast.unparse(base) != text)
            registers = any(
                word in ast.unparse(found[1]).replace("metaclass=ABCMeta", "")
                for word in REGISTERING
            )
            return (
                registers
                or any(code.paths_with("__subclasses__"))
                or any(self._acts(code, found[0], b) for b in bases)
            )
        return not (
            text in PLAIN_DECORATORS
            or text in vars(builtins)
            or text.endswith((".setter", ".deleter"))
        )

    def _has_foreign_base(self, code: Code, path: str, owner: str) -> bool:
        outline = code.outline(path)
        bases = outline.classes[owner].bases if owner in outline.classes else []
        found = ((base, code.class_named(ast.unparse(base).rpartition(".")[2])) for base in bases)
        return any(
            self._has_foreign_base(code, ours[0], ours[1].name)
            if ours and ours[1].name != owner
            else ast.unparse(base) != "object"
            for base, ours in found
        )

    def _other_default(self, changed: Changed) -> str | None:
        """A new default whose value here says nothing about another machine."""
        if not (changed.old and changed.new):
            return None
        old, new = (
            {
                ast.unparse(each): (code, d.path, each)
                for each in (*d.node.args.defaults, *d.node.args.kw_defaults)
                if each
            }
            for code, d in zip(
                self.codes, (changed.old.definition, changed.new.definition), strict=True
            )
        )
        for text, (code, path, node) in (
            each for each in (old | new).items() if each[0] in old.keys() ^ new.keys()
        ):
            if impurity(code, path, "", node) or isinstance(node, ast.Lambda):
                return text
        return None

    def _is_respelt(self, obligation: Obligation) -> bool:
        """As `typing.Sequence` is by `collections.abc.Sequence`."""
        name, origins = (
            obligation.qualname,
            [c.outline(obligation.path).origins for c in self.codes],
        )
        meanings = {meaning(ast.Name(name), each) for each in origins}
        return origins[0].get(name) != origins[1].get(name) and len(meanings) == 1

    def _stays(self, path: str, owner: str) -> bool:
        return all(owner in code.outline(path).classes for code in self.codes)

    def _has_moved(self, obligation: Obligation) -> bool:
        """Whether it is a class that moved, or another changed file binds it in the same words."""
        qualname = obligation.qualname
        if qualname.partition(".")[0] in self.change.renaming["moved"] and "." not in qualname:
            return True
        texts = [
            [
                o.bindings[qualname]
                for o in map(code.outline, self.change.paths)
                if qualname in o.bindings and not o.is_import(qualname)
            ]
            for code in self.codes
        ]
        return len(texts[0]) == 1 and texts[0] == texts[1] and "__name__" not in str(texts)


def _sequence(order: list[str], other: list[str]) -> list[object]:
    """Of what both versions have. Imports that stand together may be sorted in any way."""
    groups: list[set[str]] = [set()]
    for key in (key for key in order if key in other):
        if key.startswith("import "):
            groups[-1].add(key)
        else:
            groups += [{key}, set()]
    return [*groups]
