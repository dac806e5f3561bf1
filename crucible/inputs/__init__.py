"""The calls that both versions are given."""
