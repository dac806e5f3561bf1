"""Handoff: verified rewrites in, a live release out."""

from handoff.day_gates.gates import evaluate as evaluate_gates
from handoff.facade import Handoff
from handoff.history.assembly import verified
from handoff.history.commits import version_of
from handoff.history.merge import Conflict
from handoff.history.patch import Patch, stacked
from handoff.moves.promotion import Unproven
from handoff.releases.live import Overtaken

__all__ = [
    "Conflict",
    "Handoff",
    "Overtaken",
    "Patch",
    "Unproven",
    "evaluate_gates",
    "stacked",
    "verified",
    "version_of",
]
