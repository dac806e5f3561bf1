"""Handoff: verified rewrites in, a live release out."""
