"""Where a unit stands, read from the ledger alone. That is all there is to resuming a cycle."""

import ast
import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field

import crucible
import forge
from flows import review
from flows.stages.state import Cycle, Incumbent
from forge.parts.split import Part
from handoff import Conflict, Patch
from ouroboros.learning.recall import strategies_in_force
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import (
    ContestHeld,
    Drop,
    Dropped,
    Judged,
    Proposed,
    contest_subject,
)
from ouroboros.ledger.parts import Reviewed
from ouroboros.metrics import cost
from ouroboros.records import Unit, Verdict
from ouroboros.records.contest import Attempt, Candidate, Refusal
from ouroboros.syntax import source


@dataclass
class UnitProgress:
    unit: Unit
    grounds: str
    """A verdict holds until these change."""
    winner: str | None = None
    gain: int = 0
    """The winner's."""
    contenders: list[Candidate] = field(default_factory=list)
    """Those still to be judged, simplest first, with their edits on today's incumbent."""
    fallen: list[Attempt] = field(default_factory=list)
    wants_contest: bool = False
    cut_short: bool = False
    """It deserves another turn, but not in this cycle."""
    overran: bool = False
    """Time ran out the last time that one of its contenders was judged."""
    held_back: bool = False
    """The strategy kept something from its last contest."""
    contest: str = ""
    """For a module: what its entries are looked up by."""
    parts: list[Part] = field(default_factory=list)
    """For a module: those that its one contender is made of."""
    rewritten: set[Unit] = field(default_factory=set)
    """For a module: the functions that its winner or its contender changes."""

    @property
    def settled(self) -> bool:
        return not (self.contenders or self.wants_contest or self.cut_short)

    @property
    def unproven(self) -> bool:
        """Whether a sweep leaves it open, so that it cannot help a gate to pass."""
        verdicts = {attempt.judgement.verdict for attempt in self.fallen if attempt.judgement}
        return not self.winner and (self.held_back or Verdict.UNPROVEN in verdicts)


def standing_of(cycle: Cycle, incumbent: Incumbent, unit: Unit) -> UnitProgress:
    ledger, limits = cycle.ledger, cycle.target.settings.cycle
    fingerprint = forge.fingerprint(cycle.target, incumbent.version, unit)
    contests = ledger.all(ContestHeld, subject=contest_subject(unit, fingerprint))
    progress = UnitProgress(unit, grounds_of(cycle, incumbent, unit, fingerprint))
    ranked = dict.fromkeys(rewrite for held in contests for rewrite in held.ranked)
    is_merged = ranked and ranked.keys() & {*queries.merged(ledger)}
    if is_merged or _was_taken_back(cycle, incumbent, unit, ranked):
        return progress  # people have had their say, and a near copy would be no more welcome
    progress.held_back = bool(contests and contests[-1].contest.shaped_by)
    found = (ledger.last(Proposed, subject=rewrite, outcome="RANKED") for rewrite in ranked)
    proposals = sorted(filter(None, found), key=lambda each: -cost(each.candidate.gain))
    outdated = [p for p in proposals if not _place(cycle, incumbent, progress, p)]
    verdicts_left = max(0, limits.verdicts - len(progress.fallen))
    progress.contenders = [] if progress.winner else progress.contenders[:verdicts_left]
    if progress.winner or progress.contenders or progress.cut_short:
        return progress
    refused = [
        proposed.candidate
        for held in contests
        for rewrite in held.refused
        if (proposed := ledger.last(Proposed, subject=rewrite, outcome=Refusal.TESTS_FAIL.name))
    ]
    progress.fallen += [Attempt(candidate=c, reason=c.detail or str(c.refusal)) for c in refused]
    if not contests:
        progress.wants_contest = True
    elif verdicts_left:
        last, ours = contests[-1], sum(held.cycle == ledger.cycle for held in contests)
        feedback = {attempt.candidate.id for attempt in progress.fallen} & {
            *last.ranked,
            *last.refused,
        }
        rounds = max(ours, sum(held.contest.finished for held in contests))
        stale = outdated or not last.contest.finished or _freed(cycle, last)
        afresh = not ours and (stale or unit == cycle.only)
        progress.wants_contest = bool(afresh or (feedback and rounds < limits.rounds))
        progress.cut_short = not last.contest.finished
    return progress


def refusals(ledger: Ledger, ids: Collection[str]) -> list[Candidate]:
    """Those of these candidates that the Forge refused when it last saw them."""
    found = queries.latest(ledger, Proposed, ids).values()
    return [proposed.candidate for proposed in found if proposed.candidate.refusal]


def _was_taken_back(
    cycle: Cycle, incumbent: Incumbent, unit: Unit, ranked: Collection[str]
) -> bool:
    """A rewrite of the code as it is now, also one that other agents or an older Forge made."""
    ledger = cycle.ledger
    for rewrite in queries.taken_back(ledger):
        if rewrite in ranked:
            return True
        proposed = ledger.last(Proposed, subject=rewrite, outcome="RANKED")
        if proposed and proposed.candidate.unit == unit:
            then = Patch.of(ledger, proposed).before.get(unit.path)
            now = cycle.target.clone.read(incumbent.version, unit.path)
            if _code_of(unit, then) == _code_of(unit, now):
                return True
    return False


def _code_of(unit: Unit, file: bytes | None) -> str | None:
    try:
        module = source.parse(file or b"")
        return ast.dump(source.functions(module)[unit.qualname].node if unit.qualname else module)
    except (source.Unreadable, KeyError):
        return None


def _freed(cycle: Cycle, held: ContestHeld) -> bool:
    """Whether a change of strategy that shaped this contest is no longer in force."""
    if not held.contest.shaped_by:
        return False
    strategy, _ = strategies_in_force(cycle.ledger, cycle.target.settings.learning)
    return not strategy.changes.keys() >= {*held.contest.shaped_by}


def _place(cycle: Cycle, incumbent: Incumbent, progress: UnitProgress, proposed: Proposed) -> bool:
    """Enter a ranked candidate in the standing. False if it no longer applies."""
    ledger, candidate = cycle.ledger, proposed.candidate
    patch = Patch.of(ledger, proposed)
    judged = ledger.last(Judged, subject=candidate.id)
    decision = ledger.last(Reviewed, subject=candidate.id)
    if decision and candidate.id in review.decided(ledger):
        reason = f"It was {decision}."
        progress.fallen.append(Attempt(candidate=candidate.but(edits=patch.after), reason=reason))
        return True
    if judged and not judged.judgement.finished and judged.cycle == ledger.cycle:
        progress.cut_short = True
        return True
    current = judged and judged.judgement.finished and judged.grounds == progress.grounds
    judgement = judged.judgement if judged and current else None
    dropped = ledger.last(Dropped, subject=candidate.id, outcome=Drop.FAILS_SUITE.name)
    if dropped and judged and current and dropped.serial > judged.serial:
        reason = f"{dropped.reason}: {dropped.detail}"
        progress.fallen.append(Attempt(candidate=candidate.but(edits=patch.after), reason=reason))
    elif judgement and judgement.verdict != Verdict.PRESERVED:
        whole = candidate.but(edits=patch.after)
        progress.fallen.append(
            Attempt(candidate=whole, reason=judgement.reason, judgement=judgement)
        )
    elif judged and judgement and judged.incumbent == incumbent.version.key:
        if not progress.winner:
            progress.winner, progress.gain = candidate.id, cost(candidate.gain)
    else:
        try:
            edits = patch.rebased(cycle.target.clone, incumbent.version)
        except Conflict:
            return False
        tests = candidate.tests if proposed.incumbent == incumbent.version.key else None
        if edits:
            progress.overran |= bool(judged and not judged.judgement.finished)
            progress.contenders.append(candidate.but(edits=edits, tests=tests))
    return True


def grounds_of(cycle: Cycle, incumbent: Incumbent, unit: Unit, fingerprint: str) -> str:
    """So new tests give an unproven rewrite another chance, and a new judge judges again."""
    settings = cycle.target.settings
    prefix = str(unit) if unit.qualname else f"{unit}::"
    tests = sorted(
        test.partition("[")[0]  # some ids change with each run
        for name, covering in incumbent.baseline.covering.items()
        if name == prefix or (not unit.qualname and name.startswith(prefix))
        for test in covering
    )
    judge = crucible.fingerprint(), settings.crucible.model_dump_json(), settings.public
    parts = (fingerprint, tests, judge, settings.workload, queries.evidence_since(cycle.ledger))
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
