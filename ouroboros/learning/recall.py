"""What a contest is told beforehand, and the trace that it leaves."""

from typing import Any

from ouroboros import metrics
from ouroboros.learning.versions import Versions
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import GatesChecked
from ouroboros.ledger.learning import (
    Experienced,
    Intervention,
    LessonKept,
    Observation,
    Recalled,
    Traced,
)
from ouroboros.records import Size, Unit
from ouroboros.records.contest import Contest
from ouroboros.records.learning import Experience, Guidance, Lesson, Prediction, Recall, Strategy
from ouroboros.records.spec import Spec
from ouroboros.settings.learning import LearningSettings

LONG_LINES = 20  # about half a screen
MOST_LESSONS = 5  # they share a brief with the code and its tests
SWEEP_CRITERIA = ("rewrites", "progress")


def observe(unit: Unit, spec: Spec) -> Observation:
    """There are few kinds, so that each gathers evidence."""
    if not unit.qualname:
        size = sum((module.size for module in spec.modules if module.path == unit.path), Size())
        return Observation(unit=unit, kind="module", size=metrics.cost(size))
    function = spec.function(unit)
    size = function.size if function else Size()
    length = "long" if size.sloc >= LONG_LINES else "short"
    purity = "impure" if function and function.effects else "pure"
    return Observation(unit=unit, kind=f"{length}-{purity}", size=metrics.cost(size))


def standing_aside(ledger: Ledger, settings: LearningSettings) -> str:
    """Why no strategy applies now, if none does.

    Only a sweep with nothing held back can show a gate that there is nothing left to simplify.
    """
    if not settings.enabled:
        return "learning is off"
    checked = ledger.last(GatesChecked)
    blocking = [gate for gate in checked.gates if gate.blocks] if checked else []
    wanted = any(read.criterion in SWEEP_CRITERIA for gate in blocking for read in gate.failing)
    return "a gate waits for more progress" if wanted else ""


def strategies_in_force(
    ledger: Ledger, settings: LearningSettings
) -> tuple[Strategy, Strategy | None]:
    """The active version, and the one on trial."""
    if standing_aside(ledger, settings):
        return Strategy(), None
    versions = Versions.of(ledger)
    return versions.active, versions.on_trial.strategy if versions.on_trial else None


def guidance_for(ledger: Ledger, settings: LearningSettings, seen: Observation) -> Guidance:
    if not settings.enabled:
        return Guidance()
    strategy, trial = strategies_in_force(ledger, settings)
    known = ledger.last(Experienced) or Experienced()
    similar = known.kinds.get(seen.kind, Experience())
    recall = Recall(similar=similar, lessons=_lessons(ledger, seen.unit), faults=known.faults)
    return Guidance(kind=seen.kind, strategy=strategy, trial=trial, recall=recall)


def trace_of(seen: Observation, guidance: Guidance, contest: Contest) -> Traced:
    recall, strategy = guidance.recall, guidance.strategy
    trial = guidance.trial if contest.trial_offers is not None else None
    return Traced(
        observation=seen,
        recall=Recalled(similar=recall.similar, lessons=tuple(x.candidate for x in recall.lessons)),
        prediction=_predict(recall.similar, seen.size),
        intervention=Intervention(
            strategy=strategy.version,
            changes=tuple(str(strategy.changes[version]) for version in contest.shaped_by),
            offers=contest.offers,
            trial=trial.version if trial else None,
            trial_offers=contest.trial_offers or (),
            finished=contest.finished,
        ),
    )


def _predict(similar: Experience, size: int) -> Prediction:
    """Laplace's rule for the chance, and the share of their size that similar units lost."""
    gain = round(size * similar.gain / similar.size, 1) if similar.size else None
    return Prediction(chance=round((similar.useful + 1) / (similar.contests + 2), 2), gain=gain)


def _lessons(ledger: Ledger, unit: Unit) -> tuple[Lesson, ...]:
    """From this unit, then from its file, then from anywhere in the target."""
    places: list[dict[str, Any]] = [{"subject": str(unit)}, {"prefix": f"{unit.path}::"}, {}]
    kept = (reversed(ledger.all(LessonKept, last=MOST_LESSONS, **where)) for where in places)
    lessons = {entry.lesson.candidate: entry.lesson for each in kept for entry in each}
    return tuple(lessons.values())[:MOST_LESSONS]
