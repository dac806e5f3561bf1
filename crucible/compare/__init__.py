"""Both versions, side by side."""
