"""Where a unit stands, read from the ledger alone. That is all there is to resuming a cycle.

Every unit is read the same way: its contests so far, what became of their candidates, and from
those whether it is due another contest. Only the middle step has two forms. A function's
candidates are patches of one part, so they exclude each other and are judged in turn. A module's
are split into parts, of which the best union is judged.
"""

import ast
import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import crucible
import forge
from flows import review
from flows.stages.state import Cycle, UnitProgress
from forge.parts import choice
from forge.parts.assembly import Outdated
from forge.parts.split import Part, id_of, split
from forge.parts.unions import NO_RIVALS, candidate_of, edits_of, units_of
from handoff import Conflict, Patch
from ouroboros.learning.recall import strategies_in_force
from ouroboros.ledger import Ledger, queries
from ouroboros.ledger.entries import ContestHeld, Drop, Dropped, Judged, Proposed, contest_subject
from ouroboros.ledger.parts import Blamed, Combined, Reviewed, Trimmed
from ouroboros.metrics import cost
from ouroboros.records import Unit, Verdict
from ouroboros.records.contest import Attempt, Refusal
from ouroboros.records.reasons import Reason
from ouroboros.syntax import source

BLAMELESS = (Refusal.UNCHECKED, Refusal.OVER_CEILING, Refusal.OUT_OF_TIME)
"""These refusals say nothing of a part, so it may be offered again."""


class Prospects(NamedTuple):
    """What speaks for another contest."""

    has_feedback: bool
    """Something was rejected that the agents have not been told of."""
    is_outdated: bool
    """A candidate no longer applies, as the code around it has changed."""


def progress_of(cycle: Cycle, unit: Unit, rivals: Mapping[Unit, int] = NO_RIVALS) -> UnitProgress:
    """For a module, `rivals` are the gains of the best rewrites of single functions."""
    ledger = cycle.ledger
    fingerprint = forge.fingerprint(cycle.target, cycle.incumbent.version, unit)
    contest = contest_subject(unit, fingerprint)
    progress = UnitProgress(unit, contest, _cache_key(cycle, unit, fingerprint))
    held = ledger.all(ContestHeld, subject=contest)
    if _is_decided(cycle, progress, held):
        return progress  # people have had their say, and a near copy would be no more welcome
    if not held:
        progress.wants_contest = True
        return progress
    last = held[-1]
    progress.held_back = bool(last.contest.shaped_by)
    if unit.qualname:
        prospects = _enter_rewrites(cycle, progress, held)
    else:
        prospects = _enter_parts(cycle, progress, held, rivals)
    if prospects is None or progress.contenders or progress.cut_short:
        return progress
    in_this_cycle = sum(each.cycle == ledger.cycle for each in held)
    rounds = max(in_this_cycle, sum(each.contest.finished for each in held))
    is_stale = prospects.is_outdated or not last.contest.finished or _is_freed(cycle, last)
    afresh = (is_stale or unit == cycle.only) and not (in_this_cycle or progress.winner)
    again = prospects.has_feedback and rounds < cycle.settings.cycle.rounds
    progress.wants_contest = afresh or again
    progress.cut_short = not last.contest.finished
    return progress


def competing(cycle: Cycle) -> dict[Unit, UnitProgress]:
    """Every unit's progress, given the readings of the functions.

    A part and a rewrite of the same function compete, and the smaller gain gives way.
    """
    functions = {unit: each for unit, each in cycle.readings.items() if unit.qualname}
    gains = {
        unit: each.gain or cost(each.contenders[0].gain)
        for unit, each in functions.items()
        if each.winner or each.contenders
    }
    modules = {u: progress_of(cycle, u, gains) for u in cycle.incumbent.units if not u.qualname}
    taken = {unit for each in modules.values() for unit in each.rewritten}
    giving_way = {
        unit: replace(each, winner=None, contenders=[], wants_contest=False)
        for unit, each in functions.items()
        if unit in taken
    }
    return modules | functions | giving_way


def _cache_key(cycle: Cycle, unit: Unit, fingerprint: str) -> str:
    """So new tests give an unproven rewrite another chance, and a new judge judges again."""
    settings = cycle.settings
    prefix = str(unit) if unit.qualname else f"{unit}::"
    tests = sorted(
        test.partition("[")[0]  # some ids change with each run
        for name, covering in cycle.incumbent.baseline.covering.items()
        if name == prefix or (not unit.qualname and name.startswith(prefix))
        for test in covering
    )
    judge = crucible.fingerprint(), settings.crucible.model_dump_json(), settings.public
    parts = (fingerprint, tests, judge, settings.workload, queries.evidence_since(cycle.ledger))
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _is_decided(cycle: Cycle, progress: UnitProgress, held: Sequence[ContestHeld]) -> bool:
    """Whether people merged or took back a rewrite of the code as it is now."""
    ledger, unit = cycle.ledger, progress.unit
    own = _ranked(held) if unit.qualname else _unions(ledger, progress)
    taken_back = queries.taken_back(ledger)
    if own and not {*own}.isdisjoint({*taken_back, *queries.merged(ledger)}):
        return True
    for rewrite in taken_back if unit.qualname else ():  # by other agents, or an older Forge
        proposed = ledger.last(Proposed, subject=rewrite, outcome="RANKED")
        if proposed and proposed.candidate.unit == unit:
            then = Patch.of(ledger, proposed).before.get(unit.path)
            if _code_of(unit, then) == _code_of(unit, cycle.read(unit.path)):
                return True
    return False


def _code_of(unit: Unit, file: bytes | None) -> str | None:
    try:
        return ast.dump(source.functions(source.parse(file or b""))[unit.qualname].node)
    except (source.Unreadable, KeyError):
        return None


def _is_freed(cycle: Cycle, held: ContestHeld) -> bool:
    """Whether a change of strategy that shaped this contest is no longer in force."""
    if not held.contest.shaped_by:
        return False
    strategy, _ = strategies_in_force(cycle.ledger, cycle.settings.learning)
    return not strategy.changes.keys() >= {*held.contest.shaped_by}


def _ranked(held: Sequence[ContestHeld]) -> list[str]:
    return [*dict.fromkeys(rewrite for each in held for rewrite in each.ranked)]


def _unions(ledger: Ledger, progress: UnitProgress) -> list[str]:
    return [each.candidate for each in ledger.all(Combined, subject=progress.contest)]


def _enter_unfinished(cycle: Cycle, progress: UnitProgress, judged: Judged) -> None:
    progress.cut_short |= judged.cycle == cycle.ledger.cycle
    if judged.judgement.code == Reason.NO_SKEPTIC:
        progress.awaits_skeptic = True
    else:
        progress.overran = True


def _enter_rewrites(
    cycle: Cycle, progress: UnitProgress, held: Sequence[ContestHeld]
) -> Prospects | None:
    """A function's candidates. None if it has a winner, or has had all its verdicts."""
    ledger = cycle.ledger
    found = (ledger.last(Proposed, subject=rewrite, outcome="RANKED") for rewrite in _ranked(held))
    proposals = sorted(filter(None, found), key=lambda each: -cost(each.candidate.gain))
    applies = [_enter_rewrite(cycle, progress, proposed) for proposed in proposals]
    verdicts_left = max(0, cycle.settings.cycle.verdicts - len(progress.rejected))
    progress.contenders = [] if progress.winner else progress.contenders[:verdicts_left]
    if progress.winner or progress.contenders or progress.cut_short:
        return None
    for rewrite in (rewrite for each in held for rewrite in each.refused):
        if proposed := ledger.last(Proposed, subject=rewrite, outcome=Refusal.TESTS_FAIL.name):
            refused = proposed.candidate
            reason = refused.detail or str(refused.refusal)
            progress.rejected.append(Attempt(candidate=refused, reason=reason))
    latest = {*held[-1].ranked, *held[-1].refused}
    has_feedback = any(attempt.candidate.id in latest for attempt in progress.rejected)
    return Prospects(has_feedback, is_outdated=not all(applies)) if verdicts_left else None


def _enter_rewrite(cycle: Cycle, progress: UnitProgress, proposed: Proposed) -> bool:
    """As the winner, a contender or a rejected attempt. False if it no longer applies."""
    ledger, version, candidate = cycle.ledger, cycle.incumbent.version, proposed.candidate
    patch = Patch.of(ledger, proposed)
    whole = candidate.but(edits=patch.after)
    decision = ledger.last(Reviewed, subject=candidate.id)
    if decision and candidate.id in review.decided(ledger):
        progress.rejected.append(Attempt(candidate=whole, reason=f"It was {decision}."))
        return True
    judged = ledger.last(Judged, subject=candidate.id)
    if judged and not judged.judgement.finished:
        _enter_unfinished(cycle, progress, judged)
        if judged.cycle == ledger.cycle:
            return True
    elif judged and judged.grounds == progress.cache_key:
        dropped = ledger.last(Dropped, subject=candidate.id, outcome=Drop.FAILS_SUITE.name)
        if dropped and dropped.serial > judged.serial:
            reason = f"{dropped.reason}: {dropped.detail}"
            progress.rejected.append(Attempt(candidate=whole, reason=reason))
            return True
        if (judgement := judged.judgement).verdict != Verdict.PRESERVED:
            attempt = Attempt(candidate=whole, reason=judgement.reason, judgement=judgement)
            progress.rejected.append(attempt)
            return True
        if judged.incumbent == version.key:
            if not progress.winner:
                progress.winner, progress.gain = candidate.id, cost(candidate.gain)
            return True
    try:
        edits = patch.rebased(cycle.clone, version)
    except Conflict:
        return False
    if edits:
        tests = candidate.tests if proposed.incumbent == version.key else None
        progress.contenders.append(candidate.but(edits=edits, tests=tests))
    return True


def _enter_parts(
    cycle: Cycle, progress: UnitProgress, held: Sequence[ContestHeld], rivals: Mapping[Unit, int]
) -> Prospects:
    """A module's candidates: the rejected parts, the verified union, and a better one to judge."""
    ledger = cycle.ledger
    latest = queries.latest(ledger, Judged, _unions(ledger, progress))
    verdicts = {union: each for union, each in latest.items() if each.grounds == progress.cache_key}
    has_feedback = _enter_rejected_parts(ledger, progress, held, verdicts)
    closed = queries.latest(ledger, Proposed, review.decided(ledger) | queries.taken_back(ledger))
    excluded = {part for each in progress.rejected for part in each.candidate.parts}
    excluded |= {part for each in closed.values() for part in each.candidate.parts}
    _enter_verified_union(cycle, progress, verdicts, excluded)

    def is_preserved(union: Sequence[Part]) -> bool:
        judged = verdicts.get(id_of(union))
        return judged is not None and judged.outcome == Verdict.PRESERVED

    parts, is_outdated = _usable_parts(cycle, _ranked(held), excluded)
    lesser = [each.candidate for each in ledger.all(Trimmed, subject=progress.contest)]
    trimmed, _ = _usable_parts(cycle, lesser, excluded)
    failed = sum(j.judgement.finished and j.outcome != Verdict.PRESERVED for j in verdicts.values())
    if failed < cycle.settings.cycle.verdicts * len(held):
        union = choice.next_union(parts, trimmed, rivals, is_preserved)
        _enter_contending_union(cycle, progress, union, verdicts)
    return Prospects(has_feedback, is_outdated)


def _enter_rejected_parts(
    ledger: Ledger,
    progress: UnitProgress,
    held: Sequence[ContestHeld],
    verdicts: Mapping[str, Judged],
) -> bool:
    """Whether there is one that the agents have not been told of."""
    ids = [rewrite for each in held for rewrite in each.refused]
    found = (proposed.candidate for proposed in queries.latest(ledger, Proposed, ids).values())
    refused = [each for each in found if each.refusal not in (None, *BLAMELESS) and each.diff]
    progress.rejected = [Attempt(candidate=c, reason=f"{c.refusal}: {c.detail}") for c in refused]
    is_news = any(c.id in held[-1].refused and c.refusal != Refusal.NOT_SIMPLER for c in refused)
    blamed = ledger.all(Blamed, subject=progress.contest)
    lost = {each.candidate: each.serial for each in blamed if each.grounds == progress.cache_key}
    for union, judged in verdicts.items():  # those that passed here, and failed in Handoff
        passed = ledger.last(Judged, subject=union, outcome=Verdict.PRESERVED)
        dropped = ledger.last(Dropped, subject=union, outcome=Drop.FAILS_SUITE.name)
        for later in filter(None, (judged, dropped)):
            if passed and passed.grounds == progress.cache_key and later.serial > passed.serial:
                lost[union] = later.serial
    progress.rejected += [_attempt(ledger, rewrite) for rewrite in lost]
    return is_news or any(serial > held[-1].serial for serial in lost.values())


def _attempt(ledger: Ledger, rewrite: str) -> Attempt:
    proposed, judged = ledger.last(Proposed, subject=rewrite), ledger.last(Judged, subject=rewrite)
    assert proposed is not None, "it is written with the blame"
    candidate = proposed.candidate.but(edits=ledger.recall(proposed.after))
    if candidate.refusal or judged is None:
        return Attempt(candidate=candidate, reason=f"{candidate.refusal}: {candidate.detail}")
    if judged.outcome == Verdict.PRESERVED:
        return Attempt(candidate=candidate, reason=Drop.FAILS_SUITE)
    return Attempt(candidate=candidate, reason=judged.judgement.reason, judgement=judged.judgement)


def _enter_verified_union(
    cycle: Cycle, progress: UnitProgress, verdicts: Mapping[str, Judged], excluded: Collection[str]
) -> None:
    ledger, key = cycle.ledger, cycle.incumbent.version.key
    sound = [u for u, j in verdicts.items() if (j.outcome, j.incumbent) == (Verdict.PRESERVED, key)]
    proposals = queries.latest(ledger, Proposed, sound).values()
    verified = (each for each in proposals if each.candidate.parts.keys().isdisjoint(excluded))
    if winner := max(verified, key=lambda each: cost(each.candidate.gain), default=None):
        progress.winner, progress.gain = winner.subject, cost(winner.candidate.gain)
        progress.rewritten = units_of(_parts_of(ledger, winner))


def _enter_contending_union(
    cycle: Cycle, progress: UnitProgress, union: list[Part], verdicts: Mapping[str, Judged]
) -> None:
    while (judged := verdicts.get(id_of(union))) and not judged.judgement.finished:
        _enter_unfinished(cycle, progress, judged)
        if progress.cut_short or progress.awaits_skeptic or len(union) == 1:
            break
        union = choice.smaller(union)
    if union and not progress.cut_short:
        candidate = candidate_of(progress.unit, union, cycle.read)
        if cost(candidate.gain) >= max(progress.gain + 1, cycle.settings.forge.min_gain):
            progress.contenders, progress.parts = [candidate], union
            progress.rewritten |= units_of(union)


def _usable_parts(
    cycle: Cycle, ids: Sequence[str], excluded: Collection[str]
) -> tuple[list[Part], bool]:
    """Of these candidates, and whether another file has changed under one."""
    ledger, parts, is_outdated = cycle.ledger, list[Part](), False
    proposals = queries.latest(ledger, Proposed, ids, outcome="RANKED")
    for proposed in (proposals[rewrite] for rewrite in dict.fromkeys(ids)):
        is_current = proposed.incumbent == cycle.incumbent.version.key
        for part in _parts_of(ledger, proposed):
            try:
                if is_current or edits_of([part], cycle.read):
                    parts.append(part)
            except Outdated:
                is_outdated = True
    return choice.without(parts, excluded), is_outdated


def _parts_of(ledger: Ledger, proposed: Proposed) -> list[Part]:
    candidate = proposed.candidate
    before, after = ledger.recall(proposed.before), ledger.recall(proposed.after)
    return split(before, after, candidate.agent, candidate.id, candidate.parts.values())
