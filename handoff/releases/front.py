"""What stands between a release and its users. For a library, that is nothing."""

from handoff.releases.sleep import Check
from ouroboros.errors import CannotRun
from ouroboros.records.release import Move, Release


class Unhealthy(CannotRun):
    """A release did not come up as a service."""


class Front:
    def prepare(self, slot: str, release: Release, move: Move, check: Check) -> None:
        """Make the idle slot ready for traffic. Raises Unhealthy."""

    def follow(self, slot: str, release: Release) -> None:
        """Send the traffic where the link now leads. It may be asked again, as after a crash."""
