"""Two steps that change places, which shows only on a call in which both matter."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from itertools import combinations, permutations
from operator import attrgetter

from crucible.doubts.bodies import Bodies
from crucible.doubts.doubt import Doubt, Rewrite
from crucible.flow import Origin, Source, Step, Verb
from crucible.flow.steps import by_detail
from crucible.flow.values import Plain
from ouroboros.syntax.names import last_name

Pairs = dict[tuple[object, object], tuple[Step, Step]]
"""For two sorts of step, of which the first may come before any of the second: an example."""
ACTS = (Verb.STORE, Verb.CALLBACK, Verb.YIELD)
FALLIBLE = (Verb.HASH, Verb.KEY, Verb.UNPACKING, Verb.ITERATION, Verb.ORDER, Verb.LENGTH)
ORDERED = (*ACTS, *FALLIBLE, Verb.CALL, Verb.READ, Verb.RAISE)
WRITING = re.compile(r"'[wax][bt+]*'")


def other_order(rewrite: Rewrite) -> Iterator[Doubt]:
    """Of a step that acts, and another that acts, fails or reads what the first may change."""
    effects = _Effects(rewrite.bodies[1])
    before, after = _pairs_of_both(rewrite, _sort, effects.matter, (*ORDERED, Verb.LIBRARY_CALL))
    for key, (first, second) in after.items():
        is_reversed = key not in before and key[::-1] in before
        is_of_note = effects.acts(first) or _acts_outside(first) or first.verb is Verb.READ
        if is_reversed and is_of_note and not _cannot_fail(second, first, rewrite.flows[1]):
            when = "the second fails" if second.verb in FALLIBLE else "one affects the other"
            condition = f"The code now {first} before it {second}. That differs if {when}"
            yield Doubt(condition, "keep their order")


def _sort(step: Step) -> object:
    """A `yield` before a loop is not the one in it, though both may give the same sort of thing."""
    return step.signature, step.verb is Verb.YIELD and bool(step.loops)


def _cannot_fail(step: Step, act: Step, flow: Sequence[Step]) -> bool:
    """Whether the same was asked of that value on every way to the act."""
    same = (each for each in flow if each.gist == step.gist and act.may_follow(each))
    return step.verb in FALLIBLE and any(each.path.answers <= act.path.answers for each in same)


def other_branches(rewrite: Rewrite) -> Iterator[Doubt]:
    """Two things that one call may both do in one version, but not in the other."""
    effects = _Effects(rewrite.bodies[1])
    before, after = _pairs_of_both(rewrite, attrgetter("gist"), effects.matter, ORDERED)
    for own, others, version in ((before, after, "old"), (after, before, "new")):
        for key, (first, second) in own.items():
            are_outcomes = effects.acts(first) and (
                effects.acts(second) or second.verb is Verb.RAISE
            )
            is_sure = not any(each.is_of_a_flag for each in second.path.answers)
            if are_outcomes and is_sure and key not in others and key[::-1] not in others:
                condition = f"The {version} version can take a path on which it {first} and then "
                yield Doubt(f"{condition}{second}. The other cannot", "keep them on the same paths")


def other_updates(rewrite: Rewrite) -> Iterator[Doubt]:
    """Two updates of one variable that only one version can both make, as if `elif` were `if`."""
    before, after = (by_detail(each, Verb.UPDATE) for each in rewrite.flows)
    for one, other in combinations((each for each in before if each in after), 2):
        was, now = (_may_both_run(each[one], each[other]) for each in (before, after))
        if was != now and one.split()[0] == other.split()[0]:
            condition = (
                f"One call can {'now' if now else 'no longer'} run both `{one}` and `{other}`"
            )
            yield Doubt(f"{condition}. That differs if both apply", "keep them on the same paths")


def _may_both_run(ones: Sequence[Step], others: Sequence[Step]) -> bool:
    return any(_may_come_after(a, b) or _may_come_after(b, a) for a in ones for b in others)


def other_snapshots(rewrite: Rewrite) -> Iterator[Doubt]:
    """Whether a loop that acts goes through some state itself, or through a copy made before."""
    effects, (old, new) = _Effects(rewrite.bodies[1]), rewrite.flows
    for own, others, when in ((old, new, "now"), (new, old, "no longer")):
        used = {step.subject for step in others}
        for step in (s for s in own if s.live and s.verb is not Verb.STORE and effects.acts(s)):
            twins = [each for each in others if each.gist == step.gist and each.loops]
            for source in filter(_is_state, step.live):
                if twins and source in used and all(source not in t.live for t in twins):
                    condition = f"The code {when} takes all of {source} before it {step}. That "
                    yield Doubt(f"{condition}differs if that changes it", "go through it as before")


def other_repetitions(rewrite: Rewrite) -> Iterator[Doubt]:
    """That shows only where an inner loop finds two things."""
    old, new = rewrite.flows
    for own, others, when in ((old, new, "no longer"), (new, old, "now")):
        known = {step.gist for step in others}
        iterated = {s.subject.text for s in others if s.verb is Verb.ITERATION and s.subject}
        for step in (s for s in own if s.verb is Verb.REPETITION and len(s.loops) > 1):
            if step.gist not in known and step.detail in iterated:
                condition = f"The code {when} {step}. That differs if several items qualify"
                yield Doubt(condition, "keep the loops as they were")


class _Effects:
    def __init__(self, bodies: Bodies) -> None:
        self._writes = cache(lambda callee: bodies.reach(bodies.of(callee)).writes)

    def acts(self, step: Step) -> bool:
        if step.verb is not Verb.CALL:
            return step.verb in ACTS
        writers = (each for each in step.callees if each.node.name != "__init__")
        return _is_for_its_effect(step) or any(map(self._writes, writers))

    def matter(self, one: Step, other: Step) -> bool:
        """Whether their order may."""
        return self._disturbs(one, other) or self._disturbs(other, one)

    def _disturbs(self, act: Step, other: Step) -> bool:
        if Verb.LIBRARY_CALL in (act.verb, other.verb):  # the trace keeps those in order
            return _acts_outside(act) and other.verb in (Verb.RAISE, Verb.CALL, Verb.CALLBACK)
        if not self.acts(act):
            return False
        if other.verb in (Verb.READ, Verb.STORE) and act.verb is Verb.STORE:
            return other.verb is Verb.READ and other.subject == act.subject
        if other.verb is Verb.READ and other.subject:
            written = {p.names[-1] for each in act.callees for p in self._writes(each) if p.names}
            # The caller's code runs meanwhile, and may change whatever it can reach.
            return act.verb in (Verb.CALLBACK, Verb.YIELD) or other.subject.name in written
        if other.verb in FALLIBLE and other.subject:
            return other.subject.source is Source.CALLER and not other.subject.is_concrete
        return other.verb in (Verb.RAISE, Verb.CALL) or self.acts(other)


def _is_for_its_effect(call: Step) -> bool:
    match call.statement:
        case ast.Expr(ast.Call(function) | ast.Await(ast.Call(function))):
            return last_name(function) == call.detail.rpartition(".")[2]
    return False


def _acts_outside(step: Step) -> bool:
    """Opening a file for writing has already emptied it."""
    if step.verb is not Verb.LIBRARY_CALL:
        return False
    given = (each for value in step.operands.values() for each in value)
    writes = any(isinstance(each, Plain) and WRITING.fullmatch(each.text) for each in given)
    return _is_for_its_effect(step) or (step.detail.endswith("open") and writes)


def _pairs_of_both(
    rewrite: Rewrite,
    key: Callable[[Step], object],
    matter: Callable[[Step, Step], bool],
    verbs: Collection[Verb],
) -> list[Pairs]:
    groups = defaultdict[object, list[Step]](list), defaultdict[object, list[Step]](list)
    for alike, steps in zip(groups, rewrite.flows, strict=True):
        for step in (each for each in steps if each.verb in verbs):
            alike[key(step)].append(step)
    shared = [each for each in groups[0] if each in groups[1]]
    wanted = [
        (a, b) for a, b in permutations(shared, 2) if matter(groups[1][a][0], groups[1][b][0])
    ]
    return [
        {(a, b): pair for a, b in wanted if (pair := _first_before(alike[a], alike[b]))}
        for alike in groups
    ]


def _is_state(value: Origin) -> bool:
    """The object's or a module's, or what one of the project's functions gave."""
    if value.holder:
        return _is_state(value.holder)
    return value.source is Source.PROJECT


def _first_before(ones: Sequence[Step], others: Sequence[Step]) -> tuple[Step, Step] | None:
    early = (step for step in ones if not any(map(step.may_follow, others)))
    return next(((a, b) for a in early for b in others if _may_come_after(b, a)), None)


def _may_come_after(later: Step, first: Step) -> bool:
    """An error may also end a later round of a loop."""
    if later.verb is Verb.RAISE and {*later.loops} & {*first.loops}:
        return True
    contrary = {each._replace(truth=not each.truth) for each in first.path.answers}
    return later.may_follow(first) and contrary.isdisjoint(later.path.answers)
