"""The append-only record of all that was tried, and why it was kept or not."""

from ouroboros.ledger.ledger import Ledger, open_ledger

__all__ = ["Ledger", "open_ledger"]
