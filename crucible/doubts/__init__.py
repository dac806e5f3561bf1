"""Changes that are doubted on sight, because the tests' calls and the search rarely show them.

Each kind in `KINDS` reads both versions of a function, and yields the conditions under which they
would differ. A proof settles them all. Otherwise each needs its experiment: a known call, with the
condition brought about. If the versions then differ, that is a counterexample like any other. If
they agree although the condition did change what the incumbent does, the doubt is settled.
"""

from collections.abc import Callable, Iterable, Iterator

from crucible.change.obligations import Change
from crucible.change.reach import Changed
from crucible.doubts import omissions, order, reads, state, supplied, surroundings
from crucible.doubts.bodies import Bodies
from crucible.doubts.doubt import Doubt, Rewrite
from ouroboros.records.reasons import Reason

__all__ = ["Doubt", "Found", "doubts_about"]

KINDS: tuple[tuple[Reason, Callable[[Rewrite], Iterator[Doubt]]], ...] = (
    (Reason.READ_ONCE, reads.read_once),
    (Reason.READ_ONCE, reads.hoisted_from_a_loop),
    (Reason.BYPASSED, reads.no_longer_read),
    (Reason.BYPASSED, surroundings.bypassed_hooks),
    (Reason.BYPASSED, reads.left_behind),
    (Reason.NEW_STATE, state.newly_shared),
    (Reason.IMPORT_DROPPED, surroundings.dropped_imports),
    (Reason.STORED_OBJECTS, surroundings.other_pickles),
    (Reason.ERROR_CONTEXT, surroundings.other_contexts),
    (Reason.LEFT_OUT, omissions.dropped_arguments),
    (Reason.LEFT_OUT, omissions.no_longer_passed_on),
    (Reason.LEFT_OUT, omissions.carried_over),
    (Reason.CALLERS_VALUE, supplied.other_handlers),
    (Reason.CALLERS_VALUE, supplied.other_answers),
    (Reason.CALLERS_VALUE, supplied.empty_arguments),
    (Reason.CALLERS_VALUE, supplied.other_classes),
    (Reason.REORDERED, order.other_precedence),
    (Reason.REORDERED, order.other_order),
)
Found = dict[Changed, list[tuple[Reason, Doubt]]]


def doubts_about(change: Change, functions: Iterable[Changed]) -> Found:
    """A function that only one version has is read with its callers."""
    bodies, found = (Bodies(change.old), Bodies(change.new)), Found()
    for changed in functions:
        if changed.old and changed.new:
            rewrite = Rewrite(change, bodies, (changed.old.definition, changed.new.definition))
            doubts = {d.condition: (reason, d) for reason, find in KINDS for d in find(rewrite)}
            if doubts:
                found[changed] = [*doubts.values()]
    return found
