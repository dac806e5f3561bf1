"""Which state each version reads and sets, and which steps it guards.

A change of these is sound only by an invariant: that two attributes tell the same, that nobody
else holds a list, that a call cannot fail. The tests' objects keep it, so no call shows otherwise.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence

from crucible.doubts.doubt import Doubt, Rewrite
from crucible.flow import Origin, Source, Step, Verb
from crucible.flow.steps import Answer, by_detail
from crucible.flow.values import leaves

Attributes = dict[str, Step]
GUARDED = (Verb.LIBRARY_CALL, Verb.CALLBACK, Verb.STORE)


def no_longer_set(rewrite: Rewrite) -> Iterator[Doubt]:
    """No call shows that while the attribute has that value already, as a cache has at first."""
    before, after = (_attributes(rewrite, each, Verb.STORE) for each in rewrite.flows)
    kept = {*after, *(name for place in rewrite.new.wide.writes for name in place.names)}
    for name in sorted(before.keys() - kept) if not _computes_names(rewrite.flows[1]) else ():
        condition = f"The code no longer {before[name]}. That differs if it held something else"
        yield Doubt(condition, "set it as before")


def other_objects(rewrite: Rewrite) -> Iterator[Doubt]:
    """One version changes what an attribute holds, where the other puts a new object there."""
    (old, new), (was, now) = (
        [_attributes(rewrite, each, verb) for each in rewrite.flows]
        for verb in (Verb.STORE, Verb.REPLACING)
    )
    # What `+=` does turns on the value.
    either = {n for each in (was, now) for n in each if type(each[n].statement) is ast.AugAssign}
    for name in sorted(old.keys() & new.keys() & (was.keys() ^ now.keys()) - either):
        change = f"now {now[name]}" if name in now else f"no longer {was[name]}"
        condition = f"The code {change}. That differs if someone still holds the old one"
        yield Doubt(condition, "change it in the same way as before")


def other_attributes(rewrite: Rewrite) -> Iterator[Doubt]:
    """One is read in the place of another of the same object."""
    before, after = (_attributes(rewrite, each, Verb.READ) for each in rewrite.flows)
    for lost in (step for name, step in before.items() if name not in after):
        for gained in (step for name, step in after.items() if name not in before):
            if lost.subject and gained.subject and lost.subject.holder == gained.subject.holder:
                condition = f"The code now {gained}, and no longer {lost}. That differs if the "
                yield Doubt(f"{condition}two ever disagree", "read the same attribute")


def unguarded_steps(rewrite: Rewrite) -> Iterator[Doubt]:
    """A step is now taken before, or without, a question that it always waited for."""
    before, after = map(_guarded, rewrite.flows)
    questions = by_detail(rewrite.flows[1], Verb.QUESTION)
    for key in (each for each in before if each in after):
        was, now = _guards(before[key]), _guards(after[key])
        for question, truth, _ in sorted(was - now) if now < was else ():
            asked = questions.get(question, ())
            is_asked_first = all(any(map(step.may_follow, asked)) for step in after[key])
            # One that is still asked, and had to be false, may just be a branch that moved down.
            is_lost = not asked or (truth and not is_asked_first)
            if is_lost and not _is_foregone(rewrite, question, truth):
                where = f"`{question}` {'does not hold' if truth else 'holds'}"
                condition = f"The code now {after[key][0]} also where {where}. That differs if it "
                yield Doubt(f"{condition}fails there, or has an effect", "keep that condition")


def _is_foregone(rewrite: Rewrite, question: str, truth: bool) -> bool:
    """Whether the prover shows that the old version never got the other answer."""
    never = rewrite.dead_outcomes
    asked = by_detail(rewrite.flows[0], Verb.QUESTION).get(question, ())
    return bool(asked) and all((step.written, not truth) in never for step in asked)


def _attributes(rewrite: Rewrite, flow: Sequence[Step], verb: Verb) -> Attributes:
    """Those of the project's objects, which both versions have."""
    change = rewrite.change
    return {
        step.subject.name: step
        for step in flow
        if step.verb is verb and step.subject and _is_state(step.subject)
        if step.subject.name not in change.renaming["hidden"]
        if all(code.is_set(step.subject.name) for code in (change.old, change.new))
    }


def _is_state(value: Origin) -> bool:
    is_an_attribute = value.holder and value.name.isidentifier() and not value.symbol
    return bool(is_an_attribute) and value.source is not Source.LIBRARY


def _computes_names(flow: Sequence[Step]) -> bool:
    """As with `setattr`, which may set any attribute."""
    changed = (step.subject for step in flow if step.verb is Verb.STORE and step.subject)
    return any(each.kind or each.name in ("self", "__dict__") for each in changed)


def _guarded(flow: Sequence[Step]) -> dict[object, list[Step]]:
    """Those that may fail or act, by what they do and to what."""
    found = defaultdict[object, list[Step]](list)
    for step in (each for each in flow if each.verb in GUARDED and each.detail != "typing.cast"):
        given = [frozenset(leaves(each)) for each in step.operands.values()]
        # Adding nothing needs no guard, and adding something shows in the first call that does.
        if (step.subject or any(given)) and type(step.statement) is not ast.AugAssign:
            found[step.gist, *(() if step.verb is Verb.STORE else given)].append(step)
    return found


def _guards(steps: Sequence[Step]) -> frozenset[Answer]:
    return frozenset.intersection(*(step.path.answers for step in steps))
