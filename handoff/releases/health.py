"""The full suite, on a release and on the live slot."""

import contextlib
import logging
from pathlib import Path

from handoff.releases.live import Live
from handoff.releases.undo import roll_back
from ouroboros import wording
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.entries import Checked, Switched
from ouroboros.records import Parity, Version
from ouroboros.release import Release
from ouroboros.target import Target
from ouroboros.target.parity import check_parity

log = logging.getLogger(__name__)


class Staging(contextlib.ExitStack):
    """Releases that are filled for the idle slot, so that what is checked is what goes live."""

    def __init__(self, target: Target, live: Live) -> None:
        super().__init__()
        self._target, self._live = target, live
        self.folders: dict[str, Path] = {}

    def check(self, release: Release) -> Parity:
        log.info("Running the full suite with %s", wording.count(len(release.rewrites), "rewrite"))
        folder = self.folders[release.commit] = self.enter_context(self._live.filled(release))
        bare = Version(base=release.base)
        baseline = baseline_of(self._target, self._live.ledger, bare)
        return check_parity(self._target, bare, folder, baseline)


def check_live(target: Target, live: Live) -> str | None:
    """Run the suite on the live slot, unless that was done since the switch.

    If it fails after a move forward, roll back and return why.
    """
    ledger = live.ledger
    switched, checked = ledger.last(Switched), ledger.last(Checked)
    if switched is None:
        return None
    if not checked or checked.serial < switched.serial or not checked.parity.holds:
        log.info("Checking the live slot (%s)", switched.slot)
        bare = Version(base=switched.release.base)
        baseline = baseline_of(target, ledger, bare)
        parity = check_parity(target, bare, live.slots.folder / switched.slot, baseline)
        checked = Checked(commit=switched.release.commit, parity=parity)
        ledger.append(checked)
    if checked.parity.holds:
        return None
    reason = f"the suite fails on the live slot: {wording.regressions(checked.parity)}"
    if not switched.move.is_forward or len(ledger.all(Switched, last=2)) < 2:
        log.warning("Live stays as it is, though %s", reason)
        return None
    roll_back(live, switched.release, reason)
    return reason
