"""Commits and patches: people's, and ours on top of them."""
