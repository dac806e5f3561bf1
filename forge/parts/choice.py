"""Which of a module's parts are judged next, and which are put before a person together."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from forge.parts.split import Part
from forge.parts.unions import best_union
from ouroboros.ledger.parts import lacks_only_reach
from ouroboros.records import Judgement, Unit


def without(parts: Sequence[Part], rejected: Collection[str]) -> list[Part]:
    """Less those that have one of these ids, or need a part that has."""
    gone = [part for part in parts if part.id in rejected]
    return [part for part in parts if not any(map(part.needs, gone))]


def next_union(
    parts: Sequence[Part],
    trimmed: Sequence[Part],
    rivals: Mapping[Unit, int],
    is_preserved: Callable[[Sequence[Part]], bool],
) -> list[Part]:
    """Trimmed parts are rejected more often, so they join only once the others are verified."""
    best = best_union(parts, rivals)
    if best and not is_preserved(best):
        return best
    return best_union([*parts, *trimmed], rivals)


def smaller(union: Sequence[Part]) -> list[Part]:
    """About half of it, for when its verdict did not fit the budget."""
    return best_union(union[: len(union) // 2]) or [union[0]]


def grouped(rejected: Mapping[Part, Judgement]) -> Iterator[tuple[list[Part], Judgement]]:
    """Each part by itself, except that those which share code and may be approved go together."""
    linked: list[list[Part]] = []
    for part, judgement in rejected.items():
        if not lacks_only_reach(judgement):
            yield [part], judgement
            continue
        shared = {change for change in part.changes if change.kind != "import"}
        near = [group for group in linked if any(shared & each.changes for each in group)]
        linked = [group for group in linked if group not in near]
        linked.append([*(each for group in near for each in group), part])
    for group in linked:
        findings = {each.name: each for part in group for each in rejected[part].functions}
        yield group, rejected[group[0]].but(functions=tuple(findings.values()))
