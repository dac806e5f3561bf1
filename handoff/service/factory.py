"""Live, with the front that settings give it: inside a cycle, or outside one."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from handoff.releases.front import Front
from handoff.releases.live import Live
from handoff.releases.sleep import Check, carry_on
from handoff.releases.slots import Slots
from handoff.service.commands import Commands
from handoff.service.control import Control
from handoff.service.daemon_client import OwnProxy
from ouroboros.errors import CannotRun
from ouroboros.home import target_home
from ouroboros.ledger import Ledger
from ouroboros.records import Version
from ouroboros.settings import Settings
from ouroboros.target import Target, open_target
from ouroboros.target.clone import Clone

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Targets:
    """The target at any base, opened only when it is needed: its environment may be broken."""

    repo: Path
    settings: Settings
    _opened: dict[str, Target] = field(default_factory=dict)

    @property
    def clone(self) -> Clone:
        return Clone(self.repo, target_home(self.repo) / "clone.git")  # a low disk is no bar

    def at(self, base: str) -> Target:
        if base not in self._opened:
            self._opened[base] = open_target(self.clone, base, self.settings)
        return self._opened[base]

    def fill(self, version: Version, folder: Path) -> None:
        try:
            target = self.at(version.base)
        except CannotRun as error:
            log.warning("The slot gets no generated files. %s", error.cause)
            self.clone.check_out(version, folder)
        else:
            target.fill(version, folder)

    def live(self, ledger: Ledger) -> Live:
        return Live(self.clone, ledger, self.fill, _front(self.repo, self.settings, self.at))


def live_of(target: Target, ledger: Ledger, check: Check = carry_on) -> Live:
    front = _front(target.repo, target.settings, lambda _: target)
    return Live(target.clone, ledger, target.fill, front, check)


def _front(repo: Path, settings: Settings, target_at: Callable[[str], Target]) -> Front | None:
    service, home = settings.service, target_home(repo)
    if service is None:
        return None
    if service.commands:
        return Commands(repo, service, Slots(home / "releases"))
    return OwnProxy(Control(home), service, target_at)
