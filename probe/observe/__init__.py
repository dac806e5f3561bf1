"""Watching what a call does, in a test or in a replay."""
