"""The swaps check: each operation that only one version has was searched, and is in sight."""

import re
from collections.abc import Collection, Iterator

from crucible.change.changed import Changed
from crucible.change.obligations import ObligationKind
from crucible.change.tracing import traced_text
from crucible.checks.results import Check, Result, ResultBuilder
from crucible.checks.traces import traced_effects
from crucible.evidence import Evidence
from ouroboros.records.reasons import Reason
from ouroboros.redact import redact

# What these calls do is in the traffic.
SENDING = re.compile(
    r"(httpx2?|requests)\.(get|post|put|patch|delete|head|request)|urllib\.request\.urlopen"
    r"|django\.db\.transaction\.(set_rollback|commit|rollback)|django\.core\.mail\.send_mail"
)


def check_swaps(evidence: Evidence, done: Collection[Changed]) -> Iterator[Result]:
    exercised, searched = evidence.exercised(), evidence.searched()
    replayed, traced = evidence.replayed(), traced_effects(evidence)
    watched = {mark for e in evidence.boundary.agreed() if all(e.traffic) for mark in e.marks}
    for obligation, changed in evidence.obligations(ObligationKind.SWAP, done):
        answer, swap = ResultBuilder(Check.SWAPS, obligation), obligation.detail
        hidden = [side for side in swap.sides if side.has_hidden_effect]
        hidden = [side for side in hidden if traced_text(side.node) not in traced]
        if changed.marks_of(swap) <= watched:
            hidden = [side for side in hidden if not SENDING.fullmatch(side.label)]
        # One that no call reached at all is the coverage check's.
        reached = changed.marks_of(swap) & exercised
        if changed in evidence.proofs:
            yield answer.passed()
        elif hidden:
            yield answer.not_run(Reason.EFFECT_UNSEEN, swap=redact(str(hidden[0])))
        elif changed.added_work:
            yield answer.not_run(Reason.ADDED_WORK, statement=redact(changed.added_work.text, 80))
        elif swap.is_between_rivals and swap in evidence.shadow.told_apart:
            yield answer.failed(Reason.SWAP_DIFFERS, swap=redact(str(swap)))
        # The few calls that are varied inside a test would not tell near-synonyms apart.
        elif reached - (replayed if swap.is_between_rivals else searched):
            yield answer.not_run(Reason.SWAP_UNSEARCHED, swap=redact(str(swap)))
        else:
            yield answer.passed()
