"""Proofs that a rewrite only rearranges code, and that a branch can never run.

`statements` lowers each version to a `program`, the `machine` runs one to its next event, and
`lockstep` requires the same events of both. `assumptions` checks what a proof takes for granted
on the whole project. docs/proofs.md has the method.
"""

from crucible.proof.assumptions import Derivation
from crucible.proof.dead.search import Dead, unreachable
from crucible.proof.prover import prove

__all__ = ["Dead", "Derivation", "prove", "unreachable"]
