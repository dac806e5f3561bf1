"""Bringing live rewrites to people: by merging, or as a pull request."""
