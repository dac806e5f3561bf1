"""The Forge: a unit goes in, and ranked candidates come out."""

from forge.contest import fingerprint, hold_contest

__all__ = ["fingerprint", "hold_contest"]
