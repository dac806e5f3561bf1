"""Which paths may be changed: those in the lane, less those that are hands-off."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from ouroboros.campaign import control
from ouroboros.errors import CannotRun
from ouroboros.ledger import Ledger
from ouroboros.settings import Settings


def in_lane(lane: Collection[str], path: str) -> bool:
    """A lane lists files, folders and glob patterns. An empty one takes in everything."""
    places = (path, *map(str, PurePosixPath(path).parents))
    patterns = [str(PurePosixPath(entry)) for entry in lane]
    patterns += [pattern.replace("**/", "") for pattern in patterns]  # that may match no folder
    return not lane or any(
        place == pattern or fnmatchcase(place, pattern) for pattern in patterns for place in places
    )


@dataclass(frozen=True)
class Bounds:
    lane: Collection[str]
    hands_off: Collection[str] = ()
    agents: Collection[Collection[str]] = ()
    """The lanes of the agents in question. One of them must take the path in."""

    @classmethod
    def of(
        cls, settings: Settings, hands_off: Collection[str] = (), agent: str | None = None
    ) -> "Bounds":
        """For one agent, or for any."""
        lanes = [each.lane for each in settings.agents if agent in (None, each.name)]
        return cls(settings.lane, hands_off, lanes)

    def outside(self, path: str) -> str | None:
        """Why the path is in no lane, if it is not."""
        if not in_lane(self.lane, path):
            return f"{path} is outside the target's lane"
        if self.agents and not any(in_lane(lane, path) for lane in self.agents):
            whose = "the agent's" if len(self.agents) == 1 else "every agent's"
            return f"{path} is outside {whose} lane"
        return None

    def is_held(self, path: str) -> bool:
        return any(PurePosixPath(path).is_relative_to(held) for held in self.hands_off)

    def objection(self, *paths: str) -> str | None:
        """Why these paths may not be changed now, if one may not."""
        for path in paths:
            if outside := self.outside(path):
                return outside
            if self.is_held(path):
                return f"{path} is hands-off"
        return None


def bounds_now(settings: Settings, ledger: Ledger, agent: str | None = None) -> Bounds:
    """With the hands-off orders in force at this moment."""
    return Bounds.of(settings, [order.path for order in control.held_paths(ledger)], agent)


def require_lanes(settings: Settings, sources: Sequence[str]) -> None:
    """A lane that holds nothing is a slip of the pen, and would pass for a finished sweep."""
    lanes = {"The target's lane": settings.lane}
    lanes |= {f"The lane of the agent `{agent.name}`": agent.lane for agent in settings.agents}
    fix = "Correct `lane`: it lists files, folders or patterns, from the repository's root."
    for whose, lane in lanes.items():
        if lane and not any(in_lane(lane, path) for path in sources):
            raise CannotRun(f"{whose} holds no source file: {', '.join(lane)}.", fix)
    if sources and all(map(Bounds.of(settings).outside, sources)):
        raise CannotRun("No agent's lane shares a source file with the target's.", fix)
