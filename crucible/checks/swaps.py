"""The swaps check: each operation that only one version has was searched, and is in sight."""

from collections.abc import Collection, Iterator

from crucible.change.obligations import Kind
from crucible.change.reach import Changed
from crucible.checks.results import Answer, Check, Result
from crucible.evidence import Evidence
from ouroboros.reasons import Reason
from ouroboros.redact import redact


def check_swaps(evidence: Evidence, done: Collection[Changed]) -> Iterator[Result]:
    exercised, searched = evidence.exercised(), evidence.searched()
    for obligation, changed in evidence.obligations(Kind.SWAP, done):
        answer, swap = Answer(Check.SWAPS, obligation), obligation.detail
        hidden = [side for side in swap.sides if side.has_hidden_effect]
        # One that no call reached at all is the coverage check's.
        reached = changed.marks_of(swap) & exercised
        if changed in evidence.proofs:
            yield answer.passed()
        elif hidden:
            yield answer.not_run(Reason.EFFECT_UNSEEN, swap=redact(str(hidden[0])))
        elif swap.is_between_rivals and swap in evidence.shadow.told_apart:
            yield answer.failed(Reason.SWAP_DIFFERS, swap=redact(str(swap)))
        elif reached - searched:
            yield answer.not_run(Reason.SWAP_UNSEARCHED, swap=redact(str(swap)))
        else:
            yield answer.passed()
