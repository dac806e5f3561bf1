"""One step of learning: read the outcomes, keep the lessons, and move the trial on."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence

from forge.agents.roster import agents_of, briefs_of
from forge.strategy import trial
from forge.strategy.proposals import propose, rule_scores
from ouroboros.learning.outcomes import Ended, Outcomes
from ouroboros.learning.versions import Versions
from ouroboros.ledger import Ledger
from ouroboros.ledger.entries import Entry
from ouroboros.ledger.learning import (
    Concluded,
    Experienced,
    LessonKept,
    Shared,
    Traced,
    Versioned,
    VersionState,
    shared_by_others,
)
from ouroboros.records.learning import ContestOutcome, Experience
from ouroboros.settings import Settings

log = logging.getLogger(__name__)

REMEMBERED = 500
"""Contests. Older ones say little about today's code, and would slow every cycle."""


def review(ledger: Ledger, settings: Settings) -> Versions:
    """Writes only what has changed, so it can be repeated."""
    outcomes, elsewhere = Outcomes(ledger, settings.learning), shared_by_others(ledger)
    ours = sum(ledger.tally(Traced, cycle=ledger.cycle).values())
    contests = [*map(outcomes.of, ledger.all(Traced, last=max(REMEMBERED, ours)))]
    with ledger.lock("strategy"):
        if open_version := Versions.of(ledger).on_trial:
            _weigh(ledger, settings, open_version, outcomes)
        if not (versions := Versions.of(ledger)).on_trial:
            agents, least = agents_of(settings), settings.learning.min_evidence
            if new := propose(contests, versions, agents, briefs_of(settings), elsewhere, least):
                _record(ledger, new, new.motive)
        versions = Versions.of(ledger)
    ledger.append(*_conclusions(ledger, contests, versions))
    ledger.append(*_summaries(ledger, contests, elsewhere))
    return versions


def _weigh(ledger: Ledger, settings: Settings, version: Versioned, outcomes: Outcomes) -> None:
    began = ledger.first(Versioned, subject=version.subject) or version
    tried = [*map(outcomes.of, ledger.all(Traced, outcome=f"trial {version.subject}"))]
    tally = trial.tally(tried, left_out=version.units)
    latest = ledger.all(Traced, last=settings.learning.trial_contests)
    since = sum(trace.serial > began.serial for trace in latest)
    waiting = any(ended.outcome == ContestOutcome.PENDING for ended in tried)
    state, decision = trial.decide(tally, 0 if waiting else since, settings.learning)
    weighed = version.but(tally=tally, state=state, decision=decision)
    if state != VersionState.OPEN:
        _record(ledger, weighed, str(tally))
    elif weighed != version:
        ledger.append(weighed)


def _record(ledger: Ledger, version: Versioned, why: str) -> None:
    ledger.append(version)
    news = "on trial" if version.state == VersionState.OPEN else version.state
    log.info("Strategy %s is %s: %s (%s)", version.subject, news, version.strategy.change, why)


def _conclusions(ledger: Ledger, contests: Sequence[Ended], versions: Versions) -> Iterator[Entry]:
    since = min((ended.trace.at for ended in contests), default=None)
    written = {entry.trace: entry for entry in ledger.all(Concluded, since=since)}
    taught = {entry.lesson for entry in ledger.all(LessonKept, since=since)}
    for ended in contests:
        yield from (LessonKept(lesson=lesson) for lesson in ended.lessons if lesson not in taught)
        taught.update(ended.lessons)
        concluded = ended.concluded(versions)
        if _differs(concluded, written.get(concluded.trace)):
            yield concluded


def _summaries(
    ledger: Ledger, contests: Sequence[Ended], elsewhere: Sequence[Shared]
) -> Iterator[Entry]:
    names = sorted({ended.kind for ended in contests})
    kinds = {kind: [ended for ended in contests if ended.kind == kind] for kind in names}
    faults = Counter(ledger.tally(LessonKept))
    shared = Shared(rules={kind: rule_scores(own) for kind, own in kinds.items()}, faults=faults)
    experienced = Experienced(
        kinds={kind: _experience(own) for kind, own in kinds.items()},
        faults=sum((Counter(other.faults) for other in elsewhere), faults),
    )
    yield from (new for new in (shared, experienced) if _differs(new, ledger.last(type(new))))


def _experience(contests: Sequence[Ended]) -> Experience:
    over = [ended for ended in contests if ended.outcome != ContestOutcome.PENDING]
    return Experience(
        contests=len(over),
        useful=sum(ended.outcome == ContestOutcome.USEFUL for ended in over),
        size=sum(ended.trace.observation.size for ended in over),
        gain=sum(ended.gain for ended in over),
    )


def _differs(new: Entry, old: Entry | None) -> bool:
    return old is None or new.model_dump() != old.model_dump()
