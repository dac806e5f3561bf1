"""Crucible: an incumbent and a challenger in, a verdict out. This is the only way in."""

from crucible.cache import VerifyCache
from crucible.identity import fingerprint
from crucible.pipeline import judge
from crucible.skeptics import NotAsked, Skeptic
from crucible.steps import is_proved, judge_candidate, judge_together, proofs_again

__all__ = [
    "NotAsked",
    "Skeptic",
    "VerifyCache",
    "fingerprint",
    "is_proved",
    "judge",
    "judge_candidate",
    "judge_together",
    "proofs_again",
]
