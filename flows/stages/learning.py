"""The last step of a cycle: learn from what became of its contests, and of earlier ones."""

import logging

from flows.stages.state import Cycle
from forge.strategy.review import review
from ouroboros.errors import CannotRun

log = logging.getLogger(__name__)


def learn(cycle: Cycle) -> None:
    """A fault here costs the cycle nothing: the next review reads the same ledger."""
    if not cycle.target.settings.learning.enabled:
        return
    try:
        review(cycle.ledger, cycle.target.settings)
    except (CannotRun, OSError):
        raise
    except Exception as error:
        cycle.stop.check()
        log.warning("Nothing was learnt from this cycle: %r", error)
