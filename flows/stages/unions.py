"""The verdict on a union of a module's parts, and the record of which of them were at fault."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial

import forge
from crucible import VerifyCache
from flows.stages import contests
from flows.stages.modules import BLAMELESS, reader
from flows.stages.progress import UnitProgress
from flows.stages.state import Cycle, Incumbent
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


def judge(cycle: Cycle, incumbent: Incumbent, progress: UnitProgress) -> None:
    """Judge the union. If it falls, record which parts did, so that the next one lacks them."""
    ledger, parts = cycle.ledger, progress.parts
    union = _gated(cycle, incumbent, progress)
    if union is None:
        return
    known = ledger.last(Judged, subject=union.id)
    current = known and (known.grounds, known.incumbent) == (
        progress.grounds,
        incumbent.version.key,
    )
    if known and current and known.judgement.finished:  # the cycle ended before the blame was laid
        judgement = known.judgement
    else:
        judgement = _verdict(cycle, incumbent, progress, union)
        sources = tuple(dict.fromkeys(part.origin for part in parts))
        combined = Combined(contest=progress.contest, candidate=union.id, sources=sources)
        ledger.append(_judged(incumbent, progress, union, judgement), combined)
    size = wording.count(len(parts), "part")
    log.info("Crucible: %s, %s by %s: %s", progress.unit, size, union.agent, judgement.verdict)
    if judgement.verdict != Verdict.PRESERVED:
        _blame(cycle, incumbent, progress, judgement)
    elif progress.winner:
        detail = f"{union.id} takes its place"
        ledger.append(Dropped(candidate=progress.winner, reason=Drop.CONFLICTS, detail=detail))


def _verdict(
    cycle: Cycle, incumbent: Incumbent, progress: UnitProgress, union: Candidate
) -> Judgement:
    """A function that passed in an earlier union is not searched again, unless it may run code
    that differs between the two. The tests, the contract and the imports are always checked.
    """
    cache = VerifyCache(cycle.target, incumbent.version, progress.grounds)
    cache.keep_baseline(incumbent.baseline)
    challenger = incumbent.version.plus(union.edits)
    known = [each for each in cache.known(challenger) if each.verdict == Verdict.PRESERVED]
    if known:
        log.info("Crucible: %s passed already", wording.count(len(known), "function"))
    judgement = contests.verdict(cycle, incumbent, union, known)
    if judgement.finished:
        cache.keep(challenger, judgement)
    return judgement


def _gated(cycle: Cycle, incumbent: Incumbent, progress: UnitProgress) -> Candidate | None:
    """The union, once it has passed the Forge's gates. None if some of its parts have not."""
    ledger, version, (wanted,) = cycle.ledger, incumbent.version, progress.contenders
    if known := contests.gated(cycle, incumbent, wanted.id):
        return known
    found = forge.gate_parts(
        cycle.target, version, progress.unit, incumbent.baseline, progress.parts
    )
    union = next((each for each in found if each.id == wanted.id and not each.refusal), None)
    if union is None:
        for candidate in (each for each in found if each.refusal not in (None, *BLAMELESS)):
            proposed = contests.proposed(cycle, incumbent, candidate)
            ledger.append(proposed, _blamed(progress, candidate))
        return None
    ledger.append(contests.proposed(cycle, incumbent, union))
    return union


def _blame(
    cycle: Cycle, incumbent: Incumbent, progress: UnitProgress, judgement: Judgement
) -> None:
    if not judgement.finished:
        return
    read = reader(cycle, incumbent)
    made = partial(candidate_of, progress.unit, read=read)

    def verdict(parts: Sequence[Part]) -> Judgement:
        return _verdict(cycle, incumbent, progress, made(parts))

    inquiry = Inquiry(cycle.target, incumbent.version, read, verdict)
    fallen = inquiry.at_fault(progress.parts, judgement)
    again = {each.candidate for each in cycle.ledger.all(Trimmed, subject=progress.contest)}
    for group in _for_one_review(fallen):
        candidate = made(group)
        own = fallen[group[0]] if len(group) == 1 else _together([fallen[each] for each in group])
        log.info("Crucible: %s falls: %s", ", ".join(candidate.parts.values()), own.reason)
        entries: list[Entry] = [_blamed(progress, candidate)]
        if lacks_only_reach(own) and again.isdisjoint(part.origin for part in group):
            entries.append(Offered(candidate=candidate.id))
            # Only the union's own verdict counts its lines as the union does.
            findings = [finding for finding in own.functions if finding in judgement.functions]
            if rest := best_union(trimmed(progress.parts, group, findings, read)):
                lesser = made(rest)
                entries.append(contests.proposed(cycle, incumbent, lesser))
                entries.append(
                    Trimmed(contest=progress.contest, candidate=lesser.id, whole=candidate.id)
                )
        if candidate.id != progress.contenders[0].id:  # or it has its entries already
            proposed = contests.proposed(cycle, incumbent, candidate)
            entries[:0] = proposed, _judged(incumbent, progress, candidate, own)
        cycle.ledger.append(*entries)


def _for_one_review(fallen: Mapping[Part, Judgement]) -> list[list[Part]]:
    """Each part by itself, except that those which share code and may be approved go together."""
    groups = [[part] for part, judgement in fallen.items() if not lacks_only_reach(judgement)]
    linked: list[list[Part]] = []
    for part in (part for part, judgement in fallen.items() if lacks_only_reach(judgement)):
        shared = {change for change in part.changes if change.kind != "import"}
        near = [group for group in linked if any(shared & each.changes for each in group)]
        linked = [group for group in linked if group not in near]
        linked.append([*(each for group in near for each in group), part])
    return groups + linked


def _together(judgements: Sequence[Judgement]) -> Judgement:
    findings = {finding.name: finding for each in judgements for finding in each.functions}
    return judgements[0].but(functions=tuple(findings.values()))


def _judged(
    incumbent: Incumbent, progress: UnitProgress, candidate: Candidate, judgement: Judgement
) -> Judged:
    key, grounds = incumbent.version.key, progress.grounds
    return Judged(candidate=candidate.id, judgement=judgement, incumbent=key, grounds=grounds)


def _blamed(progress: UnitProgress, candidate: Candidate) -> Blamed:
    return Blamed(contest=progress.contest, candidate=candidate.id, grounds=progress.grounds)
