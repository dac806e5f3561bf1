"""Forge: a unit in, ranked candidates out."""
