"""The flows of both versions of a function, made so that they can be compared.

A function that only one version calls is walked into, so extracting a helper, inlining one and
using an existing one all leave the steps as they were.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from crucible.change.changed import Changed
from crucible.change.code import Definition
from crucible.change.obligations import Change
from crucible.flow import Differences, Step, Verb, Walker
from crucible.flow.origins import Origins
from ouroboros.syntax.names import parameters

ROUNDS = 6
"""Walking into a function may show more calls that only one version makes."""


class Flows:
    def __init__(self, change: Change, helpers: Collection[Definition]) -> None:
        """The `helpers` are always walked into, since their callers may make up for them."""
        self.change, self.helpers = change, helpers
        self.changed = {side.definition for each in change.reach.changed for side in each.sides}

    def of(self, old: Definition, new: Definition) -> tuple[list[Step], list[Step]]:
        words = self._old_words | (dict(_other_parameters(old, new)) if old.private else {})
        known = Origins(self.change.old, {}), Origins(self.change.new, words)
        marked = {each.node.name for each in self.changed}
        entered = {each.node.name for each in self.helpers} | (marked & self._new_names)
        for _ in range(ROUNDS):
            differences = Differences({*entered}, self._new_names, self.changed)
            before, after = (
                Walker(origins, function, differences).walk()
                for origins, function in zip(known, (old, new), strict=True)
            )
            if not (one_sided := _called_more_by_one(before, after) - entered):
                break
            # What a changed function calls is often what the other version called itself.
            entered |= (one_sided & marked) or one_sided
        return before, after

    @cached_property
    def _old_words(self) -> dict[str, str]:
        """What the old version calls the things that have another name now."""
        renamed = {new.name: old.name for old, new in self.change.matching.became.items()}
        return renamed | self.change.renaming["renamed"]

    @cached_property
    def _new_names(self) -> set[str]:
        """Those that only one version has, or that have another value now."""
        changed: Sequence[Changed] = self.change.reach.changed
        matching = self.change.matching
        moved = {*matching.became, *matching.became.values()}
        own = {each.name for each in (*matching.gone, *matching.fresh) if each not in moved}
        return own | {name for each in changed for _, name in each.constants}


def _called_more_by_one(*flows: Sequence[Step]) -> set[str]:
    """The functions that only one version calls, or that it also calls on further values."""
    calls = [[step for step in steps if step.verb in (Verb.CALL, Verb.PROPERTY)] for steps in flows]
    found = set()
    for name in {step.detail for own in calls for step in own}:
        fewer, more = sorted(
            ([step for step in own if step.detail == name] for own in calls), key=len
        )
        given = [{value for step in own for value in step.values} for own in (fewer, more)]
        # Walking into it would hide that an argument was left out.
        lacks_one = any(all(a.operands.keys() < b.operands.keys() for b in more) for a in fewer)
        if not fewer or (len(fewer) < len(more) and given[0] < given[1] and not lacks_one):
            found.add(name)
    return found


def _other_parameters(old: Definition, new: Definition) -> Iterator[tuple[str, str]]:
    before, after = ([each.arg for each in parameters(side.node)] for side in (old, new))
    if len(before) == len(after):
        yield from ((now, was) for was, now in zip(before, after, strict=True) if now not in before)
