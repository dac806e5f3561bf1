"""A diff, split into the obligations that a verdict has to answer for."""

import ast
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property, lru_cache
from typing import Any

from crucible.change.actions import spelt_alike
from crucible.change.annotations import annotations_in, meaning
from crucible.change.changed import Changed
from crucible.change.code import Code, Definition
from crucible.change.files import ChangedFile
from crucible.change.matching import Matching
from crucible.change.reach import Reach, find_reach
from crucible.change.renames import find_renaming
from crucible.change.toplevel import Name, readers_at_import, rebound_in
from crucible.change.unread import unread_users
from ouroboros.syntax.outline import FUTURE_ANNOTATIONS
from ouroboros.syntax.program import Symbol
from ouroboros.syntax.source import is_private
from ouroboros.syntax.trees import docstrings
from probe.messages import Renaming


class ObligationKind(StrEnum):
    FILE = auto()
    """One that cannot be judged as code: it changed, or it may use what did."""
    MODE = auto()
    """An execute bit, a link or a submodule."""
    MODULE = auto()
    """A source that changed, or that uses a changed name at import: it must load as before."""
    ACTION = auto()
    """A statement that runs at import and binds no name of its own."""
    IMPORT = auto()
    BINDING = auto()
    DOCSTRING = auto()
    ANNOTATION = auto()
    FUNCTION = auto()
    STATEMENT = auto()
    """Or one of its branches."""
    SWAP = auto()


@dataclass(frozen=True, eq=False)
class Obligation:
    kind: ObligationKind
    path: str
    qualname: str = ""
    """What it belongs to. Empty for the file itself."""
    function: Changed | None = None
    detail: Any = None
    """The `ChangedFile`, `UnreadUser`, `Site` or `Swap`, or the two sides of what differs."""


@dataclass(frozen=True)
class Change:
    """All that can be known of a change without running it, and what importing it has added."""

    files: Sequence[ChangedFile]
    old: Code
    new: Code
    differing: Collection[Name] = ()
    """Values that turned out to differ, or could not be shown not to."""
    same: Collection[Name] = ()
    """Names that are bound in another way, and turned out to have the same value."""
    equal: Collection[Name] = ()
    """Those, and the ones that have an equal value which another name may share."""
    suspects: Collection[Definition] = ()
    """Functions that may read a changed docstring, annotation or member in an indirect way."""

    @cached_property
    def paths(self) -> list[str]:
        """Of the sources that changed."""
        return [f.path for f in self.files if f.is_source and f.is_applied and not f.unreadable]

    @property
    def matching(self) -> Matching:
        return _matching(self.old, self.new, tuple(self.paths))

    @cached_property
    def renaming(self) -> Renaming:
        return find_renaming(self.matching, self.paths)

    def taken_for_internal(self) -> tuple[str, ...]:
        """Those that changed, moved or went, and that their own spelling does not make private."""
        edited = (c.old.definition for c in self.reach.changed if c.old and not c.only_moved)
        symbols = dict.fromkeys((*(Symbol(*d.key) for d in edited), *self.matching.gone))
        plain = (each for each in symbols if not any(map(is_private, each.qualname.split("."))))
        return tuple(self.old.dotted_name(each) for each in plain if self.old.is_private(*each))

    @cached_property
    def reshaped_classes(self) -> frozenset[str]:
        """Those whose private attributes are not as they were, and their subclasses."""
        hidden = {
            f".{name[name.find('__') :] if '__' in name else name}"
            for name in self.renaming["hidden"]
        }
        found: set[str] = set()
        for code, path in itertools.product((self.old, self.new), self.paths):
            for method in code.definitions(path).values():
                if method.function.classes and method.mentions & hidden:
                    kind = Symbol(path, ".".join(method.function.classes))
                    found.update(each.name for each in (kind, *self.old.heirs(kind)))
        return frozenset(found)

    @cached_property
    def reach(self) -> Reach:
        found = (self.differing, self.same, self.equal, self.suspects)
        return find_reach(self.matching, self.renaming, *found)

    @cached_property
    def obligations(self) -> list[Obligation]:
        described = sorted({*self.paths, *(path for path, _ in self.reach.names)})
        return [
            *(each for file in self.files for each in self._of_file(file)),
            *self._of_unread_users(),
            *self._of_modules(),
            *(each for path in described for each in self._of_descriptions(path)),
            *(each for changed in self.reach.changed for each in _of_function(changed)),
        ]

    def of_kind(self, *kinds: ObligationKind) -> list[Obligation]:
        return [each for each in self.obligations if each.kind in kinds]

    def _of_file(self, file: ChangedFile) -> Iterator[Obligation]:
        if file.has_other_mode:
            yield Obligation(ObligationKind.MODE, file.path, detail=file)
        elif file.path not in self.paths or file.has_other_interpreter:
            yield Obligation(ObligationKind.FILE, file.path, detail=file)

    def _of_unread_users(self) -> Iterator[Obligation]:
        changed = {file.path for file in self.files}
        for user in unread_users(self.old, self.new, self.reach, self.renaming):
            if user.path not in changed:
                yield Obligation(ObligationKind.FILE, user.path, detail=user)

    def _of_modules(self) -> Iterator[Obligation]:
        names = {*rebound_in(self.old, self.new, self.paths), *self.reach.names}
        for path in sorted({*self.paths, *(path for path, _ in names), *self._affected(names)}):
            yield Obligation(ObligationKind.MODULE, path)
            actions = [[*map(spelt_alike, each)] for each in self._both(path, "actions")]
            if actions[0] != actions[1]:
                yield Obligation(ObligationKind.ACTION, path, detail=actions)
        for path, qualname in sorted(names):
            outlines = self.old.outline(path), self.new.outline(path)
            is_bound = any(qualname in each.bindings for each in outlines)
            if not is_bound and any(qualname in c.definitions(path) for c in (self.old, self.new)):
                continue  # a function, which has its own obligations
            is_import = all(o.is_import(qualname) or qualname not in o.bindings for o in outlines)
            yield Obligation(
                ObligationKind.IMPORT if is_import and is_bound else ObligationKind.BINDING,
                path,
                qualname,
            )

    def _affected(self, names: Collection[Name]) -> Iterator[str]:
        """The other files whose import may go differently."""
        new = self.new
        yield from (path for name in names for path, _ in readers_at_import(new, *name))
        for changed in self.reach.changed:  # which a module may call as it is imported
            readers = readers_at_import(new, *changed.definition.key)
            callers = (path for path, reader in readers if not new.outline(path).is_import(reader))
            yield from (path for path in callers if not path.endswith("__main__.py"))
        for path in self.paths:
            before, after = (code.outline(path).loaded for code in (self.old, new))
            yield from (new.paths[name] for name in after - before if name in new.paths)  # a cycle
            for name in (each for each in before - after if "." in each and not new.is_ours(each)):
                yield from new.paths_with(name)  # which may have relied on this import

    def _of_descriptions(self, path: str) -> Iterator[Obligation]:
        """Docstrings and annotations, of all that both versions have."""
        if path not in self.old.files:
            return
        old, new = (self._described(code, path) for code in (self.old, self.new))
        moved = {was: now for was, now in self.matching.became.items() if was.path == path}
        homes = {each: self._described(self.new, each) for each in {s.path for s in moved.values()}}
        for was, now in moved.items():
            if described := homes[now.path].get(now.qualname):
                new[was.qualname] = described
        for_checkers = self._both(path, "for_type_checkers")
        is_lazy = [FUTURE_ANNOTATIONS in each for each in for_checkers]
        if for_checkers[0] != for_checkers[1]:
            yield Obligation(ObligationKind.ANNOTATION, path, detail=("", ""))
        for name in (name for name in old if name in new):
            (old_texts, old_hints), (new_texts, new_hints) = old[name], new[name]
            if old_texts != new_texts:
                yield Obligation(
                    ObligationKind.DOCSTRING, path, name, detail=(old_texts, new_texts)
                )
            labels = [label for label in old_hints if label in new_hints]
            spelt = [
                [h and ast.unparse(h) for h in map(each.get, labels)]
                for each in (old_hints, new_hints)
            ]
            meant = [
                [
                    f"{lazy} {self._meaning(code, path, hint)}"
                    for hint in map(hints.get, labels)
                    if hint
                ]
                for code, hints, lazy in zip(
                    (self.old, self.new), (old_hints, new_hints), is_lazy, strict=True
                )
            ]
            if spelt[0] != spelt[1] or meant[0] != meant[1]:
                yield Obligation(ObligationKind.ANNOTATION, path, name, detail=meant)

    def _meaning(self, code: Code, path: str, hint: ast.expr) -> str:
        """With the statements that bind the aliases in it, which may have changed in its stead."""
        outline = code.outline(path)
        names = [node.id for node in ast.walk(hint) if isinstance(node, ast.Name)]
        ours = (name for name in names if code.is_ours(outline.origins.get(name, "")))
        if code is self.new and any((path, name) in self.reach.names for name in ours):
            return "a type from another file, which changed there"
        aliases = [
            meaning(outline.values[n], outline.origins) for n in names if n in outline.values
        ]
        return f"{meaning(hint, outline.origins)} {aliases}"

    def _described(self, code: Code, path: str) -> dict[str, tuple[list[str], dict[str, Any]]]:
        outline, found = code.outline(path), {}
        for name in ("", *outline.classes):
            body = outline.classes[name].body if name else outline.module.body
            declared = (node for node in body if isinstance(node, ast.AnnAssign))
            hints = {ast.unparse(node.target): node.annotation for node in declared}
            found[name] = outline.docstrings.get(name, []), hints
        functions = code.definitions(path).items()
        return found | {n: (docstrings(d.node), dict(annotations_in(d.node))) for n, d in functions}

    def _both(self, path: str, part: str) -> list[Any]:
        return [getattr(code.outline(path), part) for code in (self.old, self.new)]


@lru_cache(maxsize=4)
def _matching(old: Code, new: Code, paths: tuple[str, ...]) -> Matching:
    """A change is read again once it has been imported, and the matches stay the same."""
    return Matching(old, new, paths)


def _of_function(changed: Changed) -> Iterator[Obligation]:
    path, qualname = changed.definition.key
    yield Obligation(ObligationKind.FUNCTION, path, qualname, changed)
    sites = (site for side in changed.sides for site in side.marked.sites)
    for site in (each for each in sites if each.required or each.is_fed):
        yield Obligation(ObligationKind.STATEMENT, path, qualname, changed, site)
    yield from (
        Obligation(ObligationKind.SWAP, path, qualname, changed, each) for each in changed.swaps
    )
