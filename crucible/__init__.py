"""Crucible: an incumbent and a challenger in, a verdict out."""
