"""The time since day 0: the clock, stopping, and reports."""
