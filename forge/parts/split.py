"""From a patch to its parts: each edit or removal, with the other changes that it needs."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from forge.document import Document
from forge.parts.changes import PieceChange, changes_between
from forge.parts.names import NameUses
from forge.parts.pieces import DOCSTRING
from ouroboros.records import Edits
from ouroboros.syntax import source

LOOKUPS = {"getattr", "globals", "vars"}
"""A function that uses one of these may call a new helper without naming it."""


@dataclass(frozen=True)
class Part:
    """Parts may share a new helper, and one that needs another holds all of its changes."""

    changes: frozenset[PieceChange]
    name: str = field(compare=False)
    """What it rewrites or removes."""
    spare: frozenset[PieceChange] = field(default=frozenset(), compare=False)
    """Imports that the patch removes. Each goes once nothing uses it any more."""
    agent: str = field(default="", compare=False)
    origin: str = field(default="", compare=False)
    """The id of the candidate that it was split from."""

    @cached_property
    def id(self) -> str:
        return id_of([self])

    def needs(self, other: "Part") -> bool:
        return self.changes >= other.changes

    def calls_privately(self, other: "Part") -> bool:
        """Whether it uses a private function whose body the other rewrites, without needing it."""
        helpers = (c for c in other.changes - self.changes if c.old.nodes and c.new.nodes)
        return not other.needs(self) and any(
            helper.is_mentioned({helper.name}, user, user.new)
            for helper in helpers
            if source.is_private(helper.name) and helper.qualname in other.name.split(", ")
            for user in self.changes
        )


def changes_of(parts: Iterable[Part]) -> set[PieceChange]:
    return {change for part in parts for change in part.changes}


def id_of(parts: Iterable[Part]) -> str:
    """The same changes have the same id in every cycle, whoever proposes them."""
    told = sorted((c.path, c.qualname, c.old.text, c.new.text) for c in changes_of(parts))
    return hashlib.sha256(ascii(told).encode()).hexdigest()[:12]


def split(
    before: Edits, after: Edits, agent: str = "", origin: str = "", together: Collection[str] = ()
) -> list[Part]:
    """Smallest first. New code that nothing uses is in no part. Raises `source.Unreadable`.

    Each of `together` lists, as a part's name does, functions that must not be parted.
    """
    texts = {
        path: (Document(before.get(path) or b"").text, Document(data or b"").text)
        for path, data in sorted(after.items())
    }
    changes = [change for path, pair in texts.items() for change in changes_between(path, *pair)]
    needs = _needs(changes, texts)
    for titles in together:
        bound = {change for change in changes if _title(change) in titles.split(", ")}
        needs |= {change: needs[change] | bound for change in bound}
    spare = {change for change in changes if _is_spare(change, changes)}
    names: dict[frozenset[PieceChange], list[str]] = {}
    for change in changes:
        if change.old.nodes and change not in spare:
            names.setdefault(_closure(change, needs), []).append(_title(change))
    parts = (
        Part(closure, ", ".join(titles), frozenset(spare), agent, origin)
        for closure, titles in names.items()
    )
    return sorted(parts, key=lambda part: len(part.changes))


def _needs(
    changes: Sequence[PieceChange], texts: Mapping[str, tuple[str, str]]
) -> dict[PieceChange, set[PieceChange]]:
    old, new = (
        NameUses.of(source.shared_tree(pair[side]) for pair in texts.values()) for side in (0, 1)
    )
    added, dropped = new.written - old.words, old.written - new.words
    fresh = {path for path, (before, _) in texts.items() if not before}

    def needs(one: PieceChange, other: PieceChange) -> bool:
        return (
            other.is_mentioned(other.provided, one, one.new)
            or one.is_mentioned(one.withdrawn, other, other.old)
            or _rebinds(one, other)
            or _act_together(one, other)
            or bool(added & one.new.names.words & other.new.names.words)
            or bool(dropped & one.old.names.written & other.old.names.read)
            or (one.path == other.path and one.path in fresh and _is_preamble(other))
        )

    found = {one: {other for other in changes if needs(one, other)} for one in changes}
    wanted = {other for one in changes for other in found[one] - {one}}
    unnamed = [each for each in changes if each.provided and not each.old.text]
    for one in (each for each in changes if each.new.names.words & LOOKUPS):
        found[one] |= {each for each in unnamed if each not in wanted and each.path == one.path}
    return found


def _rebinds(one: PieceChange, other: PieceChange) -> bool:
    """One takes a name away that the other gives, as when a function moves to another file."""
    swapped = one.withdrawn & other.provided or one.provided & other.withdrawn
    return bool(swapped) and (one.path, one.scope) == (other.path, other.scope)


def _act_together(one: PieceChange, other: PieceChange) -> bool:
    """A statement that defines nothing goes with its like, and with the new table that it fills."""
    fills = one.is_mentioned(one.provided, other, other.new) and not one.old.text
    return one.path == other.path and _only_acts(other) and (_only_acts(one) or fills)


def _only_acts(change: PieceChange) -> bool:
    sides = change.old, change.new
    is_code = any(side.nodes for side in sides) and not change.name.startswith(DOCSTRING)
    return is_code and not any(side.names.defined for side in sides)


def _is_preamble(change: PieceChange) -> bool:
    return not change.new.nodes or change.name in (DOCSTRING, "from __future__")


def _is_spare(change: PieceChange, changes: Collection[PieceChange]) -> bool:
    return (
        change.kind == "import"
        and not change.new.text
        and not any(_rebinds(change, other) for other in changes)
    )


def _closure(
    start: PieceChange, needs: Mapping[PieceChange, set[PieceChange]]
) -> frozenset[PieceChange]:
    found = [start]
    for change in found:
        found += needs[change] - {*found}
    return frozenset(found)


def _title(change: PieceChange) -> str:
    return change.old.text if change.kind == "import" else change.qualname
