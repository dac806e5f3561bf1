"""The full suite, on a release and on the live slot."""

import contextlib
import logging
from pathlib import Path

from handoff.history.assembly import assemble
from handoff.releases.live import Live
from handoff.releases.undo import roll_back, take_out
from ouroboros import wording
from ouroboros.ledger.baselines import baseline_of
from ouroboros.ledger.conditions import environment_since
from ouroboros.ledger.entries import Checked, Drop, Switched
from ouroboros.records import Parity, Version
from ouroboros.records.release import Release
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
    """Run the suite on the live slot, unless it has passed there in today's environment.

    If it fails, take back what is to blame and return why.
    """
    ledger, switched = live.ledger, live.ledger.last(Switched)
    if switched is None:
        return None
    release, changed = switched.release, environment_since(ledger)
    checked = ledger.last(Checked, after=max(switched.serial, changed))
    if checked and checked.parity.holds:
        return None
    log.info("Checking the live slot (%s)", switched.slot)
    bare = Version(base=release.base)
    baseline = baseline_of(target, ledger, bare)
    parity = check_parity(target, bare, live.slots.folder / switched.slot, baseline)
    ledger.append(Checked(commit=release.commit, parity=parity))
    if parity.holds:
        return None
    failure, is_new = " ".join(wording.regressions(parity).split()), changed < switched.serial
    if is_new and switched.move.is_forward and ledger.last(Switched, before=switched.serial):
        reason = f"the suite fails on the live slot: {failure}"
        roll_back(live, release, reason)
        return reason
    # The switch is not what changed, and the release before it may hold the same fault.
    reason = (
        f"{'' if is_new else 'the environment has changed, and '}live fails where its base passes"
    )
    return _take_back_culprits(target, live, release, f"{reason}: {failure}")


def _take_back_culprits(target: Target, live: Live, release: Release, reason: str) -> str | None:
    with Staging(target, live) as staging:
        found = assemble(
            live.clone, live.ledger, Release(base=release.base), release.ids, staging.check
        )
        culprits = [each.candidate for each in found.left_out if each.reason == Drop.FAILS_SUITE]
        if not culprits:
            log.warning("No rewrite is to blame, so the live slot is filled anew: %s", reason)
            live.refill()
            return None
        log.warning("Taking back %s: %s", ", ".join(culprits), reason)
        take_out(live, release, culprits, staging.check, reason)
    check_live(target, live)
    return reason
