"""Arithmetic that is the same on paper, and rounds otherwise on a few numbers."""

from collections.abc import Iterator

from crucible.doubts.doubt import Doubt, Rewrite
from crucible.flow import Verb
from crucible.flow.steps import by_detail


def other_groupings(rewrite: Rewrite) -> Iterator[Doubt]:
    before, after = (by_detail(each, Verb.SCALING).keys() for each in rewrite.flows)
    for now in after - before if before else ():
        condition = f"The code now {now}. That rounds otherwise for some numbers"
        yield Doubt(condition, "compute it in the same order")
