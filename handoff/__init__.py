"""Handoff: verified rewrites in, a live release out."""

import ouroboros.moved  # noqa: F401
