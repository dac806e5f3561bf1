"""The trees in which values cross from the probe."""
