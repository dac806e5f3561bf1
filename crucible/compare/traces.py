"""Whether two traces of the operations that left the changed code agree.

probe/observe/trace.py says what effects, queries and landmarks are. Effects must be the same, in
the same order, with the same landmarks between them. Queries may come and go, as their results
show in the outcome. But if both versions ask one function, each with arguments that the other
never gives, an option such as a time limit may have changed, and that shows nowhere.
"""

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from crucible.values.display import shown_apart
from probe.messages import Observation, Step

NOTHING_MORE = "nothing more"
END: Step = {"name": "", "text": "", "digest": "", "after": []}


class Mismatch(NamedTuple):
    what: str
    """A clause that names the operation as the user wrote it."""
    incumbent: str
    challenger: str


def mismatch(old: Observation, new: Observation) -> Mismatch | None:
    if "trace" not in old and "trace" not in new:
        return None
    return next(_effects(old, new), None) or next(_queries(old, new), None)


def effects_of(observation: Observation) -> list[Step]:
    return observation["trace"]["effects"] if "trace" in observation else []


def _effects(old: Observation, new: Observation) -> Iterator[Mismatch]:
    ours, theirs = effects_of(old), effects_of(new)
    pairs = [*zip_longest(ours, theirs, fillvalue=END)]
    for mine, other in (pair for pair in pairs if pair[0]["digest"] != pair[1]["digest"]):
        if mine["name"] == other["name"] and len(ours) == len(theirs):
            yield _other_operands(mine, other)
            continue
        lone = _lone(ours, theirs) or _lone(theirs, ours)
        if lone:
            what = f"One version has `{lone['text']}` where the other does not"
        else:
            what = f"`{mine['text']}` and `{other['text']}` come in another order"
        yield Mismatch(what, mine["text"] or NOTHING_MORE, other["text"] or NOTHING_MORE)
    for at, (mine, other) in enumerate(pairs):
        if moved := sorted({*mine["after"]} ^ {*other["after"]}):
            side, step = ("before", mine) if mine["name"] else ("after", ours[at - 1])
            what = f"Only one version {moved[0]} just {side} `{step['text']}`"
            before, after = (", ".join(each["after"]) or "nothing" for each in (mine, other))
            yield Mismatch(what, before, after)


def _lone(own: list[Step], others: list[Step]) -> Step | None:
    """An effect that is made more often here than there."""
    mine, theirs = ([step["digest"] for step in each] for each in (own, others))
    more = (step for step in own if mine.count(step["digest"]) > theirs.count(step["digest"]))
    return next((step for step in more if step["name"]), None)


def _queries(old: Observation, new: Observation) -> Iterator[Mismatch]:
    ours, theirs = (each["trace"]["queries"] if "trace" in each else {} for each in (old, new))
    for name in (name for name in ours if name in theirs):
        mine, others = ({step["digest"]: step for step in each[name]} for each in (ours, theirs))
        only_mine = [step for digest, step in mine.items() if digest not in others]
        only_others = [step for digest, step in others.items() if digest not in mine]
        if only_mine and only_others:
            yield _other_operands(only_mine[0], only_others[0])


def _other_operands(mine: Step, other: Step) -> Mismatch:
    before, after = shown_apart(mine.get("operands"), other.get("operands"), 200)
    what = f"`{other['text']}` is given other values"
    if before == after:
        what = f"`{other['text']}` acts on another object, or is given other values"
    return Mismatch(what, f"{mine['text']} with {before}", f"{other['text']} with {after}")
