"""What a sweep over the hotspots came to, and which of its winners may go live now."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import mirror
from flows.stages.progress import UnitProgress
from flows.stages.state import Cycle
from handoff import verified, version_of
from ouroboros.campaign.lanes import Bounds, bounds_now
from ouroboros.ledger import queries
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.entries import Proposed, Swept, Switching
from ouroboros.metrics import cost
from ouroboros.wording import count

log = logging.getLogger(__name__)


class OutOfBounds(Exception):
    """A path became hands-off while a release that changes it was being checked."""


def has_enough(cycle: Cycle) -> bool:
    """Whether it has all the rewrites that it may promote. A failing gate may need more."""
    settings = cycle.target.settings
    most = settings.cycle.rewrites
    if not most or sum(not cycle.is_hands_off(unit) for unit in [*cycle.winners]) < most:
        return False
    return not cycle.handoff.is_blocked


def sum_up(cycle: Cycle, standings: Sequence[UnitProgress], approved: Sequence[str]) -> str:
    """Hand the winners to the cycle, and say what is left."""
    cycle.ready = [progress.winner for progress in standings if progress.winner]
    unsettled = [progress for progress in standings if not progress.settled]
    unproven = sum(progress.unproven for progress in standings)
    if not unsettled and not cycle.only:
        if untested := _untested(cycle):
            cycle.ideas.append(
                f"Add tests for {count(len(untested), 'function')} that none enters."
            )
        cycle.ledger.append(Swept(unproven=unproven, winners=tuple(cycle.ready), untested=untested))
    work = [s for s in standings if s.winner or not s.settled]
    held = {s.unit for s in work if cycle.is_hands_off(s.unit)}
    left = sum(progress.unit not in held for progress in unsettled)
    cycle.idle = len(held) == len(work) and not cycle.only and not approved
    cycle.ready[:0] = approved
    if unproven:
        cycle.ideas.append(f"Add tests for {count(unproven, 'unit')} with an unproven rewrite.")
    if held:
        cycle.ideas.append(f"Release the paths of {count(len(held), 'unit')} left hands-off.")
    cycle.ideas.append("Add an agent, such as a model, under [[agents]] in settings.")
    notes = {"left for the next cycle": left, "hands-off": len(held)}
    return ", ".join(f"{count(number, 'unit')} {what}" for what, number in notes.items() if number)


def _untested(cycle: Cycle) -> tuple[str, ...]:
    """What Mirror would rank if it did not know the tests, and no test enters."""
    target, release = cycle.target, cycle.handoff.release
    assert release is not None, "waking makes one"
    version, bounds = version_of(target.clone, release), Bounds.of(target.settings)
    covering = baseline_of(target, cycle.ledger, version).covering
    units = (hotspot.unit for hotspot in mirror.survey(target, version, None).hotspots)
    return tuple(str(u) for u in units if not covering.get(str(u)) and not bounds.outside(u.path))


def allowed(cycle: Cycle) -> Cycle:
    """The cycle, with only those rewrites ready whose diffs are in bounds, and not too many.

    Its ledger refuses the switch if one of their paths becomes hands-off in the meantime.
    """
    ledger, settings = cycle.ledger, cycle.target.settings
    chosen: list[Proposed] = []
    since = queries.evidence_since(ledger)
    for proposed, judged in (verified(ledger, rewrite) for rewrite in cycle.ready):
        if judged.serial < since:
            log.warning("%s waits for a verdict in today's conditions", proposed.subject)
        elif why := bounds_now(settings, ledger, proposed.candidate.agent).objection(
            *proposed.after
        ):
            log.warning("%s waits, as %s", proposed.subject, why)
        else:
            chosen.append(proposed)
    if most := settings.cycle.rewrites:
        chosen = sorted(chosen, key=lambda each: -cost(each.candidate.gain))[:most]
    paths, earlier = {path for each in chosen for path in each.after}, ledger.last(Switching)

    def guard() -> None:
        if ledger.guard:
            ledger.guard()
        why = bounds_now(settings, ledger).objection(*paths)
        if why and ledger.last(Switching) == earlier:  # after the intent, a switch must finish
            raise OutOfBounds(why)

    ready = [proposed.subject for proposed in chosen]
    return replace(cycle, ready=ready, ledger=replace(ledger, guard=guard))
