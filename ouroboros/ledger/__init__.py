"""The append-only record of all that was tried, and why it was kept or not."""

from ouroboros.ledger.ledger import Ledger
from ouroboros.ledger.startup import open_ledger

__all__ = ["Ledger", "open_ledger"]
