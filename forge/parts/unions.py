"""Which parts go together best, and the candidate that they make."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import starmap

from forge.document import Document, diff_of, difference, gain_of
from forge.lines import code_lines
from forge.parts.assembly import applied
from forge.parts.changes import PieceChange, changes_between
from forge.parts.names import NameUses
from forge.parts.split import Part, changes_of, id_of
from ouroboros.records import Edits, Size, Unit
from ouroboros.records.contest import Candidate
from ouroboros.syntax import source

Read = Callable[[str], bytes | None]
"""Gives a file of the incumbent."""
NO_RIVALS: Mapping[Unit, int] = {}
MOST_NAMED = 3  # the names must fit a commit's subject


def best_union(parts: Sequence[Part], rivals: Mapping[Unit, int] = NO_RIVALS) -> list[Part]:
    """The parts that gain most together. None of them could be left out at no loss.

    `rivals` are the gains of other contests' rewrites of single functions. A part that would
    replace one must gain more.
    """
    contested = {(u.path, u.qualname): rivals[u] for u in units_of(parts) if u in rivals}

    def worth(chosen: Collection[Part]) -> int:
        changes = changes_of(chosen)
        displaced = contested.keys() & {(change.path, change.qualname) for change in changes}
        return sum(change.gain for change in changes) - sum(map(contested.__getitem__, displaced))

    sharing = Counter(change for part in {*parts} for change in part.changes if not change.old.text)
    ranked = sorted(parts, key=lambda p: -sum(c.gain / max(1, sharing[c]) for c in p.changes))
    # Each agent's own parts come first once, so the union is never worse than the best patch.
    origins = dict.fromkeys(part.origin for part in parts)
    orders = [*(sorted(ranked, key=lambda p: p.origin != each) for each in origins), ranked]
    best = max((_pruned(_compatible(order), worth) for order in orders), key=worth)
    return [part for part in dict.fromkeys(parts) if part in best]


def units_of(parts: Iterable[Part]) -> set[Unit]:
    return {Unit(path=change.path, qualname=change.qualname) for change in changes_of(parts)}


def candidate_of(unit: Unit, parts: Sequence[Part], read: Read) -> Candidate:
    """Raises `Outdated` if the incumbent no longer has the code that a part rewrites."""
    edits = edits_of(parts, read)
    diff, gain = measured(edits, read)
    return Candidate(
        id=id_of(parts),
        unit=unit,
        agent=", ".join(dict.fromkeys(part.agent for part in parts)),
        hypothesis=_hypothesis(parts),
        edits=edits,
        diff=diff,
        gain=gain,
        parts={part.id: part.name for part in parts},
    )


def _hypothesis(parts: Sequence[Part]) -> str:
    names = dict.fromkeys(name for part in parts for name in part.name.split(", "))
    gone = {change.qualname for change in changes_of(parts) if not change.new.text}
    clauses = []
    for verb, is_gone in (("simplify", False), ("remove", True)):
        if own := [name for name in names if (name in gone) == is_gone]:
            more = f" and {len(own) - MOST_NAMED} more" if len(own) > MOST_NAMED else ""
            clauses.append(f"{verb} {', '.join(own[:MOST_NAMED])}{more}")
    text = "; ".join(clauses)
    return text[:1].upper() + text[1:]


def carried(candidate: Candidate, before: Edits, after: Edits, read: Read) -> Candidate:
    """The same rewrite of a later incumbent, less what that has already. Raises `Outdated`."""
    edits = {}
    for path in after:
        old, new, now = (Document(each or b"") for each in (before[path], after[path], read(path)))
        text = applied(now.text, changes_between(path, old.text, new.text))
        if text != now.text:
            edits[path] = now.encode(text)
    diff, gain = measured(edits, read)
    return candidate.but(edits=edits, diff=diff, gain=gain, tests=None)


def measured(edits: Edits, read: Read) -> tuple[str, Size]:
    """The diff, and the gain. That has no more lines in it than the diff shows to be gone."""
    texts = {
        p: (Document(read(p) or b"").text, Document(new or b"").text) for p, new in edits.items()
    }
    gain = sum(starmap(gain_of, texts.values()), Size())
    parts = starmap(difference, texts.values())
    shorter_by = sum(code_lines(part.before) - code_lines(part.after) for part in parts)
    if shorter_by < 0 <= gain.sloc:
        gain = Size()  # it only seems no longer, in the fixed layout
    gain = gain.but(sloc=min(gain.sloc, shorter_by))
    return "".join(diff_of(path, *pair) for path, pair in texts.items()), gain


def edits_of(parts: Collection[Part], read: Read) -> Edits:
    changes, edits = changes_of(parts), {}
    spare = {change for part in parts for change in part.spare}
    for path in sorted({change.path for change in changes}):
        document = Document(read(path) or b"")
        own = {change for change in changes if change.path == path}
        text = applied(document.text, own)
        if unused := _unused([each for each in spare if each.path == path], document.text, text):
            text = applied(document.text, own | unused)
        if text != document.text:
            edits[path] = document.encode(text)
    return edits


def _unused(imports: Collection[PieceChange], before: str, after: str) -> set[PieceChange]:
    if not imports:
        return set()
    old, new = (NameUses.of([source.shared_tree(text)]).words for text in (before, after))
    return {change for change in imports if change.withdrawn & (old - new)}


def _compatible(parts: Iterable[Part]) -> list[Part]:
    chosen: list[Part] = []
    for part in parts:
        if not any(part == other or _clash(part, other) for other in chosen):
            chosen.append(part)
    return chosen


def _clash(one: Part, other: Part) -> bool:
    pairs = ((a, b) for a in one.changes - other.changes for b in other.changes - one.changes)
    return one.origin != other.origin and any(
        a.place == b.place
        or ((a.path, a.scope) == (b.path, b.scope) and a.provided & b.provided)
        or a.is_mentioned(a.withdrawn, b, b.new)
        or b.is_mentioned(b.withdrawn, a, a.new)
        for a, b in pairs
    )


def _pruned(parts: list[Part], worth: Callable[[Collection[Part]], int]) -> list[Part]:
    """Leave out one change after another, with the parts that hold it, while nothing is lost."""
    while parts:
        changes = sorted(changes_of(parts), key=lambda change: str(change.place))
        rests = ([part for part in parts if change not in part.changes] for change in changes)
        if worth(rest := max(rests, key=worth)) < worth(parts):
            break
        parts = rest
    return parts
