"""The test that a change must pass: Wald's sequential sign test, on units that both versions had.

If the change wins no more often than it loses, the likelihood ratio ever reaches 1/significance
with a chance of at most `significance`. So it may be looked at after every cycle.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from ouroboros.learning.outcomes import Ended
from ouroboros.ledger.learning import VersionState
from ouroboros.records.contest import Offer
from ouroboros.records.learning import ContestOutcome, Tally
from ouroboros.settings.learning import LearningSettings

GOOD_CHANGE_WINS = 0.95  # the share of the contests that differ which a good change wins
GAIN_KEPT = 0.95
"""Many small savings do not make up for one large rewrite that is lost."""


def tally(contests: Iterable[Ended], left_out: Collection[str] = ()) -> Tally:
    """A unit counts once, however many contests it had, and only when all have their answer."""
    by_unit = defaultdict[str, list[Ended]](list)
    for ended in contests:
        by_unit[ended.unit].append(ended)
    pairs = {}
    for unit, own in by_unit.items():
        tried = [ended.trace.intervention for ended in own]
        results = {id: result for ended in own for id, result in ended.results.items()}
        answered = (
            e.outcome in (ContestOutcome.USEFUL, ContestOutcome.NOISY) for e in own if e.results
        )
        # Or a server that is down would decide the trial.
        fair = all(each.finished for each in tried)
        if unit not in left_out and fair and all(answered):
            pairs[unit] = (
                _merit([offer for each in tried for offer in each.trial_offers], results),
                _merit([offer for each in tried for offer in each.offers], results),
            )
    wins = tuple(unit for unit, (new, old) in pairs.items() if new > old)
    losses = tuple(unit for unit, (new, old) in pairs.items() if new < old)
    return Tally(
        wins=wins,
        losses=losses,
        ties=len(pairs) - len(wins) - len(losses),
        gain_with=sum(new[0] for new, _ in pairs.values()),
        gain_without=sum(old[0] for _, old in pairs.values()),
        ratio=ratio(len(wins), len(losses)),
    )


def decide(
    so_far: Tally, contests_since: int, settings: LearningSettings
) -> tuple[VersionState, str]:
    needed = 1 / settings.significance
    if so_far.ratio >= needed:
        if so_far.gain_with < GAIN_KEPT * so_far.gain_without:
            return VersionState.REJECTED, "it gives up too much gain"
        return VersionState.PROMOTED, f"the ratio reached {needed:.3g}"
    if so_far.ratio <= settings.significance:
        return VersionState.REJECTED, "it did worse"
    if contests_since >= settings.trial_contests:
        return VersionState.REJECTED, f"weak evidence: the ratio did not reach {needed:.3g} in time"
    return VersionState.OPEN, ""


def _merit(offers: Iterable[Offer], results: Mapping[str, ContestOutcome]) -> tuple[int, int]:
    """More gain is better, and then fewer candidates that came to nothing."""
    gains = {offer.candidate: offer.gain for offer in offers}
    useful = [gain for id, gain in gains.items() if results[id] == ContestOutcome.USEFUL]
    return sum(useful), len(useful) - len(gains)


def ratio(wins: int, losses: int) -> float:
    win, loss = 2 * GOOD_CHANGE_WINS, 2 * (1 - GOOD_CHANGE_WINS)
    return float(win ** min(wins, 1000) * loss**losses)  # more wins would overflow
