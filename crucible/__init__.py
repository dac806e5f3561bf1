"""Crucible: an incumbent and a challenger in, a verdict out."""

import ouroboros.moved  # noqa: F401
from crucible.identity import fingerprint
from crucible.pipeline import judge

__all__ = ["fingerprint", "judge"]
