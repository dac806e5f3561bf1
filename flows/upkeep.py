"""What follows every cycle, however it ended."""

from flows.server import Server
from ouroboros.ledger import Ledger
from ouroboros.settings import Settings


def after_cycle(server: Server, ledger: Ledger, settings: Settings) -> None:
    """Send what notices are due, and back the ledger up if that is due. Never raises."""
