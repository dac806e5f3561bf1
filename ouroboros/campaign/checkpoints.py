"""Marking how far a cycle has come, so that after a crash the ledger says where it was."""

from datetime import timedelta

from ouroboros import clock
from ouroboros.ledger import Ledger
from ouroboros.ledger.conduct import Checkpoint

EVERY = timedelta(minutes=5)


class Checkpoints:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._marked = ledger, clock.now()
        self.step = ""

    def mark(self, step: str) -> None:
        self.step, self._marked = step, clock.now()
        self._ledger.append(Checkpoint(step=step))

    def tick(self) -> None:
        """Mark a long step again."""
        if self.step and clock.now() - self._marked >= EVERY:
            self.mark(self.step)
