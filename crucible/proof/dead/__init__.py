"""Branches that can never run, found by running one version on the prover's machine."""
