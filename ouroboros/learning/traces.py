"""A contest's six events, as they stand today."""

from collections.abc import Sequence

from ouroboros import wording
from ouroboros.learning.outcomes import Outcomes
from ouroboros.learning.versions import Versions
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import Proposed
from ouroboros.ledger.learning import Intervention, Observation, Recalled, Traced
from ouroboros.records import Record
from ouroboros.records.contest import Offer
from ouroboros.records.learning import ContestOutcome, Prediction
from ouroboros.settings.learning import LearningSettings


class Trace(Record):
    record: int
    cycle: int | None
    observation: Observation
    recall: Recalled
    prediction: Prediction
    intervention: Intervention
    outcome: ContestOutcome
    reason: str
    adaptation: tuple[str, ...]

    def events(self) -> dict[str, list[str]]:
        seen, similar, guess = self.observation, self.recall.similar, self.prediction
        known = f"{similar.useful} of {wording.count(similar.contests, 'similar contest')} useful"
        lessons = f"lessons from {', '.join(self.recall.lessons)}" * bool(self.recall.lessons)
        gain = "" if guess.gain is None else f", and a gain of {guess.gain:g}"
        return {
            "Observation": [f"{seen.unit}: {seen.kind}, of size {seen.size}"],
            "Recall": [*filter(None, (known if similar.contests else "", lessons))] or ["nothing"],
            "Prediction": [f"a {guess.chance:.0%} chance of being useful{gain}"],
            "Intervention": _intervention(self.intervention),
            "Outcome": [f"{self.outcome}: {self.reason}"],
            "Adaptation": [*self.adaptation] or ["none"],
        }


def trace_behind(ledger: Ledger, proposed: Proposed) -> Traced | None:
    """It is written just after its candidates. There is none if learning was off."""
    unit = str(proposed.candidate.unit)
    return ledger.first(Traced, subject=unit, after=proposed.serial, cycle=proposed.cycle)


def tell(ledger: Ledger, settings: LearningSettings, traced: Traced) -> Trace:
    concluded = Outcomes(ledger, settings).of(traced).concluded(Versions.of(ledger))
    return Trace(
        record=traced.serial,
        cycle=traced.cycle,
        observation=traced.observation,
        recall=traced.recall,
        prediction=traced.prediction,
        intervention=traced.intervention,
        outcome=concluded.result,
        reason=concluded.reason,
        adaptation=concluded.adaptation,
    )


def _intervention(done: Intervention) -> list[str]:
    lines = [": ".join(filter(None, (f"strategy {done.strategy}", "; ".join(done.changes))))]
    lines += _offers(done.offers)
    if done.trial:
        same = done.trial_offers == done.offers
        lines.append(f"strategy {done.trial}, on trial{': the same' * same}")
        lines += [] if same else _offers(done.trial_offers)
    return lines


def _offers(offers: Sequence[Offer]) -> list[str]:
    told = (
        (f"  {each.candidate} by {each.agent}", f"gain {each.gain}", *each.rules, each.brief)
        for each in offers
    )
    return [", ".join(filter(None, parts)) for parts in told] or ["  no candidate"]
