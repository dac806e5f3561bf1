"""Changes that are doubted on sight, because the tests' calls and the search rarely show them.

Each kind in `KINDS` reads both versions of a function, and yields the conditions under which they
would differ. A proof settles them all. Otherwise each needs its experiment: a known call, with the
condition brought about. If the versions then differ, that is a counterexample like any other. If
they agree although the condition did change what the incumbent does, the doubt is settled.
"""

from collections.abc import Callable, Collection, Iterable, Iterator

from crucible.change.changed import Changed
from crucible.change.code import Definition
from crucible.change.obligations import Change
from crucible.doubts import (
    calls,
    demands,
    footprints,
    loops,
    order,
    patterns,
    precedence,
    reads,
    rounding,
    state,
    surroundings,
)
from crucible.doubts.bodies import Bodies
from crucible.doubts.doubt import Doubt, Rewrite
from crucible.doubts.flows import Flows
from crucible.flow import TooLarge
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
    (Reason.LEFT_OUT, calls.dropped_arguments),
    (Reason.LEFT_OUT, loops.carried_over),
    (Reason.CALLERS_VALUE, calls.other_handlers),
    (Reason.CALLERS_VALUE, demands.other_tests),
    (Reason.CALLERS_VALUE, demands.untested_items),
    (Reason.CALLERS_VALUE, demands.other_fallbacks),
    (Reason.CALLERS_VALUE, demands.other_items),
    (Reason.CALLERS_VALUE, demands.other_classes),
    (Reason.CALLERS_VALUE, demands.greater_needs),
    (Reason.CALLERS_VALUE, demands.other_lookups),
    (Reason.CALLERS_VALUE, demands.other_additions),
    (Reason.CALLERS_VALUE, demands.unconverted),
    (Reason.OTHER_CALL, demands.other_libraries),
    (Reason.OTHER_CALL, calls.unmatched_work),
    (Reason.OTHER_CALL, calls.other_callees),
    (Reason.OTHER_CALL, calls.other_operands),
    (Reason.OTHER_STATE, footprints.no_longer_set),
    (Reason.OTHER_STATE, footprints.other_objects),
    (Reason.OTHER_STATE, footprints.other_attributes),
    (Reason.UNGUARDED, footprints.unguarded_steps),
    (Reason.REORDERED, precedence.other_precedence),
    (Reason.REORDERED, precedence.other_preferences),
    (Reason.REORDERED, order.other_order),
    (Reason.REORDERED, order.other_branches),
    (Reason.REORDERED, order.other_updates),
    (Reason.REORDERED, order.other_snapshots),
    (Reason.REORDERED, order.other_repetitions),
    (Reason.REORDERED, loops.other_candidates),
    (Reason.OTHER_PATTERN, patterns.other_patterns),
    (Reason.ROUNDING, rounding.other_groupings),
)
Found = dict[Changed, list[tuple[Reason, Doubt]]]


def doubts_about(
    change: Change, functions: Iterable[Changed], helpers: Collection[Definition] = ()
) -> Found:
    """A function that only one version has is read with its callers, as are the `helpers`."""
    bodies, found = (Bodies(change.old), Bodies(change.new)), Found()
    flows = Flows(change, helpers)
    for changed in functions:
        if changed.old and changed.new:
            own = changed.old.definition, changed.new.definition
            doubts = _doubts(change, bodies, own, None if changed.only_moved else flows)
            if doubts:
                found[changed] = doubts
    return found


def _doubts(
    change: Change,
    bodies: tuple[Bodies, Bodies],
    functions: tuple[Definition, Definition],
    flows: Flows | None,
) -> list[tuple[Reason, Doubt]]:
    try:
        steps = flows.of(*functions) if flows and functions[0] not in flows.helpers else ((), ())
    except TooLarge:
        condition = "It takes too many steps, with its helpers, to compare the versions' steps"
        return [(Reason.OTHER_CALL, Doubt(condition, "make the change in smaller parts"))]
    rewrite = Rewrite(change, bodies, functions, steps)
    return [*{d.condition: (reason, d) for reason, find in KINDS for d in find(rewrite)}.values()]
