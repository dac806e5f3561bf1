"""How the prover gives up."""

from dataclasses import dataclass

MOST_STEPS = 400_000
"""About a second. The longest function of the corpus needs a quarter of this."""


class Refused(Exception):
    """No proof was found, which never means that the versions differ. The message says why."""


@dataclass
class Budget:
    """Counted in instructions and not in time, so that an answer repeats on any machine."""

    left: int = MOST_STEPS

    def spend(self, steps: int = 1) -> None:
        self.left -= steps
        if self.left < 0:
            raise Refused("it takes too many steps")
