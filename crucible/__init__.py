"""Crucible: an incumbent and a challenger in, a verdict out."""

from crucible.judging import judge

__all__ = ["judge"]
