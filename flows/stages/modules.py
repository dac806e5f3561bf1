"""Where a module stands: which of its parts have fallen, and which union is to be judged."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import forge
from flows import review
from flows.stages.progress import UnitProgress, grounds_of, refusals
from flows.stages.state import Cycle, Incumbent
from forge.parts.assembly import Outdated
from forge.parts.split import Part, id_of, split
from forge.parts.unions import NO_RIVALS, Read, best_union, candidate_of, edits_of, units_of
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import (
    ContestHeld,
    Drop,
    Dropped,
    Judged,
    Proposed,
    contest_subject,
)
from ouroboros.ledger.parts import Blamed, Combined, Trimmed
from ouroboros.metrics import cost
from ouroboros.records import Unit, Verdict
from ouroboros.records.contest import Attempt, Refusal

BLAMELESS = (Refusal.UNCHECKED, Refusal.OVER_CEILING)
"""These refusals say nothing of a part, so it may be offered again."""


def beside(
    cycle: Cycle, incumbent: Incumbent, known: Mapping[Unit, UnitProgress]
) -> dict[Unit, UnitProgress]:
    """Every unit's standing, given those of the hotspots.

    A part and a hotspot's rewrite of the same function compete, and the smaller gain gives way.
    """
    hotspots = {unit: progress for unit, progress in known.items() if unit.qualname}
    gains = {
        u: s.gain or cost(s.contenders[0].gain)
        for u, s in hotspots.items()
        if s.winner or s.contenders
    }
    modules = {
        u: standing_of(cycle, incumbent, u, gains) for u in incumbent.units if not u.qualname
    }
    taken = {unit for progress in modules.values() for unit in progress.rewritten}
    yielding = {
        unit: replace(progress, winner=None, contenders=[], wants_contest=False)
        for unit, progress in hotspots.items()
        if unit in taken
    }
    return modules | hotspots | yielding


def standing_of(
    cycle: Cycle, incumbent: Incumbent, unit: Unit, rivals: Mapping[Unit, int] = NO_RIVALS
) -> UnitProgress:
    """`rivals` are the gains of the best rewrites of single functions."""
    ledger, limits = cycle.ledger, cycle.target.settings.cycle
    fingerprint = forge.fingerprint(cycle.target, incumbent.version, unit)
    progress = UnitProgress(unit, grounds_of(cycle, incumbent, unit, fingerprint))
    progress.contest = contest_subject(unit, fingerprint)
    held = ledger.all(ContestHeld, subject=progress.contest)
    unions = [each.candidate for each in ledger.all(Combined, subject=progress.contest)]
    taken_back = queries.taken_back(ledger)
    if {*unions} & {*taken_back, *queries.merged(ledger)}:
        return progress  # people have had their say, and a near copy would be no more welcome
    if not held:
        progress.wants_contest = True
        return progress
    last = held[-1]
    progress.held_back = bool(last.contest.shaped_by)
    verdicts = {
        union: judged
        for union, judged in queries.latest(ledger, Judged, unions).items()
        if judged.grounds == progress.grounds
    }
    news = _enter_fallen(ledger, progress, held, verdicts)
    out = {part for attempt in progress.fallen for part in attempt.candidate.parts}
    closed = queries.latest(ledger, Proposed, review.decided(ledger) | taken_back).values()
    out |= {part for proposed in closed for part in proposed.candidate.parts}
    ranked = [rewrite for each in held for rewrite in each.ranked]
    parts, outdated = _parts(cycle, incumbent, ranked, out)
    best = best_union(parts, rivals)
    sure = verdicts.get(id_of(best))
    if not best or (sure and sure.outcome == Verdict.PRESERVED):
        # What is trimmed falls more often, so it must not keep the sound parts waiting.
        lesser = [each.candidate for each in ledger.all(Trimmed, subject=progress.contest)]
        best = best_union([*parts, *_parts(cycle, incumbent, lesser, out)[0]], rivals)
    failed = sum(j.judgement.finished and j.outcome != Verdict.PRESERVED for j in verdicts.values())
    best = best if failed < limits.verdicts * len(held) else []
    _enter_unions(cycle, incumbent, progress, best, verdicts, out)
    if not (progress.contenders or progress.cut_short):
        ours = sum(each.cycle == ledger.cycle for each in held)
        rounds = max(ours, sum(each.contest.finished for each in held))
        stale = outdated or not last.contest.finished or unit == cycle.only
        afresh = not ours and stale and not progress.winner
        progress.wants_contest = afresh or (news and rounds < limits.rounds)
        progress.cut_short = not last.contest.finished
    return progress


def _enter_fallen(
    ledger: Ledger,
    progress: UnitProgress,
    held: Sequence[ContestHeld],
    verdicts: Mapping[str, Judged],
) -> bool:
    """Whether a part has fallen that the agents have not been told of."""
    gated = refusals(ledger, [rewrite for each in held for rewrite in each.refused])
    gated = [each for each in gated if each.refusal not in BLAMELESS and each.diff]
    progress.fallen = [Attempt(candidate=c, reason=f"{c.refusal}: {c.detail}") for c in gated]
    news = any(c.id in held[-1].refused and c.refusal != Refusal.NOT_SIMPLER for c in gated)
    blamed = ledger.all(Blamed, subject=progress.contest)
    lost = {each.candidate: each.serial for each in blamed if each.grounds == progress.grounds}
    for union, judged in verdicts.items():  # those that passed here, and fell in Handoff
        passed = ledger.last(Judged, subject=union, outcome=Verdict.PRESERVED)
        dropped = ledger.last(Dropped, subject=union, outcome=Drop.FAILS_SUITE.name)
        for later in filter(None, (judged, dropped)):
            if passed and passed.grounds == progress.grounds and later.serial > passed.serial:
                lost[union] = later.serial
    progress.fallen += [_attempt(ledger, rewrite) for rewrite in lost]
    return news or any(serial > held[-1].serial for serial in lost.values())


def _attempt(ledger: Ledger, rewrite: str) -> Attempt:
    proposed, judged = ledger.last(Proposed, subject=rewrite), ledger.last(Judged, subject=rewrite)
    assert proposed is not None, "it is written with the blame"
    candidate = proposed.candidate.but(edits=ledger.recall(proposed.after))
    if candidate.refusal or judged is None:
        return Attempt(candidate=candidate, reason=f"{candidate.refusal}: {candidate.detail}")
    if judged.outcome == Verdict.PRESERVED:
        return Attempt(candidate=candidate, reason=Drop.FAILS_SUITE)
    return Attempt(candidate=candidate, reason=judged.judgement.reason, judgement=judged.judgement)


def _parts(
    cycle: Cycle, incumbent: Incumbent, ids: Sequence[str], out: Collection[str]
) -> tuple[list[Part], bool]:
    """Those that need none that is `out`, and whether another file has changed under one."""
    ledger, parts, outdated = cycle.ledger, list[Part](), False
    ranked = [*dict.fromkeys(ids)]
    proposals = queries.latest(ledger, Proposed, ranked, outcome="RANKED")
    for proposed in (proposals[rewrite] for rewrite in ranked):
        for part in parts_of(ledger, proposed):
            try:
                if proposed.incumbent == incumbent.version.key or edits_of(
                    [part], reader(cycle, incumbent)
                ):
                    parts.append(part)
            except Outdated:
                outdated = True
    gone = [part for part in parts if part.id in out]
    return [part for part in parts if not any(map(part.needs, gone))], outdated


def _enter_unions(
    cycle: Cycle,
    incumbent: Incumbent,
    progress: UnitProgress,
    best: list[Part],
    verdicts: Mapping[str, Judged],
    out: Collection[str],
) -> None:
    """The best union that is verified, and a better one that is still to be judged."""
    ledger, key = cycle.ledger, incumbent.version.key
    sound = [u for u, j in verdicts.items() if (j.outcome, j.incumbent) == (Verdict.PRESERVED, key)]
    proposals = queries.latest(ledger, Proposed, sound).values()
    verified = (each for each in proposals if each.candidate.parts.keys().isdisjoint(out))
    if winner := max(verified, key=lambda each: cost(each.candidate.gain), default=None):
        progress.winner, progress.gain = winner.subject, cost(winner.candidate.gain)
        progress.rewritten = units_of(parts_of(ledger, winner))
    while (judged := verdicts.get(id_of(best))) and not judged.judgement.finished:
        progress.cut_short |= judged.cycle == ledger.cycle
        progress.overran = True
        if progress.cut_short or len(best) == 1:
            break
        best = best_union(best[: len(best) // 2]) or best[:1]  # a smaller verdict may fit a budget
    if best and not progress.cut_short:
        union = candidate_of(progress.unit, best, reader(cycle, incumbent))
        if cost(union.gain) >= max(progress.gain + 1, cycle.target.settings.forge.min_gain):
            progress.contenders, progress.parts = [union], best
            progress.rewritten |= units_of(best)


def parts_of(ledger: Ledger, proposed: Proposed) -> list[Part]:
    candidate = proposed.candidate
    before, after = ledger.recall(proposed.before), ledger.recall(proposed.after)
    return split(before, after, candidate.agent, candidate.id, candidate.parts.values())


def reader(cycle: Cycle, incumbent: Incumbent) -> Read:
    return partial(cycle.target.clone.read, incumbent.version)
