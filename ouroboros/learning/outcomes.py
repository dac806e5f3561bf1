"""What came of a contest, and the lessons in it. People can change the answer at any time."""

from dataclasses import dataclass
from datetime import timedelta

from ouroboros import clock, wording
from ouroboros.learning.versions import Versions
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import Drop, Judged
from ouroboros.ledger.handoffs import Declined
from ouroboros.ledger.learning import Concluded, Traced
from ouroboros.ledger.parts import verified_unions
from ouroboros.records.contest import Refusal
from ouroboros.records.learning import ContestOutcome, Lesson
from ouroboros.redact import redact
from ouroboros.report.cycle import Fate, Summaries, Summary
from ouroboros.settings.learning import LearningSettings

USEFUL = (Fate.LIVE, Fate.MERGED)
UNANSWERED = (Fate.WAITING, Fate.UNJUDGED, Fate.APPROVED)
BLAMELESS = (Refusal.UNCHECKED, Refusal.OUT_OF_TIME, Drop.CONFLICTS)


@dataclass(frozen=True)
class Ended:
    """A contest, as it stands today."""

    trace: Traced
    outcome: ContestOutcome
    reason: str
    results: dict[str, ContestOutcome]
    lessons: tuple[Lesson, ...] = ()

    @property
    def unit(self) -> str:
        return self.trace.subject

    @property
    def kind(self) -> str:
        return self.trace.observation.kind

    @property
    def gain(self) -> int:
        offers = self.trace.intervention.candidates.values()
        return sum(o.gain for o in offers if self.results[o.candidate] == ContestOutcome.USEFUL)

    def concluded(self, versions: Versions) -> Concluded:
        adaptation = [f"{wording.count(len(self.lessons), 'lesson')} kept"] * bool(self.lessons)
        for number, each in versions.all.items():
            tried = self.trace.intervention.trial == number
            if self.unit in each.units and self.trace.serial < each.serial and self.results:
                part = "led to"
            elif tried and self.unit in (*each.tally.wins, *each.tally.losses):
                part = "counted for" if self.unit in each.tally.wins else "counted against"
            else:
                continue
            adaptation.append(f"{part} version {number} ({each.state}): {each.strategy.change}")
        return Concluded(
            trace=self.trace.serial,
            result=self.outcome,
            reason=self.reason,
            results=self.results,
            adaptation=tuple(adaptation),
        )


class Outcomes:
    def __init__(self, ledger: Ledger, settings: LearningSettings) -> None:
        self._ledger, self._summaries = ledger, Summaries(ledger)
        self._declined = ledger.subjects(Declined)
        self._unions = verified_unions(ledger)
        self._cooled_off = clock.now() - timedelta(days=settings.cooling_off_days)

    def of(self, trace: Traced) -> Ended:
        # A module's rewrite shares the fate of those of its parts that passed.
        ids = trace.intervention.candidates
        summaries = [self._summaries.of(self._unions.get(id, id)).but(id=id) for id in ids]
        unanswered = (
            ContestOutcome.PENDING if trace.at > self._cooled_off else ContestOutcome.UNCERTAIN
        )
        answers = {summary.id: self._answer(summary) for summary in summaries}
        if ContestOutcome.USEFUL in answers.values() or any(
            s.fate == Fate.TAKEN_BACK for s in summaries
        ):
            unanswered = ContestOutcome.UNCERTAIN  # the runners-up will never be judged
        results = {id: answer or unanswered for id, answer in answers.items()}
        lessons = tuple(
            _lesson(trace, s) for s in summaries if results[s.id] == ContestOutcome.NOISY
        )
        for outcome in (
            ContestOutcome.USEFUL,
            ContestOutcome.PENDING,
            ContestOutcome.NOISY,
            ContestOutcome.UNCERTAIN,
        ):
            if told := [f"{s.id} is {s.fate}" for s in summaries if results[s.id] == outcome]:
                return Ended(trace, outcome, ", ".join(told), results, lessons)
        return Ended(trace, ContestOutcome.UNCERTAIN, "no agent proposed anything", results)

    def _answer(self, summary: Summary) -> ContestOutcome | None:
        if summary.id in self._declined:
            return ContestOutcome.NOISY
        if summary.fate in USEFUL:
            return ContestOutcome.USEFUL
        if summary.reason.startswith(BLAMELESS):
            return ContestOutcome.UNCERTAIN
        judged = summary.fate == Fate.UNPROVEN and self._ledger.last(Judged, subject=summary.id)
        out_of_time = judged and not judged.judgement.finished
        return None if summary.fate in UNANSWERED or out_of_time else ContestOutcome.NOISY


def _lesson(trace: Traced, summary: Summary) -> Lesson:
    example = summary.counterexample
    return Lesson(
        candidate=summary.id,
        unit=trace.observation.unit,
        fault=_fault(summary),
        cause=redact(summary.reason),
        hypothesis=summary.hypothesis,
        counterexample=example.but(test=None) if example else None,
    )


def _fault(summary: Summary) -> str:
    """Other targets see this, so it is put together from our own words alone."""
    if example := summary.counterexample:
        word = next((w for w in ("exception", "result") if example.aspect.startswith(w)), "effect")
        return f"diverged: another {word}"
    refusal = next((each for each in Refusal if summary.reason.startswith(each)), None)
    named = refusal and summary.fate == Fate.REFUSED
    return (
        f"refused: {refusal.name.lower().replace('_', ' ')}" if refusal and named else summary.fate
    )
