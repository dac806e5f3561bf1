"""The verdict on a union of a module's parts, and the record of which of them were at fault."""

import logging
from collections.abc import Sequence
from functools import partial

import forge
from crucible import VerifyCache
from flows.stages import contests
from flows.stages.progress import BLAMELESS
from flows.stages.state import Cycle, UnitProgress
from forge.parts import choice
from forge.parts.blame import Inquiry
from forge.parts.split import Part
from forge.parts.unions import best_union, candidate_of
from forge.parts.unreached import trimmed
from ouroboros import wording
from ouroboros.ledger.entries import (
    Drop,
    Dropped,
    Entry,
    Judged,
)
from ouroboros.ledger.parts import Blamed, Combined, Offered, Trimmed, lacks_only_reach
from ouroboros.records import Judgement, Verdict
from ouroboros.records.contest import Candidate

log = logging.getLogger(__name__)


def judge(cycle: Cycle, progress: UnitProgress) -> None:
    """Judge the union. If it is rejected, record which parts were at fault."""
    ledger, parts = cycle.ledger, progress.parts
    union = _gated(cycle, progress)
    if union is None:
        return
    known = ledger.last(Judged, subject=union.id)
    current = known and (known.grounds, known.incumbent) == (
        progress.cache_key,
        cycle.incumbent.version.key,
    )
    if known and current and known.judgement.finished:  # the cycle ended before the blame was laid
        judgement = known.judgement
    else:
        judgement = _verdict(cycle, progress, union)
        sources = tuple(dict.fromkeys(part.origin for part in parts))
        combined = Combined(contest=progress.contest, candidate=union.id, sources=sources)
        ledger.append(_judged(cycle, progress, union, judgement), combined)
    size = wording.count(len(parts), "part")
    log.info("Crucible: %s, %s by %s: %s", progress.unit, size, union.agent, judgement.verdict)
    if judgement.verdict != Verdict.PRESERVED:
        _blame(cycle, progress, judgement)
    elif progress.winner:
        detail = f"{union.id} takes its place"
        ledger.append(Dropped(candidate=progress.winner, reason=Drop.CONFLICTS, detail=detail))


def _verdict(cycle: Cycle, progress: UnitProgress, union: Candidate) -> Judgement:
    """A function that passed in an earlier union is not searched again, unless it may run code
    that differs between the two. The tests, the contract and the imports are always checked.
    """
    cache = VerifyCache(cycle.target, cycle.incumbent.version, progress.cache_key)
    cache.keep_baseline(cycle.incumbent.baseline)
    challenger = cycle.incumbent.version.plus(union.edits)
    known = [each for each in cache.known(challenger) if each.verdict == Verdict.PRESERVED]
    if known:
        log.info("Crucible: %s passed already", wording.count(len(known), "function"))
    judgement = contests.verdict(cycle, union, known)
    if judgement.finished:
        cache.keep(challenger, judgement)
    return judgement


def _gated(cycle: Cycle, progress: UnitProgress) -> Candidate | None:
    """The union, once it has passed the Forge's gates. None if some of its parts have not."""
    ledger, version, (wanted,) = cycle.ledger, cycle.incumbent.version, progress.contenders
    if known := contests.gated(cycle, wanted.id):
        return known
    found = forge.gate_parts(
        cycle.target, version, progress.unit, cycle.incumbent.baseline, progress.parts
    )
    union = next((each for each in found if each.id == wanted.id and not each.refusal), None)
    if union is None:
        for candidate in (each for each in found if each.refusal not in (None, *BLAMELESS)):
            proposed = contests.proposed(cycle, candidate)
            ledger.append(proposed, _blamed(progress, candidate))
        return None
    ledger.append(contests.proposed(cycle, union))
    return union


def _blame(cycle: Cycle, progress: UnitProgress, judgement: Judgement) -> None:
    if not judgement.finished:
        return
    read = cycle.read
    made = partial(candidate_of, progress.unit, read=read)

    def verdict(parts: Sequence[Part]) -> Judgement:
        return _verdict(cycle, progress, made(parts))

    inquiry = Inquiry(cycle.target, cycle.incumbent.version, read, verdict)
    rejected = inquiry.at_fault(progress.parts, judgement)
    again = {each.candidate for each in cycle.ledger.all(Trimmed, subject=progress.contest)}
    for group, own in choice.grouped(rejected):
        candidate = made(group)
        log.info("Crucible: %s is rejected: %s", ", ".join(candidate.parts.values()), own.reason)
        entries: list[Entry] = [_blamed(progress, candidate)]
        if lacks_only_reach(own) and again.isdisjoint(part.origin for part in group):
            entries.append(Offered(candidate=candidate.id))
            # Only the union's own verdict counts its lines as the union does.
            findings = [finding for finding in own.functions if finding in judgement.functions]
            if rest := best_union(trimmed(progress.parts, group, findings, read)):
                lesser = made(rest)
                entries.append(contests.proposed(cycle, lesser))
                entries.append(
                    Trimmed(contest=progress.contest, candidate=lesser.id, whole=candidate.id)
                )
        if candidate.id != progress.contenders[0].id:  # or it has its entries already
            proposed = contests.proposed(cycle, candidate)
            entries[:0] = proposed, _judged(cycle, progress, candidate, own)
        cycle.ledger.append(*entries)


def _judged(
    cycle: Cycle, progress: UnitProgress, candidate: Candidate, judgement: Judgement
) -> Judged:
    version, key = cycle.incumbent.version.key, progress.cache_key
    return Judged(candidate=candidate.id, judgement=judgement, incumbent=version, grounds=key)


def _blamed(progress: UnitProgress, candidate: Candidate) -> Blamed:
    return Blamed(contest=progress.contest, candidate=candidate.id, grounds=progress.cache_key)
