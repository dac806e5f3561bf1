"""What a rule is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from forge.syntax.site import Rewritten, Site


@dataclass(frozen=True)
class Rule:
    """One way to simplify, which must hold for every input. Scoring and taste are not its job."""

    name: str
    summary: str
    """An imperative phrase, for a commit subject."""
    rewrite: Callable[[Site], Rewritten | None]
    """Returns what replaces the site's statement and the rest of its block."""
    fires: Mapping[str, str]
    """Functions, each with what this rule alone makes of it."""
    holds: Sequence[str]
    """Functions that it must leave alone."""
    order: int = 50
    """Lower goes first."""
    least_gain: int = 1
