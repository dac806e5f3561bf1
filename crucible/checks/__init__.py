"""The checks, each of which answers for some obligations."""
