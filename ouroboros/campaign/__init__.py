"""The time since day 0."""
