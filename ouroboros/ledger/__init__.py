"""The append-only record of all that was tried, and why it was kept or not."""
