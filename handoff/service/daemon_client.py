"""A switch's side of the daemon."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from handoff.releases.front import Front
from handoff.releases.sleep import Check
from handoff.service.control import Control, Down
from ouroboros.records.release import Move, Release
from ouroboros.settings.handoff import ServiceSettings
from ouroboros.target import Target

BUILDING_S = 900
"""A new base may need an environment built before it starts."""
FOLLOWING_S = 10


@dataclass(frozen=True)
class OwnProxy(Front):
    control: Control
    service: ServiceSettings
    target_at: Callable[[str], Target]

    def prepare(self, slot: str, release: Release, move: Move, check: Check) -> None:
        patience = self.service.start_timeout + BUILDING_S
        try:
            self.control.ask("prepare", patience, check, release=release.model_dump())
        except Down:
            if move.is_forward:  # nothing stands in the way of going back
                from handoff.service.process import running

                with running(self.target_at(release.base), self.service, release, check):
                    pass

    def follow(self, slot: str, release: Release) -> None:
        """It would follow by itself in a moment, and does so when it next starts."""
        with contextlib.suppress(Down):
            self.control.ask("follow", self.service.start_timeout + FOLLOWING_S)
