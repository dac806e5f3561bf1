"""The gates of days 30 and 60, and their criteria."""
