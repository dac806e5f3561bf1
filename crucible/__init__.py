"""Crucible: an incumbent and a challenger in, a verdict out."""

from crucible.identity import fingerprint
from crucible.pipeline import judge

__all__ = ["fingerprint", "judge"]
