"""The Forge: a unit goes in, and ranked candidates come out."""

from forge.contest import fingerprint, gate_parts, hold_contest
from forge.questions import Consulted, consult, try_agents

__all__ = ["Consulted", "consult", "fingerprint", "gate_parts", "hold_contest", "try_agents"]
