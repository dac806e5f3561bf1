"""The ways in which live changes: advancing, promoting and going back."""
