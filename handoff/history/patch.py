"""Applying a rewrite to code that has changed since it was made.

Lines that merge cleanly can still be wrong together, so the names are checked too.
"""

import builtins
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from handoff.history.merge import Conflict, merge_lines
from handoff.history.outline import Outline, differences, outline
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import Proposed
from ouroboros.records import Edits, Version
from ouroboros.syntax import source
from ouroboros.target.clone import Clone


@dataclass(frozen=True)
class Patch:
    """The same files, before and after a change."""

    before: Edits
    after: Edits

    @classmethod
    def of(cls, ledger: Ledger, proposed: Proposed) -> "Patch":
        return cls(ledger.recall(proposed.before), ledger.recall(proposed.after))

    def rebased(self, clone: Clone, version: Version) -> Edits:
        """The edits that make this change to `version`; none if it has them. Raises Conflict."""
        current = {path: clone.read(version, path) for path in self.after}
        if current == self.before:
            return self.after
        try:
            meanwhile = Patch(self.before, current)
            merged = {path: self._merged(meanwhile, path) for path in self.after}
            edits = {path: new for path, new in merged.items() if new != current[path]}
            if edits:
                self.require_independent(meanwhile, bodies=False)
        except source.Unreadable as error:
            raise Conflict(f"the result {error}") from error
        return edits

    def require_independent(self, other: "Patch", *, bodies: bool = True) -> None:
        """Raise Conflict if either change uses a name that the other alters.

        With `bodies`, a private helper that changed along with other code counts as altered:
        its behaviour may have moved to or from its callers.
        """
        for user, owner in ((self, other), (other, self)):
            for path, name in owner._altered(bodies):
                agreed = user.changes.get(path, {}).get(name) == owner.changes[path][name]
                if not agreed and name.rpartition(".")[2] in user._mentions:
                    raise Conflict(f"one change alters `{name}`, which the other uses")

    @cached_property
    def changes(self) -> dict[str, Outline]:
        return {
            path: differences(old, outline(self.after[path])) for path, old in self._old.items()
        }

    @cached_property
    def _old(self) -> dict[str, Outline]:
        return {path: outline(self.before[path]) for path in self.after}

    @cached_property
    def _mentions(self) -> set[str]:
        bindings = (bound for changed in self.changes.values() for bound in changed.values())
        return {name for bound in bindings for definition in bound for name in definition.mentions}

    def _altered(self, bodies: bool) -> list[tuple[str, str]]:
        changed = [(path, name) for path in self.changes for name in self.changes[path]]
        existing = [(path, name) for path, name in changed if name in self._old[path]]
        reshaped = [
            (path, name)
            for path, name in existing
            if not {d.shape for d in self._old[path][name]}
            <= {d.shape for d in self.changes[path][name]}
        ]
        shadowing = [(p, n) for p, n in changed if (p, n) not in existing and hasattr(builtins, n)]
        helpers = [(p, n) for p, n in existing if source.is_private(n.rpartition(".")[2])]
        return reshaped + shadowing + (helpers if bodies and len(existing) > 1 else [])

    def _merged(self, meanwhile: "Patch", path: str) -> bytes | None:
        ancestor, ours, theirs = self.before[path], meanwhile.after[path], self.after[path]
        if ours in (ancestor, theirs):
            return theirs
        if ancestor is None or ours is None or theirs is None:
            raise Conflict(f"{path} was added or deleted")
        mine, others = self.changes[path], meanwhile.changes[path]
        for name in sorted(mine.keys() & others.keys()):
            if mine[name] != others[name]:
                raise Conflict(f"both change `{name or path}`")
        if mine and all(others.get(name) == bound for name, bound in mine.items()):
            return ours
        merged = merge_lines(ancestor, ours, theirs)
        if differences(self._old[path], outline(merged)) != {**others, **mine}:
            raise Conflict(f"the lines of {path} merge into something that neither change meant")
        return merged


def stacked(
    clone: Clone, version: Version, patches: Mapping[str, Patch]
) -> tuple[Version, list[str]]:
    """With each of these rivals that fits beside those before it, and the keys of those."""
    taken: list[str] = []
    for key, patch in patches.items():
        try:
            for other in taken:
                patch.require_independent(patches[other])
            version = version.plus(patch.rebased(clone, version))
        except Conflict:
            continue
        taken.append(key)
    return version, taken
