"""What each version has the rest of the project, and the caller's functions, do for it.

Only changed code is marked, so the search cannot tell how much of an unchanged function it has
tried. That does no harm while both versions call the function alike. Any other use is a doubt:
other operands, other handlers around it, or a call that only one version makes, unless the other
version takes each of that function's steps itself.
"""

import ast
from collections.abc import Iterator, Sequence
from itertools import chain

from crucible.change.obligations import Change
from crucible.change.tracing import reached
from crucible.doubts.demands import texts_in
from crucible.doubts.doubt import Doubt, Rewrite
from crucible.doubts.experiments import raising
from crucible.flow import Source, Step, Verb
from crucible.flow.arguments import ANY_OTHERS
from crucible.flow.steps import by_detail
from crucible.flow.values import Plain, Thing, Value, either, is_literal, leaves
from ouroboros.syntax.names import call_shape, parameters, spelling
from ouroboros.syntax.program import Symbol

NO_EVIDENCE = "Nothing shows that this makes no difference for every input"
NO_WORK = (
    *(Verb.ITERATION, Verb.ARITHMETIC, Verb.SCALING, Verb.KEY, Verb.TEXT),
    *(Verb.FALLBACK, Verb.PREFERENCE, Verb.REPETITION, Verb.IN_PLACE, Verb.UPDATE, Verb.REPLACING),
)
"""Steps that come and go with the way in which the same work is written."""


def other_callees(rewrite: Rewrite) -> Iterator[Doubt]:
    before, after = (by_detail(each, Verb.CALL, Verb.CALLBACK) for each in rewrite.flows)
    itself = rewrite.old.function.node.name  # a recursion stays in marked code
    for own, others, when in ((before, after, "no longer"), (after, before, "now")):
        for name in (name for name in own if name not in others and name != itself):
            condition = f"The code {when} calls `{name}`. {NO_EVIDENCE}"
            yield Doubt(condition, "call the same functions as before")


def unmatched_work(rewrite: Rewrite) -> Iterator[Doubt]:
    """Inside an unchanged function that only one version calls."""
    old, new = rewrite.flows
    for own, others, when, other in ((old, new, "no longer", "new"), (new, old, "now", "old")):
        known, shared = {step.gist for step in others}, {step.inside for step in others}
        lone = (s for s in own if s.inside and s.verb not in NO_WORK and s.gist not in known)
        # Where both call it, each may have its own way to compute the same text or number.
        lone = (s for s in lone if s.inside not in shared or not _is_on_plain_values(s))
        for step in {step.inside: step for step in [*lone][::-1]}.values():
            condition = f"The code {when} calls `{step.inside}`, which {step}. The {other} version "
            yield Doubt(f"{condition}does not", "call the same functions as before")


def _is_on_plain_values(step: Step) -> bool:
    is_a_call = step.verb in (Verb.CALL, Verb.CALLBACK, Verb.LIBRARY_CALL)
    return not is_a_call and all(each.is_concrete for each in step.values)


def _is_computed(thing: Thing) -> bool:
    return isinstance(thing, Plain) and not thing.is_literal


def other_operands(rewrite: Rewrite) -> Iterator[Doubt]:
    texts = {*map(str, texts_in(rewrite.flows[0]))}
    for name, old, new in _shared(rewrite, Verb.CALL, Verb.CALLBACK):
        every = [*dict.fromkeys(key for step in (*old, *new) for key in step.operands)]
        for group in ([each] for each in every) if _are_bound_alike(old, new) else [every]:
            given = [
                [s.operands[p] for s in steps for p in group if p in s.operands]
                for steps in (old, new)
            ]
            # A literal may have become a variable, so it counts only against other literals.
            are_literal = len(group) == 1 and all(map(is_literal, chain(*given)))
            before, after = (_texts(either(*values), are_literal) for values in given)
            # A text may go in whole, or as a part of itself that the search answers for.
            is_cut = all(any(map(_is_computed, chain(*values))) for values in given)
            is_a_part = is_cut and len(odd := before ^ after) == 1 and odd <= texts
            if before != after and not is_a_part:
                gained, lost = (min(each, default="") for each in (after - before, before - after))
                what = f"now given {gained}" if gained else f"no longer given {lost}"
                what += f" in the place of {lost}" if gained and lost else ""
                yield Doubt(f"`{name}` is {what}. {NO_EVIDENCE}", "give it the same as before")


def dropped_arguments(rewrite: Rewrite) -> Iterator[Doubt]:
    """One that a function always got, and now lacks in some call."""
    for name, old, new in _shared(rewrite, Verb.CALL, Verb.CALLBACK, Verb.LIBRARY_CALL):
        fewest = min(len(step.operands) for step in old)
        shorter = [s for s in new if len(s.operands) < fewest and ANY_OTHERS not in s.operands]
        for parameter in old[0].operands if len(_shapes(old, new)) == 1 else ():
            given = [step.operands.get(parameter, ()) for step in old]
            is_usual = all([*leaves(value)] for value in given)
            if is_usual and any(parameter not in step.operands for step in shorter):
                lost = next(leaves(given[0])).text.removesuffix("[*]")
                condition = f"A call of `{name}` is no longer given `{lost}`. That differs unless "
                yield Doubt(f"{condition}it is the default, or empty", f"pass `{lost}` as before")


def other_handlers(rewrite: Rewrite) -> Iterator[Doubt]:
    for name, old, new in _shared(rewrite, Verb.CALL, Verb.CALLBACK, Verb.LIBRARY_CALL):
        holder = old[0].subject
        if old[0].verb is Verb.LIBRARY_CALL and not (holder and holder.source is Source.CALLER):
            continue
        for error in sorted({error for step in (*old, *new) for error in step.handled}):
            before, after = ({error in step.handled for step in steps} for steps in (old, new))
            if before != after and _may_raise(rewrite.change, (old[0], new[0]), error):
                handled = (
                    "now" if True in after - before or False in before - after else "no longer"
                )
                condition = f"`{error}` is {handled} handled around `{name}(...)`. That differs if "
                remedy = "handle the same errors around that call"
                yield Doubt(f"{condition}`{name}` raises it", remedy, raising(name, error))


def _may_raise(change: Change, calls: tuple[Step, Step], error: str) -> bool:
    """One of the project's own errors comes only from code that names it, or calls back.

    A caller's function cannot know of it if it is new, with all its subclasses.
    """
    is_new = not change.old.class_named(error)
    code, callees = (change.old, change.new)[is_new], calls[is_new].callees
    if not (callees and (found := code.class_named(error))):
        return True
    names = {error, *(each.name for each in code.heirs(Symbol(found[0], error)))}
    is_known = any(map(change.old.class_named, names))
    for function in chain(callees, reached(code, callees)):
        given = {each.arg for each in parameters(function.node)}
        called = {spelling(each.func) for each in function.words.every(ast.Call)}
        is_its_own = not names.isdisjoint(function.function.classes)
        is_named = not names.isdisjoint(word.lstrip(".") for word in function.mentions)
        if is_named or (is_its_own and "cls" in called) or (given & called and is_known):
            return True
    return False


def _shared(rewrite: Rewrite, *verbs: Verb) -> Iterator[tuple[str, list[Step], list[Step]]]:
    before, after = (by_detail(each, *verbs) for each in rewrite.flows)
    return ((name, before[name], after[name]) for name in before if name in after)


def _shapes(old: Sequence[Step], new: Sequence[Step]) -> set[object]:
    """The signatures of what they call."""
    return {(*(call_shape(each.node) for each in s.callees[:1]),) for s in (*old, *new)}


def _are_bound_alike(old: Sequence[Step], new: Sequence[Step]) -> bool:
    has_star = any(ANY_OTHERS in step.operands for step in (*old, *new))
    return len(_shapes(old, new)) == 1 and not has_star


def _texts(value: Value, are_literal: bool) -> set[str]:
    if are_literal:
        return {f"`{each.text}`" for each in value if isinstance(each, Plain)}
    return {*map(str, leaves(value))}
