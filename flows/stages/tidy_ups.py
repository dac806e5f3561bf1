"""Gathering one file's small rewrites into one, so that people review one commit and not ten."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

from flows.stages import contests
from flows.stages.state import Cycle
from forge.parts.unions import measured
from handoff import Patch, stacked, verified
from ouroboros.ledger.entries import Dropped, Judged, Proposed
from ouroboros.ledger.parts import TIDY_UPS, Combined
from ouroboros.metrics import cost
from ouroboros.records import Judgement, Proof, Unit, Verdict
from ouroboros.records.contest import Candidate

Verified = tuple[Proposed, Judged]


def gathered(cycle: Cycle, ready: Sequence[str]) -> list[str]:
    """The same rewrites, with one in the place of each file's small ones."""
    small = defaultdict[str, list[Verified]](list)
    for proposed, judged in (verified(cycle.ledger, rewrite) for rewrite in ready):
        unit, gain = proposed.candidate.unit, cost(proposed.candidate.gain)
        is_small = unit.qualname and gain <= cycle.settings.cycle.tidy_up_gain
        if is_small and judged.outcome == Verdict.PRESERVED:
            small[unit.path].append((proposed, judged))
    wholes: dict[str, str] = {}
    for path, rewrites in small.items():
        wholes |= _gather(cycle, path, sorted(rewrites, key=lambda each: each[0].subject))
    return [*dict.fromkeys(wholes.get(rewrite, rewrite) for rewrite in ready)]


def _gather(cycle: Cycle, path: str, rewrites: Sequence[Verified]) -> dict[str, str]:
    """Records the whole, and gives its id for each rewrite in it."""
    ledger, incumbent = cycle.ledger, cycle.incumbent.version
    patches = {proposed.subject: Patch.of(ledger, proposed) for proposed, _ in rewrites}
    version, taken = stacked(cycle.clone, incumbent, patches)
    members = [(p.candidate, judged.judgement) for p, judged in rewrites if p.subject in taken]
    whole_id = hashlib.sha256(ascii(taken).encode()).hexdigest()[:12]
    # If the suite has refused them together, each gets a try by itself.
    if len(members) < 2 or ledger.last(Dropped, subject=whole_id):
        return {}
    candidates, judgements = zip(*members, strict=True)
    edits = {path: version.edits[path]}
    diff, gain = measured(edits, cycle.read)
    whole = Candidate(
        id=whole_id,
        unit=Unit(path=path),
        agent=", ".join(dict.fromkeys(each.agent for each in candidates)),
        hypothesis=f"Tidy up {', '.join(sorted(each.unit.qualname for each in candidates))}",
        edits=edits,
        diff=diff,
        gain=gain,
    )
    ledger.append(
        contests.proposed(cycle, whole),
        Judged(candidate=whole_id, judgement=_joined(judgements), incumbent=incumbent.key),
        Combined(contest=TIDY_UPS, candidate=whole_id, sources=tuple(taken)),
    )
    return dict.fromkeys(taken, whole_id)


def _joined(judgements: Sequence[Judgement]) -> Judgement:
    """The evidence is that of each. As ever, the whole suite then runs on the release."""
    searched = [each for each in judgements if not each.proof]
    proofs = [each.proof for each in judgements if each.proof]
    assumptions = tuple(dict.fromkeys(text for proof in proofs for text in proof.assumptions))
    proof = None if searched else Proof(tier=max(p.tier for p in proofs), assumptions=assumptions)
    return (searched or judgements)[0].but(
        proof=proof,
        functions=tuple(finding for each in judgements for finding in each.functions),
        obligations=sum(each.obligations for each in judgements),
        tests=None,
    )
