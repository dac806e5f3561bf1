"""The Forge: a unit goes in, and ranked candidates come out."""

from forge.contest import fingerprint, gate_parts, hold_contest
from forge.questions import Consulted, consult, try_agents
from forge.workshop import Workshop

__all__ = [
    "Consulted",
    "Workshop",
    "consult",
    "fingerprint",
    "gate_parts",
    "hold_contest",
    "try_agents",
]
