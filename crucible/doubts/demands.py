"""What each version asks of a value that may be of any kind.

The tests' objects are true, their keys can be hashed and their iterables are lists. A caller's
need not be. So where no hint fixes a value's type, it is a doubt if the versions test the value in
different ways, or if the new one needs more of it. The search answers for texts and numbers.
"""

import builtins
import collections.abc
import datetime
import decimal
import enum
import io
import numbers
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from crucible.change.code import Code
from crucible.change.tracing import PLAIN_METHODS
from crucible.doubts.doubt import Doubt, Rewrite
from crucible.doubts.experiments import Experiment, answering, emptied
from crucible.flow import Origin, Source, Step, Verb
from crucible.flow.library import PLAIN_MODULES
from crucible.flow.values import either, origins
from probe.values.roles import PURE

Demands = Mapping[tuple[Verb, str], Step]
TESTS = (Verb.TRUTH, Verb.NONE, Verb.IDENTITY, Verb.EQUALITY, Verb.ABILITY, Verb.ATTRIBUTES)
COMPARING = (Verb.EQUALITY, Verb.KEY, Verb.HASH)
OF_A_COLLECTION = (Verb.LENGTH, Verb.SUBSCRIPT, Verb.MEMBERSHIP, Verb.ITERATION, Verb.METHOD)
LOOKUPS = {"get", "items", "values", "setdefault"}
TEXT_METHODS = {*dir(str)} - {*dir(list), *dir(dict)}
CLASS_MODULES = (builtins, collections, collections.abc, numbers, datetime, decimal, enum, io)
COMPUTING_MODULES = {*PURE.split()} - PLAIN_MODULES
ENUMS = ("enum.Enum", "enum.IntEnum", "enum.StrEnum")
HINT_IT = "treat it as before, or first give it a hint that names its types"


def other_tests(rewrite: Rewrite) -> Iterator[Doubt]:
    for value, before, after in _open_values(rewrite):
        old, new = (_tests(rewrite.change.old, value, each) for each in (before, after))
        gained, lost = _only(new, old), _only(old, new)
        if all(any(verb in COMPARING for verb, _ in each) for each in (before, after)):
            gained, lost = ([s for s in each if s.verb not in COMPARING] for each in (gained, lost))
        if gained or any(_told_kinds_apart(step, value, new) for step in lost):
            condition = f"{_in_place_of(gained, lost)}. That may differ for a kind of value "
            experiment = _experiment(rewrite, value, {step.verb for step in (*gained, *lost)})
            yield Doubt(f"{condition}that no test passes", HINT_IT, experiment)


def untested_items(rewrite: Rewrite) -> Iterator[Doubt]:
    """As where `any(self)` becomes a test of its size. The tests' items are all true."""
    still_tested = (step.subject for step in rewrite.flows[1] if step.verb is Verb.TRUTH)
    if any(each and each.is_member for each in still_tested):
        return
    before, after = map(_demands, rewrite.flows)
    for value in (each for each in before if each.is_member and each not in after):
        if [*before[value]] == [(Verb.TRUTH, "")]:
            condition = f"The code no longer {before[value][Verb.TRUTH, '']}. That differs for "
            yield Doubt(f"{condition}an item such as 0", "test the items as before")


def other_fallbacks(rewrite: Rewrite) -> Iterator[Doubt]:
    """These differ only if two rare things meet, such as a missing key and a search for None."""
    before, after = map(_demands, rewrite.flows)
    tested, still_tested = (
        [*dict.fromkeys(s.subject for s in flow if s.subject and s.verb in (Verb.TRUTH, Verb.NONE))]
        for flow in rewrite.flows
    )
    last, still_last = (
        {v for v in each if (Verb.FALLBACK, "") in each[v]} for each in (before, after)
    )
    is_regrouped = tested == still_tested and last <= still_last  # as in `(a or b) or c`
    for value in (each for each in before if each in after):
        was_preferred = value in tested and not is_regrouped
        for step in _only(after[value], before[value]):
            if step.verb is Verb.STAND_IN and not value.is_concrete:
                yield Doubt(
                    f"The code now {step}. That differs if it is equal to that literal", HINT_IT
                )
            elif step.verb is Verb.FALLBACK and was_preferred:
                yield Doubt(
                    f"The code now {step}. That differs if both are there", "prefer it as before"
                )


def other_items(rewrite: Rewrite) -> Iterator[Doubt]:
    """Of a collection that the project fills, and that may have had one item in every call."""
    for value, *demands in _open_values(rewrite):
        old, new = ({at for verb, at in each if verb is Verb.POSITION} for each in demands)
        was_all, is_all = ((Verb.ITERATION, "") in each for each in demands)
        has_other_reach = was_all != is_all and bool(old) == is_all and bool(new) == was_all
        if value.source is Source.PROJECT and (has_other_reach or (old and new and old != new)):
            before, after = (
                f"item {', '.join(sorted(each))}" if each else "all items" for each in (old, new)
            )
            condition = f"The code now looks at {after} of {value}, and looked at {before}. That "
            yield Doubt(f"{condition}differs if there are several", "look at the same items")


def other_classes(rewrite: Rewrite) -> Iterator[Doubt]:
    """A hint is no help here, as it allows subclasses."""
    before, after = map(_demands, rewrite.flows)
    for value in (each for each in before if each in after):
        old, new = (
            {key: step for key, step in each[value].items() if step.verb is Verb.CLASS}
            for each in (before, after)
        )
        gained, lost = _only(new, old), _only(old, new)
        are_known = all(_is_class(rewrite, step.detail) for step in (*gained, *lost))
        is_open = value.source is not Source.LIBRARY and not value.is_concrete
        if are_known and ((gained and lost) or (is_open and (gained or lost))):
            condition = f"{_in_place_of(gained, lost)}. That may differ for a value of a class "
            yield Doubt(f"{condition}that no test passes", "test it as before")


def greater_needs(rewrite: Rewrite) -> Iterator[Doubt]:
    for value, before, after in _open_values(rewrite):
        had = {verb for verb, _ in before}
        for step in _only(after, before):
            is_its_own = value.text == "self" and step.verb is Verb.ITERATION
            if (is_its_own or not value.kind) and _is_greater(step, value, had):
                condition = (
                    f"The code now {step}. That differs if a caller's value does not allow it"
                )
                yield Doubt(condition, HINT_IT)
        is_any_iterable = value.source is Source.CALLER and had.isdisjoint(OF_A_COLLECTION[:2])
        if is_any_iterable and [*(_is_used_up(each, value) for each in rewrite.flows)] == [0, 1]:
            condition = f"The code now goes through {value} twice. That differs for an iterator"
            yield Doubt(condition, HINT_IT)


def other_lookups(rewrite: Rewrite) -> Iterator[Doubt]:
    """A mapping's methods need not go through its `[]`, as those of a `defaultdict` do not."""
    for value, *demands in _open_values(rewrite):
        is_asked_first = any((Verb.MEMBERSHIP, "") in each for each in demands)
        ways = [{detail for verb, detail in each if verb is Verb.METHOD} for each in demands]
        may_be_any = _is_given(value) or value.is_member
        for method in sorted((ways[0] ^ ways[1]) & LOOKUPS) if may_be_any else ():
            own, other = demands if method in ways[0] else demands[::-1]
            is_in_its_place = (Verb.SUBSCRIPT, "") in other and (
                (Verb.SUBSCRIPT, "") not in own or method in ways[1]
            )
            if is_in_its_place and not is_asked_first:
                condition = (
                    f"Only one version {own[Verb.METHOD, method]}, where the other uses `[]`"
                )
                yield Doubt(f"{condition}. That differs for a mapping with defaults", HINT_IT)


def other_additions(rewrite: Rewrite) -> Iterator[Doubt]:
    """`+=` changes a list that others hold, and takes any iterable. `+` does neither."""
    for value, before, after in _open_values(rewrite):
        gained, lost = (
            [step for step in each if step.verb is Verb.IN_PLACE]
            for each in (_only(after, before), _only(before, after))
        )
        if (gained or lost) and _is_given(value):
            yield Doubt(f"{_in_place_of(gained, lost)}. That differs for a list", HINT_IT)


def _is_given(value: Origin) -> bool:
    """By a caller, or to a closure."""
    if value.is_member and value.holder:
        return _is_given(value.holder)
    return value.source is Source.CALLER or value.text.startswith("argument ")


def unconverted(rewrite: Rewrite) -> Iterator[Doubt]:
    """An attribute that held something made from a value, such as `str(key)`, now holds that."""
    before, after = map(_stored, rewrite.flows)
    for value, _, _ in _open_values(rewrite):
        for place in (each for each in before if value in after.get(each, set()) - before[each]):
            condition = f"{place} may now hold {value} as it is. That may differ for a kind of "
            yield Doubt(f"{condition}value that no test passes", HINT_IT)


def other_libraries(rewrite: Rewrite) -> Iterator[Doubt]:
    """The search's values say little about two functions that take any object."""
    for _, before, after in _open_values(rewrite):
        gained, lost = (
            [step for step in each if step.verb is Verb.HANDING and _only_computes(step.detail)]
            for each in (_only(after, before), _only(before, after))
        )
        if gained and lost:
            condition = f"{_in_place_of(gained, lost)}. They may treat some values differently"
            yield Doubt(condition, f"call `{lost[0].detail}` as before")


def pythons_class(name: str) -> type | None:
    found = (getattr(module, name, None) for module in CLASS_MODULES)
    return next((each for each in found if isinstance(each, type)), None)


def texts_in(steps: Sequence[Step]) -> set[Origin | None]:
    """The values on which a method is called that only a text has."""
    return {
        each.subject for each in steps if each.verb is Verb.METHOD and each.detail in TEXT_METHODS
    }


def _demands(steps: Sequence[Step]) -> dict[Origin, Demands]:
    found = defaultdict[Origin, dict[tuple[Verb, str], Step]](dict)
    for step in steps:
        for value in (*step.values, *filter(None, [step.subject and step.subject.holder])):
            found[value] |= {(step.verb, step.detail): step} if value == step.subject else {}
    return {**found}


def _open_values(rewrite: Rewrite) -> Iterator[tuple[Origin, Demands, Demands]]:
    """Those that both versions use, and whose type neither a hint nor their use gives away."""
    before, after = map(_demands, rewrite.flows)
    stored, texts = _stored(rewrite.flows[0]), texts_in(rewrite.flows[0])
    own_tables = {place for place, held in stored.items() if all(map(_is_made_here, held))}
    members = (
        each for each in after if each.is_member and each.holder in before.keys() - own_tables
    )
    for value in dict.fromkeys((*(each for each in before if each in after), *members)):
        own = before.get(value, {})
        is_text = value in texts or (value.is_member and value.holder in texts)
        is_method = any(verb is Verb.CALL for verb, _ in own)
        is_constant = value.symbol or is_method or (value.holder and value.holder.symbol)
        is_known = is_text or is_constant or value.is_concrete or _is_made_here(value)
        is_known = is_known or _is_an_enums_own(rewrite.change.old, value)
        if not is_known and value.source is not Source.LIBRARY:
            yield value, own, after[value]


def _is_an_enums_own(code: Code, value: Origin) -> bool:
    """No subclass can add to its members, and the search tries them all."""
    ancestors = code.mro(value.kind) if value.text == "self" and value.kind else ()
    return any(each.qualname in ENUMS for each in ancestors)


def _is_made_here(value: Origin) -> bool:
    return bool(value.is_result and value.kind and not value.hints)


def _stored(steps: Sequence[Step]) -> dict[Origin | None, set[Origin]]:
    """What is put into each attribute or collection."""
    found = defaultdict[Origin | None, set[Origin]](set)
    for step in (each for each in steps if each.verb is Verb.STORE):
        found[step.subject].update(origins(either(*step.operands.values())))
    return {**found}


def _only(own: Demands, others: Demands) -> list[Step]:
    return [step for key, step in own.items() if key not in others]


def _tests(code: Code, value: Origin, demands: Demands) -> Demands:
    """For an object that is always true, a test for truth is one for None."""
    found = {key: step for key, step in demands.items() if step.verb in TESTS}
    if value.kind and code.is_always_true(value.kind) and (Verb.TRUTH, "") in found:
        found[Verb.NONE, ""] = found.pop((Verb.TRUTH, ""))
    return found


def _told_kinds_apart(dropped: Step, value: Origin, kept: Demands) -> bool:
    """Otherwise it singled out a few values, which the coverage check has seen tried."""
    if dropped.verb is Verb.NONE:
        return (Verb.TRUTH, "") in kept
    if dropped.verb is Verb.IDENTITY:
        return (Verb.TRUTH, "") in kept or (Verb.EQUALITY, "") in kept
    is_callers = value.source is Source.CALLER
    return dropped.verb is Verb.ABILITY or (dropped.verb is Verb.TRUTH and is_callers)


def _is_greater(step: Step, value: Origin, had: set[Verb]) -> bool:
    if step.verb is Verb.HASH:
        return Verb.KEY not in had
    if step.verb is Verb.UNPACKING:
        is_made = value.is_result or bool(
            value.is_member and value.holder and value.holder.is_result
        )
        return not is_made or value.source is Source.CALLER
    if step.verb is Verb.HANDING:
        return Verb.HANDING not in had and _only_computes(step.detail)
    if value.source is not Source.CALLER:
        if step.verb is Verb.ITERATION and not (value.is_member or value.is_result):
            return had.isdisjoint(OF_A_COLLECTION)
        return step.verb is Verb.ORDER and value.is_member and Verb.ORDER not in had
    if step.verb in OF_A_COLLECTION:
        is_pythons = step.verb is not Verb.METHOD or step.detail in PLAIN_METHODS
        return is_pythons and had.isdisjoint((Verb.SUBSCRIPT, Verb.METHOD))
    return step.verb in (Verb.ORDER, Verb.ARITHMETIC) and had.isdisjoint(
        (Verb.ORDER, Verb.ARITHMETIC)
    )


def _is_used_up(steps: Sequence[Step], value: Origin) -> bool:
    own = [step for step in steps if step.verb is Verb.ITERATION and step.subject == value]
    is_in_a_loop = not (value.holder or value.is_result) and any(step.loops for step in own)
    return is_in_a_loop or any(later.may_follow(first) for first, later in combinations(own, 2))


def _only_computes(function: str) -> bool:
    """What other libraries do is compared in the trace, or at the boundary."""
    return function.partition(".")[0] in COMPUTING_MODULES


def _is_class(rewrite: Rewrite, name: str) -> bool:
    """One of Python's or one that both versions have, and so no new name for the same classes."""
    codes = rewrite.change.old, rewrite.change.new
    return (
        bool(pythons_class(name))
        or name.startswith("type(")
        or all(code.class_named(name) for code in codes)
    )


def _in_place_of(gained: Sequence[Step], lost: Sequence[Step]) -> str:
    changes = (*(f"now {step}" for step in gained[:1]), *(f"no longer {step}" for step in lost[:1]))
    return f"The code {', and '.join(changes)}"


def _experiment(rewrite: Rewrite, value: Origin, verbs: set[Verb]) -> Experiment | None:
    if value.is_result:
        return answering(value.text.removesuffix("(...)"))
    is_about_emptiness = verbs <= {Verb.TRUTH, Verb.NONE}
    return emptied(rewrite.old.function, value.text) if is_about_emptiness else None
